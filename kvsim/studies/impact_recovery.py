"""When a run is worse than its baseline by more than chance, and when that ends.

Requests are compared with themselves in the baseline, so that the traffic's own swings cancel. What
remains by chance is measured twice, and the larger counts: from the requests that did better, which
chance makes as common as those that did worse; and from a twin of the baseline.
"""

from itertools import pairwise

import numpy as np

from kvsim.studies.impact_runs import Columns, Floats, Places

_HIT_MARGIN = 0.02  # of prompt tokens
_LATENCY_MARGIN = 0.2  # of the baseline's mean
_FAILURE_MARGIN = 0.002  # of requests
_STANDARD_ERRORS = 3
_CALM_WINDOWS = 3
_RELAPSE = 2  # times the tolerance


def losses(run: Columns, baseline: Columns) -> tuple[Floats, Floats]:
    """For hits, TTFT, E2E and failures: what each request lost, and what it may lose unnoticed."""
    both = run.admitted & baseline.admitted
    lost = [
        (baseline.cached_tokens - run.cached_tokens) * both,
        run.ttft_ms - baseline.ttft_ms,
        run.e2e_ms - baseline.e2e_ms,
        run.failed - baseline.failed,
    ]
    margins = [
        _HIT_MARGIN * baseline.input_tokens * both,
        _LATENCY_MARGIN * baseline.ttft_ms,
        _LATENCY_MARGIN * baseline.e2e_ms,
        np.full(len(both), _FAILURE_MARGIN),
    ]
    return np.array(lost), np.array(margins)


class Judge:
    def __init__(self, run: Columns, baseline: Columns, twin: Columns) -> None:
        self._lost, self._margins = losses(run, baseline)
        self._chance, _ = losses(twin, baseline)
        self._squared_gains = np.minimum(self._lost, 0) ** 2

    def disturbed_windows(self, windows: list[Places], unsettled: int) -> int:
        """How many windows pass before the run is like its baseline again; all, if it never is.

        The change is still going on in the first `unsettled`, so calm there proves nothing.
        """
        lost, margins, chance, gains = (
            np.array([values[:, rows].sum(axis=1) for rows in windows])
            for values in (self._lost, self._margins, self._chance, self._squared_gains)
        )
        # The twin's error is pooled over the windows, as a share of each one's margin.
        pooled = np.sqrt(np.mean(_ratio(chance, margins) ** 2, axis=0)) * margins
        errors = np.maximum(np.sqrt(2 * gains), pooled)
        excess = _ratio(lost, np.maximum(margins, _STANDARD_ERRORS * errors)).max(axis=1)
        count = 0
        for index, (before, now) in enumerate(pairwise([0, *excess])):
            near = index < max(count, unsettled) + _CALM_WINDOWS
            if (near and now > 1) or min(before, now) > _RELAPSE:
                count = index + 1
        # A lasting loss can hide in the noise of each window, and show in the sum of the last ones.
        tail = slice((max(count, unsettled) + len(windows)) // 2, None)
        if len(windows[tail]) >= _CALM_WINDOWS:
            spread = np.maximum(errors[tail], lost[tail].std(axis=0, ddof=1))
            noise = _STANDARD_ERRORS * np.sqrt((spread**2).sum(axis=0))
            if (lost[tail].sum(axis=0) > np.maximum(margins[tail].sum(axis=0), noise)).any():
                return len(windows)
        return count


def _ratio(above: Floats, below: Floats) -> Floats:
    ratio: Floats = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
    return ratio

"""Fitted sharing as text and as a file."""

from pathlib import Path

import yaml

from kvsim.reports.files import replacing
from kvsim.reports.wording import Table, View, share
from kvsim.scenario.loading import plain
from kvsim.studies.sharing.fit import SharingFit


def view(answer: SharingFit) -> View:
    summary, fitted = answer.summary, answer.sharing.fitted
    assert fitted is not None
    count, recorded = len(summary.matches), share(summary.recorded_token_hit_rate)
    fits = "1 fit matches" if count == 1 else f"{count} fits match"
    record = "a cached count for each" if fitted.habits else "hit counters only"
    facts = [("Record", f"{summary.requests:,} requests, with {record}")]
    if habits := fitted.habits:
        facts.append(("Common prefix", f"{habits.common_tokens:,} tokens"))
    rows = [
        (name, share(match.token_hit_rate), f"{100 * match.window_error:.1f} points")
        for name, match in summary.matches.items()
    ]
    notes = [
        "The fits agree on this fleet and differ on others. With their file as workload.sharing,"
        " run, size, compare, sweep and curve answer for each."
    ]
    table = Table(("Fit", "Hit rate on this fleet", "Error over time"), rows)
    return View([f"{fits} the recorded hit rate of {recorded}"], facts, [table], notes)


def save_sharing(answer: SharingFit, path: str | Path) -> None:
    """Write the fits as a YAML file that `workload.sharing` can name."""
    scenario = answer.scenario
    sources = (*scenario.workload.paths, scenario.engine.profile)
    with replacing(Path(path), "sharing", sources) as partial:
        text = yaml.safe_dump(plain(answer.sharing), sort_keys=False, default_flow_style=None)
        partial.write_text(text, "utf-8")

"""What do the prompts of a trace of lengths share, given the hits that were recorded?"""

from msgspec import Struct

from kvsim.answer import Shown, repeatable
from kvsim.scenario.errors import InputError
from kvsim.scenario.loading import Overrides, Source, load_document
from kvsim.scenario.tables import Sharing
from kvsim.scenario.types import Scenario
from kvsim.sim.simulation import Progress, collector_paused
from kvsim.studies.sharing.search import Match, find_fits
from kvsim.traces.workload import load_trace

_MAKE_OTHER_TRAFFIC = ("rate_scale", "clock_scale")


class FitSummary(Struct, frozen=True):
    requests: int
    recorded_token_hit_rate: float
    matches: dict[str, Match]
    runs: int
    sharing: Sharing


class SharingFit(Shown):
    """`sharing` is a value for `workload.sharing`."""

    def __init__(self, scenario: Scenario, summary: FitSummary) -> None:
        self.scenario = scenario
        self.summary = summary
        self.sharing = summary.sharing


@repeatable
def fit_sharing(
    scenario: Source, overrides: Overrides = (), *, progress: Progress | None = None
) -> SharingFit:
    """Fit the sharing of a log with cached tokens, or of metrics, on the fleet that served it.

    The fit takes the place of the scenario's `workload.sharing`. InputError says if none matches.
    """
    document = load_document(scenario, overrides, with_sharing=False)
    report = progress or (lambda stage, done, total: None)
    try:
        today = document.convert(Scenario)
        for key in _MAKE_OTHER_TRAFFIC:
            if getattr(today.workload, key) != 1:
                raise InputError("a fit needs the traffic as recorded", key=f"workload.{key}")
        with collector_paused():
            trace = load_trace(
                today.workload, today.seed, lambda rows: report("Reading", rows, None)
            )
            found = find_fits(today, trace, progress)
    except InputError as error:
        raise document.locate(error) from None
    sharing = Sharing(fitted=found.fitted)
    summary = FitSummary(
        len(trace.requests), found.recorded_hit_rate, found.matches, found.runs, sharing
    )
    return SharingFit(today, summary)

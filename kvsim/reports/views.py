"""Any answer as data, text and a figure, for JSON, the terminal, a picture file or a page."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from itertools import islice
from types import ModuleType
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from kvsim.reports.fit_ranges import with_range
from kvsim.reports.impact import HINT, impact_view
from kvsim.reports.intervals import intervals_view
from kvsim.reports.text import printable
from kvsim.reports.wording import View, group_table, run_decision, run_view
from kvsim.sim.results.breakdown import parse_splits
from kvsim.sim.results.result import Result
from kvsim.sim.results.types import Group
from kvsim.studies.impact import Impact
from kvsim.studies.intervals_types import Intervals
from kvsim.studies.sharing.ranges import outcomes_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Answer = object

_MOST_RUNS = 4  # that one plot can tell apart

# For answers other than a run: the module of this package that has their `view`, and the one that
# has their `figure`, if the timeline is not all. Each is imported on first use.
_REPORTS = {
    "Acceptance": ("acceptance", "acceptance_plot"),
    "Backtest": ("accuracy", "accuracy_plot"),
    "Bill": ("bill", "bill_plot"),
    "BillComparison": ("bill_comparison", "bill_plot"),
    "Calibration": ("accuracy", "accuracy_plot"),
    "Comparison": ("comparison", "comparison_plot"),
    "Curve": ("curve", "curve_plot"),
    "Forecast": ("forecast", "forecast_plot"),
    "Headroom": ("headroom", "sizing_plot"),
    "Inspection": ("inspection", "inspection_plot"),
    "Layout": ("layout", "layout_plot"),
    "LayoutChange": ("layout", "layout_plot"),
    "Metrics": ("metrics", ""),
    "ProductionBacktest": ("production", "production_plot"),
    "Scopes": ("scopes", "layout_plot"),
    "SharingFit": ("sharing", ""),
    "Sweep": ("sweep", "sweep_plot"),
    "RolloutPatch": ("rollout_patch", ""),
    "RolloutPlan": ("rollout_plan", ""),
    "Sizing": ("sizing", "sizing_plot"),
    "Validation": ("accuracy", "accuracy_plot"),
}


def result_of(answer: Answer) -> Result | None:
    if isinstance(answer, Impact | Intervals):
        return answer.result
    return answer if isinstance(answer, Result) else None


def evidence_of(answer: Answer) -> dict[str, Result]:
    """The labelled runs that an answer rests on, the main one first."""
    if isinstance(answer, Impact):
        return {"with the changes": answer.result, "with no change": answer.baseline}
    if result := result_of(answer):
        return {"": result}
    return dict(islice(getattr(answer, "evidence", {}).items(), _MOST_RUNS))


def decision(answer: Answer) -> str:
    """What an answer comes to, in one sentence."""
    return printable(view_of(answer).headline[0])


def data_of(answer: Answer, by: Sequence[str] = ()) -> object:
    data: Any = _data_of(answer, by)
    if fits := {name: each.summary for name, each in outcomes_of(answer).items()}:
        return (data if isinstance(data, dict) else asdict(data)) | {"fits": fits}
    return data


def _data_of(answer: Answer, by: Sequence[str]) -> object:
    result = result_of(answer)
    if result is None:
        return (
            _report(answer, 0).data(answer, by)
            if _splits(answer, by)
            else getattr(answer, "summary", answer)
        )
    data = asdict(result.summary)
    if by:
        data["by"] = _breakdowns(result, by)
    if isinstance(answer, Impact):
        data["impact"] = answer.summary
    if isinstance(answer, Intervals):
        data["intervals"] = answer.summary
    return data


def view_of(answer: Answer, by: Sequence[str] = ()) -> View:
    return with_range(_view_of(answer, by), outcomes_of(answer))


def _view_of(answer: Answer, by: Sequence[str]) -> View:
    if not isinstance(answer, Result | Impact | Intervals):
        other: View = _report(answer, 0).view(answer, *[by] * _splits(answer, by))
        return other
    result = answer if isinstance(answer, Result) else answer.result
    view = run_view(result.summary)
    tables = [group_table(*each) for each in _breakdowns(result, by).items()]
    view = view._replace(
        headline=[run_decision(result.summary), *view.headline], tables=[*view.tables, *tables]
    )
    if isinstance(answer, Impact):
        return impact_view(view, answer.summary)
    if isinstance(answer, Intervals):
        view = intervals_view(view, answer.summary)
    return view._replace(notes=[*view.notes, HINT]) if result.scenario.changes else view


def has_figure(answer: Answer) -> bool:
    return result_of(answer) is None and bool(_REPORTS[type(answer).__name__][1])


def figure_of(answer: Answer) -> Figure:
    figure: Figure = _report(answer, 1).figure(answer)
    return figure


def _splits(answer: Answer, by: Sequence[str]) -> bool:
    """Whether an answer other than a run is to be broken down."""
    return bool(by) and type(answer).__name__ == "Bill"


def _report(answer: Answer, part: int) -> ModuleType:
    return import_module(f"kvsim.reports.{_REPORTS[type(answer).__name__][part]}")


def _breakdowns(result: Result, by: Sequence[str]) -> dict[str, list[Group]]:
    return {split.key: result.groups(split) for split in parse_splits(by)}

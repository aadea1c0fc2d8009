"""A capacity simulator for LLM serving."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kvsim.calibration.calibrate import Calibration as Calibration
    from kvsim.models.memory import Memory as Memory
    from kvsim.models.profile import Profile as Profile
    from kvsim.reports.files import save_plot as save_plot
    from kvsim.reports.files import save_profile as save_profile
    from kvsim.reports.files import save_report as save_report
    from kvsim.reports.files import save_requests as save_requests
    from kvsim.reports.forecast import save_plan as save_plan
    from kvsim.reports.load_files import save_loads as save_loads
    from kvsim.reports.metrics import save_metrics as save_metrics
    from kvsim.reports.page import notebook_html as notebook_html
    from kvsim.reports.scenario_files import init as init
    from kvsim.reports.sharing import save_sharing as save_sharing
    from kvsim.reports.sweep_files import sweep as sweep
    from kvsim.reports.trace_files import convert_trace as convert_trace
    from kvsim.reports.trace_files import save_trace as save_trace
    from kvsim.reports.views import decision as decision
    from kvsim.scenario.errors import InputError as InputError
    from kvsim.scenario.loading import load_scenario as load_scenario
    from kvsim.scenario.types import Scenario as Scenario
    from kvsim.sim.fleet.routers import register_router as register_router
    from kvsim.sim.results.result import Result as Result
    from kvsim.sim.results.types import Summary as Summary
    from kvsim.studies.acceptance.accept import Acceptance as Acceptance
    from kvsim.studies.acceptance.accept import accept as accept
    from kvsim.studies.backtest import Backtest as Backtest
    from kvsim.studies.backtest import backtest as backtest
    from kvsim.studies.benchmarks import benchmark_commands as benchmark_commands
    from kvsim.studies.bill import Bill as Bill
    from kvsim.studies.bill import bill as bill
    from kvsim.studies.billing.compare import BillComparison as BillComparison
    from kvsim.studies.calibrate import calibrate as calibrate
    from kvsim.studies.compare import Comparison as Comparison
    from kvsim.studies.compare import compare as compare
    from kvsim.studies.curve import Curve as Curve
    from kvsim.studies.curve import curve as curve
    from kvsim.studies.forecast.plan import Forecast as Forecast
    from kvsim.studies.forecast.plan import forecast as forecast
    from kvsim.studies.generate import generate_trace as generate_trace
    from kvsim.studies.impact import Impact as Impact
    from kvsim.studies.impact import impact as impact
    from kvsim.studies.inspection import Inspection as Inspection
    from kvsim.studies.inspection import inspect_trace as inspect_trace
    from kvsim.studies.intervals import intervals as intervals
    from kvsim.studies.intervals_types import Intervals as Intervals
    from kvsim.studies.layout.change import LayoutChange as LayoutChange
    from kvsim.studies.layout.change import layout_change as layout_change
    from kvsim.studies.layout.order import Layout as Layout
    from kvsim.studies.layout.order import layout as layout
    from kvsim.studies.manifests.patches import RolloutPatch as RolloutPatch
    from kvsim.studies.manifests.patches import patch_rollout as patch_rollout
    from kvsim.studies.memory import memory as memory
    from kvsim.studies.production.backtest import ProductionBacktest as ProductionBacktest
    from kvsim.studies.production.backtest import backtest_production as backtest_production
    from kvsim.studies.run import demo as demo
    from kvsim.studies.run import run as run
    from kvsim.studies.schema import schema as schema
    from kvsim.studies.scopes import Scopes as Scopes
    from kvsim.studies.scopes import scopes as scopes
    from kvsim.studies.sharing.fit import SharingFit as SharingFit
    from kvsim.studies.sharing.fit import fit_sharing as fit_sharing
    from kvsim.studies.sizing.fleet import Sizing as Sizing
    from kvsim.studies.sizing.fleet import size as size
    from kvsim.studies.sizing.headroom import Headroom as Headroom
    from kvsim.studies.sizing.headroom import headroom as headroom
    from kvsim.studies.sizing.rollouts import RolloutPlan as RolloutPlan
    from kvsim.studies.sizing.rollouts import plan_rollout as plan_rollout
    from kvsim.studies.sweeps.sweep import Sweep as Sweep
    from kvsim.studies.traffic import read_traffic as read_traffic
    from kvsim.studies.validate import Validation as Validation
    from kvsim.studies.validate import validate as validate
    from kvsim.traces.downloads import fetch_trace as fetch_trace
    from kvsim.traces.metrics.files import read_metrics as read_metrics
    from kvsim.traces.metrics.names import metrics_query as metrics_query
    from kvsim.traces.metrics.server import fetch_metrics as fetch_metrics
    from kvsim.traces.metrics.types import Metrics as Metrics

__version__ = "0.1.0"

# Imported on first use, so that `kvsim --help` loads none of them.
_EXPORTS = {
    "calibration.calibrate": ("Calibration",),
    "models.memory": ("Memory",),
    "models.profile": ("Profile",),
    "reports.files": ("save_plot", "save_profile", "save_report", "save_requests"),
    "reports.forecast": ("save_plan",),
    "reports.load_files": ("save_loads",),
    "reports.metrics": ("save_metrics",),
    "reports.page": ("notebook_html",),
    "reports.scenario_files": ("init",),
    "reports.sharing": ("save_sharing",),
    "reports.sweep_files": ("sweep",),
    "reports.trace_files": ("convert_trace", "save_trace"),
    "reports.views": ("decision",),
    "scenario.errors": ("InputError",),
    "scenario.loading": ("load_scenario",),
    "scenario.types": ("Scenario",),
    "sim.fleet.routers": ("register_router",),
    "sim.results.result": ("Result",),
    "sim.results.types": ("Summary",),
    "studies.acceptance.accept": ("Acceptance", "accept"),
    "studies.backtest": ("Backtest", "backtest"),
    "studies.benchmarks": ("benchmark_commands",),
    "studies.bill": ("Bill", "bill"),
    "studies.billing.compare": ("BillComparison",),
    "studies.calibrate": ("calibrate",),
    "studies.forecast.plan": ("Forecast", "forecast"),
    "studies.generate": ("generate_trace",),
    "studies.compare": ("Comparison", "compare"),
    "studies.curve": ("Curve", "curve"),
    "studies.impact": ("Impact", "impact"),
    "studies.inspection": ("Inspection", "inspect_trace"),
    "studies.intervals": ("intervals",),
    "studies.intervals_types": ("Intervals",),
    "studies.layout.change": ("LayoutChange", "layout_change"),
    "studies.layout.order": ("Layout", "layout"),
    "studies.manifests.patches": ("RolloutPatch", "patch_rollout"),
    "studies.memory": ("memory",),
    "studies.production.backtest": ("ProductionBacktest", "backtest_production"),
    "studies.run": ("demo", "run"),
    "studies.schema": ("schema",),
    "studies.scopes": ("Scopes", "scopes"),
    "studies.sweeps.sweep": ("Sweep",),
    "studies.sharing.fit": ("SharingFit", "fit_sharing"),
    "studies.sizing.fleet": ("Sizing", "size"),
    "studies.sizing.headroom": ("Headroom", "headroom"),
    "studies.sizing.rollouts": ("RolloutPlan", "plan_rollout"),
    "studies.traffic": ("read_traffic",),
    "studies.validate": ("Validation", "validate"),
    "traces.downloads": ("fetch_trace",),
    "traces.metrics.files": ("read_metrics",),
    "traces.metrics.names": ("metrics_query",),
    "traces.metrics.server": ("fetch_metrics",),
    "traces.metrics.types": ("Metrics",),
}

if not TYPE_CHECKING:
    _HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'kvsim' has no attribute '{name}'")
        return getattr(import_module(f"kvsim.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

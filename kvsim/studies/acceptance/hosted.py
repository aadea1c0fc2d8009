"""The loads on a hosted API, which gives hits and a bill, but no latency."""

from msgspec.structs import replace

from kvsim.models.providers import terms_of
from kvsim.scenario.provider import Breakpoint, Provider
from kvsim.scenario.types import Scenario
from kvsim.sim.attempt import COMPLETED
from kvsim.sim.hosted.charges import FAILED
from kvsim.studies.acceptance.arms import Arm, Arms
from kvsim.studies.acceptance.loads import Load
from kvsim.studies.acceptance.types import Saving
from kvsim.studies.bill import Bill, bill_trace, check_hosted, check_order
from kvsim.studies.billing.ledger import amounts, tidy
from kvsim.studies.billing.types import BillSummary
from kvsim.traces.trace import Trace


def lifetime_s(provider: Provider, trace: Trace) -> float:
    """The longest that any entry may last."""
    marks = provider.breakpoints if isinstance(provider.breakpoints, tuple) else ()
    lives_s = [each.ttl_s or 0 for each in marks if isinstance(each, Breakpoint)]
    lives_s += {ttl_s for request in trace.requests for _, ttl_s in request.breakpoints}
    for model in {request.model for request in trace.requests}:
        terms = terms_of(provider, trace.models[model])
        lives_s += [provider.ttl_s or terms.ttl_s, *(terms.ttl_range_s or ())]
    return max(lives_s)


def bill_loads(loads: dict[str, Load]) -> tuple[dict[str, Arms], BillSummary]:
    """With the whole bill of the mixed load."""
    check_hosted(_billed(loads["mixed"].scenario))
    check_order(loads["mixed"].trace)
    arms, summaries = {}, {}
    for name, load in loads.items():
        on, off = (bill_trace(_billed(load.scenario), load.sent, each) for each in (True, False))
        arms[name], summaries[name] = Arms(_arm(load, on), _arm(load, off)), on.summary
    return arms, summaries["mixed"]


def saving_of(load: Load, arms: Arms) -> Saving:
    on, off = (tidy(arm.cost(load.counted)) if arm else None for arm in arms)
    return Saving("cost", on, off)


def _billed(scenario: Scenario) -> Scenario:
    """The load has seen to the warm-up and the prompts' changes."""
    others = tuple(each for each in scenario.changes if not (each.prompt or each.rotate_salt))
    return replace(scenario, changes=others, warmup_s=0)


def _arm(load: Load, bill: Bill) -> Arm:
    attempts, costs = load.blank_attempts(), [0.0] * len(load.sent.requests)
    for charge in bill.charges:
        paid, attempt = amounts(charge, bill.ledger.rates[charge.tariff]), attempts[charge.place]
        costs[charge.place] += paid.input + paid.output
        if charge.outcome != FAILED and attempt.scheduled_ps < 0:  # a retry's hit does not count
            attempt.scheduled_ps = attempt.first_token_ps = attempt.arrival_ps
            attempt.cached_tokens = charge.read
            attempt.end(COMPLETED, attempt.arrival_ps)
    return Arm(attempts, timed=False, costs=costs)

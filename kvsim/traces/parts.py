"""What is done to a trace of any format: taking a part of it, and keeping its models apart."""

from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.units import PS_PER_S, from_s
from kvsim.scenario.workload import Workload
from kvsim.traces.trace import Request, Trace
from kvsim.traces.tree import rearranged


def take_part(trace: Trace, workload: Workload) -> None:
    """Keep what `only`, `from_s` and `until_s` ask for. The clock then starts at `from_s`."""
    if not workload.only and workload.from_s is None and workload.until_s is None:
        return
    requests = trace.requests
    start_ps = from_s(workload.from_s or 0)
    end_ps = requests[-1].arrival_ps + 1 if workload.until_s is None else from_s(workload.until_s)
    places = [place for place, each in enumerate(requests) if start_ps <= each.arrival_ps < end_ps]
    if not places:
        first_s, last_s = (requests[end].arrival_ps / PS_PER_S for end in (0, -1))
        cause = f"leaves no request; the trace runs from {first_s:,g} to {last_s:,g} s"
        raise InputError(cause, key="workload.from_s" if start_ps else "workload.until_s")
    for field, name in (workload.only or {}).items():
        number = _number(getattr(trace, f"{field}s"), field, str(name))
        places = [place for place in places if getattr(requests[place], field) == number]
    if not places:
        raise InputError("leaves no request", key="workload.only")

    kept = [requests[place] for place in places]
    _renumber(kept)
    for request in kept:
        request.arrival_ps -= start_ps
    trace.origin_ps += start_ps
    trace.recorded_hits = [
        (begun_ps - start_ps, ended_ps - start_ps, queried, hit)
        for begun_ps, ended_ps, queried, hit in trace.recorded_hits
        if start_ps <= begun_ps and (begun_ps + ended_ps) // 2 < end_ps
    ]
    trace.set_requests(kept, rearranged(trace.forks, places))
    if trace.prompt_forks is not None:
        trace.prompt_forks = rearranged(trace.prompt_forks, places)
    if trace.answer_forks is not None:
        trace.answer_forks = rearranged(trace.answer_forks, places)
    trace.notes.append(
        f"{len(kept):,} of {len(requests):,} requests are kept (workload.only, from_s, until_s)."
    )


def separate_models(trace: Trace, workload: Workload) -> None:
    """Give each model salts of its own, so that a salt alone says who may share."""
    if len(trace.models) == 1:
        return
    models = {request.model for request in trace.requests}
    if len(models) == 1:
        return
    shared = f"The trace's {len(models):,} models are all served as one (workload.only picks one)"
    if workload.pool_models:
        trace.notes.append(f"{shared}, and share prefixes (workload.pool_models).")
        return
    salts = {(0, trace.requests[0].model): 0}
    for request in trace.requests:
        request.salt = salts.setdefault((request.salt, request.model), len(salts))
    trace.notes.append(f"{shared}, but no hit crosses models (workload.pool_models).")


def _number(names: list[str], field: str, name: str) -> int:
    if name not in names:
        known = nearest(name, names[1:]) if names[1:] else f"it names no {field} at all"
        raise InputError(f"the trace has no {field} '{name}'; {known}", key="workload.only")
    return names.index(name)


def _renumber(requests: list[Request]) -> None:
    """Rows and sessions are used as places in lists, so their numbers may have no gaps."""
    for index, request in enumerate(sorted(requests, key=lambda each: each.index)):
        request.index = index
    sessions: dict[int, int] = {}
    for request in requests:
        request.session = sessions.setdefault(request.session, len(sessions))

"""Cache salts by tenant, group or user, for any traffic."""

from kvsim.scenario.errors import InputError
from kvsim.traces.trace import Trace

SCOPES = ("none", "tenant", "group", "user")


class Salts:
    """Numbers the holders of salts from 1."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, int, int, int], int] = {}

    def of(self, scope: str, tenant: int, group: int, user: int, session: int, model: int) -> int:
        """A session that names no user is a user of its own."""
        if scope == "none" and not model:
            return 0
        holder = {"group": group, "user": user or -1 - session}.get(scope, 0)
        key = (scope, 0 if scope == "none" else tenant, holder, model)
        return self._numbers.setdefault(key, len(self._numbers) + 1)


def why_not_shown(trace: Trace, scope: str) -> str | None:
    """Why the trace cannot tell who would share under a scope; None if it can."""
    generated = "generated" in (trace.format, trace.source_format)
    if scope == "none" or (scope == "user" and generated):
        return None
    if any(getattr(request, scope) for request in trace.requests):
        return None
    hint = f" (workload.generate.{scope}s)" * (trace.format == "generated")
    return f"the traffic names no {scope}s{hint}"


def set_salts(trace: Trace, scope: str, pool_models: bool = False) -> None:
    """Replace the trace's own salts. Models stay apart, unless they are pooled."""
    if cause := why_not_shown(trace, scope):
        raise InputError(cause, key="workload.salt")
    salts, first_model = Salts(), trace.requests[0].model
    for each in trace.requests:
        model = 0 if pool_models else each.model - first_model
        group = each.group if scope == "group" else 0
        each.salt = salts.of(scope, each.tenant, group, each.user, each.session, model)
    separate_adapters(trace)


def separate_adapters(trace: Trace) -> None:
    """Give each LoRA adapter salts of its own, so that a salt alone says who may share."""
    if any(request.adapter for request in trace.requests):
        salts = {(0, 0): 0}
        for request in trace.requests:
            request.salt = salts.setdefault((request.salt, request.adapter), len(salts))


def with_salts(trace: Trace, scope: str, pool_models: bool = False) -> Trace:
    """A copy of the trace with a salt for each holder of the scope."""
    requests = [request.copy(request.index, request.arrival_ps) for request in trace.requests]
    salted = trace.with_requests(requests, trace.forks)
    salted.prompt_forks, salted.answer_forks = trace.prompt_forks, trace.answer_forks
    salted.answer_note = trace.answer_note
    set_salts(salted, scope, pool_models)
    return salted

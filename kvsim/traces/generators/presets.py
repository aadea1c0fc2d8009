"""A description with its gaps filled: by the mix around it, and then by its preset."""

from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from kvsim.scenario.errors import InputError
from kvsim.scenario.generate import Daily, Generate, Load, PromptSegment, Stage

KEY = "workload.generate"
_DEFAULT_RATE = 5
_RATE_KEYS = ("requests_per_s", "stages", "share")

_COMMON: dict[str, Any] = {
    **dict.fromkeys(("daily", "answer_tokens_per_s", "groups", "users", "adapters")),
    "arrivals": "poisson",
    "burst_cv": 3,
    "turns": 1,
    "fixed_turns": False,
    "think_s": 40,
    "think_cv": 0.8,
    "context_tokens": 128_000,
    "summary_tokens": None,
    "output_tokens": 250,
    "reasoning_tokens": 0,
    "length_cv": 0.8,
    "tenant": "",
    "tenants": 1,
    "salt": "none",
}
_HABITS: dict[str, dict[str, Any]] = {
    "chat": {"turns": 6},
    "rag": {},
    "agent": {"turns": 30, "think_s": 5, "answer_tokens_per_s": 40, "reasoning_tokens": 300},
    "shared-prefix": {"length_cv": 0},
}
_SIZES: dict[str, dict[str, Any]] = {
    "chat": {"system_prompts": 4, "system_tokens": 1000, "user_tokens": 300},
    "rag": {
        "system_prompts": 1,
        "system_tokens": 500,
        "user_tokens": 50,
        "documents": 10_000,
        "document_tokens": 500,
        "document_skew": 0.8,
        "top_k": 5,
    },
    "agent": {
        "system_prompts": 1,
        "system_tokens": 3000,
        "user_tokens": 1200,
        "tool_tokens": 12_000,
        "project_tokens": 2000,
    },
    "shared-prefix": {"system_prompts": 32, "system_tokens": 4000, "user_tokens": 200},
}
PRESETS = tuple(_SIZES)
SIZE_KEYS = frozenset(key for sizes in _SIZES.values() for key in sizes)
_SUMMARY_SHARE = 64  # of the context


class Plan(NamedTuple):
    """One load, with every key settled."""

    key: str  # where it stands in the scenario
    stages: tuple[Stage, ...]  # the last one's rate goes on
    daily: Daily | None
    arrivals: str
    burst_cv: float
    turns: float
    fixed_turns: bool
    think_s: float
    think_cv: float
    answer_tokens_per_s: float | None
    context_tokens: int
    summary_tokens: int
    output_tokens: int
    reasoning_tokens: int
    length_cv: float
    task: str
    tenant: str
    tenants: int
    groups: int | None
    users: int | None
    adapters: int | None
    salt: str
    prompt: tuple[PromptSegment, ...]

    def turn_s(self) -> float:
        """The mean time from one turn's arrival to the next."""
        speed = self.answer_tokens_per_s
        return self.think_s + ((self.output_tokens + self.reasoning_tokens) / speed if speed else 0)

    def variable_tokens(self) -> int:
        """The means of the lengths that are drawn."""
        answer = (self.output_tokens + self.reasoning_tokens) * (self.length_cv > 0)
        return answer + sum((each.tokens or 0) * each.count for each in self.prompt if each.cv)

    def least_tokens(self) -> int:
        """A mean prompt and answer, with the history at its shortest."""
        summary = self.summary_tokens * any(each.scope == "history" for each in self.prompt)
        prompt = sum((each.tokens or 0) * each.count for each in self.prompt)
        return prompt + summary * (self.turns > 1) + self.output_tokens + self.reasoning_tokens


def plans(generate: Generate, rate_scale: float) -> list[Plan]:
    if generate.share is not None:
        raise InputError("belongs to a load of a 'mix'", key=f"{KEY}.share")
    if not generate.mix:
        return [_plan(_given(generate), KEY, _stages(generate, rate_scale), rate_scale, False)]
    shares = [0 if _has_rate(load) else load.share or 1 for load in generate.mix]
    if _has_rate(generate) and not any(shares):
        raise InputError("every load has its own rate, so the mix takes none", key=KEY)
    sharing = [load for load in generate.mix if not _has_rate(load)]
    if len({load.share is None for load in sharing}) > 1:
        raise InputError("give every load a 'share' or a rate, or none a share", key=f"{KEY}.mix")
    found = []
    for index, (load, share) in enumerate(zip(generate.mix, shares, strict=True)):
        if share:
            stages = _stages(generate, rate_scale * share / sum(shares))
        else:
            stages = _stages(load, rate_scale)
        given = _given(generate) | _given(load)
        found.append(_plan(given, f"{KEY}.mix.{index}", stages, rate_scale, True))
    return found


def _has_rate(load: Load) -> bool:
    return bool(load.requests_per_s or load.stages)


def _given(load: Load) -> dict[str, Any]:
    keys = set(Load.__struct_fields__).difference(_RATE_KEYS)
    return {key: value for key, value in asdict(load).items() if key in keys and value is not None}


def _stages(load: Load, scale: float) -> tuple[Stage, ...]:
    stages = load.stages or (Stage(0, load.requests_per_s or _DEFAULT_RATE),)
    return tuple(replace(each, requests_per_s=each.requests_per_s * scale) for each in stages)


def _plan(
    given: dict[str, Any], key: str, stages: tuple[Stage, ...], rate_scale: float, mixed: bool
) -> Plan:
    written, named = given.pop("prompt", None), given.pop("kind", None)
    kind = named or "chat"
    values: dict[str, Any] = _COMMON | _HABITS[kind] | {"task": kind * mixed}
    if written is None:
        values |= _SIZES[kind]
    elif not named and all(each.scope != "history" for each in written):
        values["turns"] = 1
    for name in given:
        if name not in values:
            cause = "is replaced by 'prompt'" if written else f"is not a key of the {kind} preset"
            raise InputError(cause, key=f"{key}.{name}")
    values |= given
    if values["summary_tokens"] is None:
        values["summary_tokens"] = values["context_tokens"] // _SUMMARY_SHARE
    if values["users"]:
        values["users"] = max(1, round(values["users"] * rate_scale))
    try:
        values["prompt"] = _settled(written or _preset_prompt(kind, values))
    except ValueError as error:
        raise InputError(str(error), key=f"{key}.prompt" if written else key) from None
    plan = Plan(key, stages, **{name: values[name] for name in Plan._fields[2:]})
    _check(plan, given)
    return plan


def _preset_prompt(kind: str, values: dict[str, Any]) -> tuple[PromptSegment, ...]:
    def segment(name: str, tokens: int, **more: Any) -> PromptSegment:
        # The task is in the name, so that different products share no text.
        return PromptSegment(f"{values['task'] or kind} {name}", tokens, **more)

    variants, cv = values["system_prompts"], values["length_cv"]
    pool = {"scope": "pool", "variants": variants} if variants > 1 else {}
    system = segment("system", values["system_tokens"], **pool)
    history = PromptSegment("history", scope="history")
    message = segment("message", values["user_tokens"], cv=cv, scope="request")
    if kind == "agent":
        tools = segment("tools", values["tool_tokens"], part="tools")
        project = segment("project", values["project_tokens"], scope="user")
        return tools, system, project, history, message
    if kind == "rag":
        if values["top_k"] > values["documents"]:
            raise ValueError("'top_k' is more than 'documents'")
        documents = segment(
            "document",
            values["document_tokens"],
            scope="pool",
            variants=values["documents"],
            skew=values["document_skew"],
            count=values["top_k"],
            every_turns=1,
        )
        return system, history, documents, message
    return system, history, message


def _settled(prompt: tuple[PromptSegment, ...]) -> tuple[PromptSegment, ...]:
    """The segments, with `kept` and `part` as their places imply."""
    names = [each.name for each in prompt]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two segments are named '{twice[0]}'")
    if not any(each.tokens for each in prompt):
        raise ValueError("holds no tokens")
    histories = [place for place, each in enumerate(prompt) if each.scope == "history"]
    if len(histories) > 1:
        raise ValueError("has more than one history")
    history = histories[0] if histories else len(prompt)
    lasting = [place for place, each in enumerate(prompt) if each.scope != "request"]
    system_end = history if histories else max(lasting, default=-1) + 1
    settled = []
    for place, each in enumerate(prompt):
        if each.kept and place < history:
            raise ValueError(f"'{each.name}' is kept, so it must follow a history")
        if place != history:
            kept = each.scope == "request" and place > history if each.kept is None else each.kept
            part = each.part or ("system" if place < system_end else "messages")
            each = replace(each, kept=kept, part=part)
        settled.append(each)
    return tuple(settled)


def _check(plan: Plan, given: dict[str, Any]) -> None:
    def refuse(name: str, cause: str) -> InputError:
        return InputError(cause, key=f"{plan.key}.{name}")

    if "burst_cv" in given and plan.arrivals != "bursty":
        raise refuse("burst_cv", "needs 'arrivals: bursty'")
    if plan.fixed_turns and plan.turns % 1:
        raise refuse("turns", "must be whole with 'fixed_turns'")
    if not plan.groups and "group" in (plan.salt, *[each.scope for each in plan.prompt]):
        raise refuse("groups", "is needed for a scope or salt of 'group'")
    if plan.least_tokens() > plan.context_tokens:
        cause = f"a mean prompt and answer take {plan.least_tokens():,} tokens"
        raise refuse("context_tokens", f"is {plan.context_tokens:,}, but {cause}; raise it")

"""A study of traffic with fitted sharing is repeated with each fit that matches the record."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar

import kvsim
from kvsim.scenario.fitted import CENTRAL
from kvsim.scenario.grid import axes
from kvsim.scenario.loading import Overrides, load_document

P = ParamSpec("P")
A = TypeVar("A")

_KEY = "workload.sharing"


class Outcome(NamedTuple):
    """All that is kept of an answer with one fit."""

    decision: str
    summary: Any


def outcomes_of(answer: object) -> dict[str, Outcome]:
    """By fit, the central one first. Empty unless the sharing is fitted."""
    return getattr(answer, "fits", {})


def with_every_fit(study: Callable[P, A]) -> Callable[P, A]:
    """For a study of its first argument with `overrides`. Its answer gets `fits`."""

    @wraps(study)
    def repeating(*args: P.args, **kwargs: P.kwargs) -> A:
        call = signature(study).bind(*args, **kwargs)
        given = call.arguments
        for name, value in given.items():
            given[name] = list(value) if isinstance(value, Iterator) else value
        answer = study(*call.args, **call.kwargs)
        overrides = given.get("overrides", ())
        names = _other_fits(next(iter(given.values())), overrides, "traffic" in given)
        if not names or any(key.startswith(_KEY) for key in axes(given.get("vary", ()))):
            return answer
        outcomes = {CENTRAL: _outcome(answer)}
        given.pop("output", None)  # which holds the central fit's table
        for name in names:
            given["overrides"] = _using(overrides, name)
            outcomes[name] = _outcome(study(*call.args, **call.kwargs))
            gc.collect()
        vars(answer)["fits"] = outcomes
        return answer

    return repeating


def _outcome(answer: Any) -> Outcome:
    return Outcome(kvsim.decision(answer), getattr(answer, "result", answer).summary)


def _using(overrides: Overrides, name: str) -> Overrides:
    if isinstance(overrides, Mapping):
        return {**overrides, f"{_KEY}.use": name}
    return [*([overrides] if isinstance(overrides, str) else overrides), f"{_KEY}.use={name}"]


def _other_fits(sources: Any, overrides: Overrides, takes_traces: bool) -> list[str]:
    """Those that every scenario has, unless one of them chooses."""
    if isinstance(sources, str) or not isinstance(sources, Sequence):
        sources = [sources]
    each_has = []
    for source in sources:
        if isinstance(source, str | PathLike):
            if takes_traces and Path(source).suffix.lower() not in (".yaml", ".yml"):
                source = {"workload": {"trace": source}}
            elif not Path(source).is_file():
                return []  # a pipe cannot be read again
        sharing = load_document(source, overrides).data.get("workload", {}).get("sharing")
        if not isinstance(sharing, dict) or "fitted" not in sharing or "use" in sharing:
            return []
        each_has.append(sharing["fitted"]["fits"])
    return [name for name in each_has[0] if name != CENTRAL and all(name in e for e in each_has)]

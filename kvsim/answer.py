"""What every answer has: a form for notebooks, and a memory of the call that made it.

The layers below `reports` use this, so it reaches the page only through the public interface.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from os import PathLike, fspath
from typing import Any, NamedTuple, ParamSpec, TypeVar

import msgspec

import kvsim

P = ParamSpec("P")
A = TypeVar("A", bound="Shown")


class Call(NamedTuple):
    """The arguments are plain copies, which the caller's later changes leave alone."""

    function: str
    arguments: list[Any]
    options: dict[str, Any]


class Shown:
    """A Struct that inherits this needs `dict=True`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {kvsim.decision(self)}>"

    def _repr_html_(self) -> str:
        return kvsim.notebook_html(self)


def repeatable(function: Callable[P, A]) -> Callable[P, A]:
    """Lets the report of a public function's answer say how to get it again."""

    @wraps(function)
    def remembering(*args: P.args, **kwargs: P.kwargs) -> A:
        arguments: Any = [_kept(each) for each in args]
        options: Any = {name: _kept(each) for name, each in kwargs.items()}
        answer = function(*arguments, **options)
        stated = {name: each for name, each in options.items() if name != "progress"}
        vars(answer)["_call"] = Call(function.__name__, _plain(arguments), _plain(stated))
        return answer

    return remembering


def call_of(answer: object) -> Call | None:
    return getattr(answer, "_call", None)


def _kept(value: object) -> object:
    return list(value) if isinstance(value, Iterator) else value


def _plain(value: Any) -> Any:
    if isinstance(value, str | None):
        return value
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    if isinstance(value, int | float):
        return value
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, msgspec.Struct):
        return _plain(msgspec.to_builtins(value, enc_hook=_plain))
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, Iterable) else ...

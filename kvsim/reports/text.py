"""Users' text, made safe to show."""

import re
from typing import Any, TypeVar

T = TypeVar("T")

# Control characters but the line break, marks that reverse text, and what UTF-8 or XML cannot hold.
_UNSAFE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(value: T) -> T:
    """A text, or lists and tuples of texts, with unsafe characters spelled as escapes."""
    result: Any = value
    if isinstance(value, str):
        result = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], value)
    elif isinstance(value, list | tuple):
        result = getattr(value, "_make", type(value))(map(printable, value))
    return result  # type: ignore[no-any-return]

"""Trace formats. Each is a module with `recognises(source)` and a `Reader`."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from importlib import import_module
from pathlib import Path
from typing import Protocol

from kvsim.scenario.errors import InputError, nearest
from kvsim.traces.files import Files
from kvsim.traces.intake import Intake
from kvsim.traces.sources import Source
from kvsim.traces.trace import Trace

# In the order in which they are tried. A module is imported when its turn comes.
FORMATS = {
    "converted": "converted",
    "mooncake": "mooncake",
    "weka": "weka",
    "bailian": "bailian",
    "ragpulse": "ragpulse",
    "dynamo": "dynamo",
    "tracelab": "tracelab",
    "litellm": "litellm",
    "claude-code": "claude_code",
    "opentelemetry": "opentelemetry",
    "sharegpt": "sharegpt",
    **dict.fromkeys(("api", "openai", "anthropic"), "api"),
    "metrics": "metrics",
    "azure": "azure",
    "burstgpt": "burstgpt",
    "table": "table",  # takes any text, so it stays last
}

# The keys of `workload` that only some formats take, so that none is given and then ignored.
_ID_KEYS = {"id_scope", "turns", "session_starts_s", "share_system_prompts"}
_OTHER_KEYS = {
    *("block_size", "time_unit", "rate_per_s", "sharing", "columns", "date_order"),
    *("duration_unit", "input_excludes_cached"),
}
_LOG_KEYS = {"tokenizer", "media_tokens", "output_tokens", "turn_gap_s"}
LOG_FORMATS = ("litellm", "claude-code", "opentelemetry", "sharegpt", "api", "openai", "anthropic")
_ID_FORMATS = {
    "converted": {"block_size"},
    "mooncake": {"block_size", "time_unit", "id_scope", "turns", "rate_per_s"},
    "bailian": {"block_size", "time_unit", "id_scope"},
    "weka": {"block_size", "id_scope", "session_starts_s", "share_system_prompts"},
    "ragpulse": {"time_unit"},
    "tracelab": {"sharing"},
    "metrics": {"sharing", "date_order"},
    "dynamo": {"block_size", "id_scope"},
}


class Reader(Protocol):
    """Made from an Intake. It is given each of the trace's files, and then compiles them."""

    def read(self, source: Source) -> None: ...

    def compile(self) -> Trace: ...


def read_trace(intake: Intake) -> Trace:
    reading = _Reading(intake)
    files = Files(reading.read)
    for path in intake.workload.paths:
        files.visit(Path(path))
    if reading.reader is None:
        raise InputError("holds no requests", intake.workload.paths[0])
    trace = reading.reader.compile()
    trace.format = reading.format
    trace.notes += files.notes()
    return trace


class _Reading:
    """The first file settles the format, unless the scenario does."""

    def __init__(self, intake: Intake) -> None:
        self.reader: Reader | None = None
        self.format = ""
        self._intake = intake
        self._first = ""
        self._given = intake.workload.format and intake.workload.format.lower()
        if self._given and self._given not in FORMATS:
            cause = f"unknown format '{self._given}'; {nearest(self._given, FORMATS)}"
            raise InputError(cause, key="workload.format")

    def read(self, source: Source) -> None:
        name = self._given or _recognise(source)
        if self._intake.workload.columns and not self._given and name not in ("azure", "burstgpt"):
            name = "table"
        if self.reader is None:
            self.format, self._first = name, source.name
            self._check_keys()
            self.reader = import_module(f"{__name__}.{FORMATS[name]}").Reader(self._intake)
        elif name != self.format:
            cause = f"has the format {name}, but {self._first} has {self.format}"
            raise InputError(f"{cause}; a trace has one format", source.name)
        self.reader.read(source)

    def _check_keys(self) -> None:
        if self.format not in _ID_FORMATS:
            unused = _ID_KEYS - {"id_scope"} if self.format == "table" else _ID_KEYS
        else:
            unused = (_ID_KEYS | _OTHER_KEYS) - _ID_FORMATS[self.format]
        if self.format in LOG_FORMATS:
            unused = unused | _OTHER_KEYS - {"time_unit", "rate_per_s", "sharing", "date_order"}
        else:
            unused = unused | _LOG_KEYS
        for key in sorted(unused):
            if getattr(self._intake.workload, key) is not None:
                cause = f"does not apply to a trace of the format {self.format}"
                raise InputError(cause, key=f"workload.{key}")


def _recognise(source: Source) -> str:
    for name, module in FORMATS.items():
        if import_module(f"{__name__}.{module}").recognises(source):
            return name
    if source.head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError("is not UTF-8 text", source.name)
    cause = f"is in none of the known formats ({', '.join(FORMATS)})"
    raise InputError(f"{cause}; if it is in one, name it in workload.format", source.name)

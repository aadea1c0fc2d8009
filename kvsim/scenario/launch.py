"""A pasted launch line becomes an engine's kind, model and flags. It is never executed.

Lines hold keys and tokens, so an error names flags and never quotes a value.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from kvsim.scenario import flag_lists
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SglangFlags, VllmFlags

MAX_CHARACTERS = 32 * 1024

_FLAGS = {"vllm": VllmFlags, "sglang": SglangFlags}
_MODULES = {
    "vllm.entrypoints.openai.api_server": "vllm",
    "vllm.entrypoints.api_server": "vllm",
    "sglang.launch_server": "sglang",
}
_PROGRAM = re.compile(r"(?:\S*/)?(vllm|sglang)(?:\.entrypoints\.cli\.main)?")
_IMAGE = re.compile(r"[\w.:/-]+/(vllm-openai|sglang)[\w-]*(?::(?:v?(\d+\.\d+)\b)?\S*)?(@\S+)?")
# Quoted text is matched only to be kept. The rest are comments, continuations and redirections;
# YAML folds a continuation's line break into a space.
_SHELL = re.compile(
    r"""("(?:\\.|[^"\\])*"|'[^']*')
      | `\#[^`]*` | (?<!\S)\#[^\n]* | \\[ \t]*\r?\n | (?<!\S)\\(?=\s|$)
      | (?<!\S)[\d&]?>>?&?\s*[^\s;|&]+ | (?<!\S)<(?=[\s/])\s*\S+
    """,
    re.VERBOSE | re.DOTALL,
)
_FLAG = re.compile(r"--?([A-Za-z][\w-]*)(\.[^=\s]*)?(?:=(.*))?", re.DOTALL)
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([kmgtKMGT])")


class Launch(NamedTuple):
    kind: str
    version: str | None  # from a container image's tag
    model: str | None
    flags: dict[str, Any]
    unmodelled: tuple[str, ...]


def parse_command(line: str) -> Launch:
    if len(line) > MAX_CHARACTERS:
        raise _error(f"is over {MAX_CHARACTERS:,} characters")
    kind, before, arguments = _server(_words(line))
    fields = _FLAGS[kind].__struct_fields__
    flags: dict[str, Any] = {}
    unmodelled = _variables(before)
    positional: list[str] = []
    for name, values in _options(kind, arguments):
        switch, on = _switch(kind, name)
        if name in flag_lists.REFUSED:
            if values[:1] != ["1"] or not name.endswith(("_size", "_local")):
                raise _error(f"{_spelled(name)} {flag_lists.REFUSED[name]}")
            values = values[1:]
        elif switch:
            if values and values[0].lower() in ("true", "false"):
                on = on == (values.pop(0).lower() == "true")
            flags[switch] = on
        elif name in (*fields, "model"):
            if not values:
                raise _error(f"{_spelled(name)} needs a value")
            flags[name] = values.pop(0) if name == "model" else _value(values.pop(0))
        elif name and not flag_lists.HARMLESS_SWITCH.fullmatch(name):
            if not flag_lists.HARMLESS_WITH_VALUE.fullmatch(name):
                unmodelled.append(_spelled(name))
            values = [value for value in values[1:] if value.startswith("$")]
        # What is left can only be the model. An unexpanded variable may stand for any flags.
        hidden = name and any(value.startswith("$") for value in values)
        if values and (hidden or len(positional + values) > 1 or "model" in flags):
            place = f"after {_spelled(name)}" if name else "before the first flag"
            raise _error(f"has a word or shell variable {place} that belongs to no flag")
        positional += values

    model = flags.pop("model", positional[0] if positional else None)
    if positional and positional != [model]:
        raise _error("names two models")
    if flags.get("max_model_len") in (-1, "auto"):  # as long as fits, which is our default
        del flags["max_model_len"]
    if flags.get("data_parallel_size") == 1:
        del flags["data_parallel_size"]
    if flags.get("pipeline_parallel_size", 1) != 1:  # memory allows for it; scheduling does not
        unmodelled.append(_spelled("pipeline_parallel_size"))
    images = (_IMAGE.fullmatch(word) for word in before)
    version = next((image[2] for image in images if image), None)
    model = model and re.sub(r"(?<=//)[^/]*@|\?.*", "", model)  # a URL's credentials
    return Launch(kind, version, model, flags, tuple(dict.fromkeys(unmodelled)))


def _words(line: str) -> list[str]:
    # Word processors and chat tools turn two hyphens into a dash.
    line = re.sub(r"(?<!\S)[\u2013\u2014](?=\w)", "--", line.replace("\xa0", " "))
    lexer = shlex.shlex(_SHELL.sub(lambda match: match[1] or " ", line), None, True, ";|&")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        raise _error("has a quote that is not closed") from None
    for at, word in enumerate(words[:-1]):
        if re.fullmatch(r"-l?c", word) and re.search(r"(vllm|sglang)[ .]", words[at + 1]):
            return [*words[:at], *_words(words[at + 1]), ";", *words[at + 2 :]]  # bash -c '...'
    return words


def _server(words: list[str]) -> tuple[str, list[str], list[str]]:
    """The engine, the words before its arguments, and its arguments."""
    starts = []
    for at, word in enumerate(words):
        if word in _MODULES:
            starts.append((_MODULES[word], at + 1))
        elif word == "serve" and at and (program := _PROGRAM.fullmatch(words[at - 1])):
            starts.append((program[1], at + 1))
    if not starts:  # vLLM's image starts the server by itself
        images = [(at, _IMAGE.fullmatch(word)) for at, word in enumerate(words)]
        starts = [("vllm", at + 1) for at, image in images if image and image[1] != "sglang"][-1:]
    if len(starts) > 1:
        raise _error("starts several servers; give the line of one")
    if not starts:
        modules = ", ".join(f"python -m {module}" for module in _MODULES)
        raise _error(f"starts no server; expected vllm serve, sglang serve, {modules}")
    kind, at = starts[0]
    arguments = takewhile(lambda word: not re.fullmatch("[;|&]+", word), words[at:])
    return kind, words[:at], list(arguments)


def _options(kind: str, arguments: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each flag with the words that follow it. The words before the first have the name ''."""
    name, values = "", list[str]()
    for word in arguments:
        flag = _FLAG.fullmatch(word)
        if flag is None or (not values and flag_lists.SECRET.fullmatch(name)):
            values.append(word)
            continue
        yield name, values
        name, values = _full_name(kind, flag[1]), [] if flag[3] is None else [flag[3]]
    yield name, values


def _full_name(kind: str, typed: str) -> str:
    name = typed.lower().replace("-", "_")
    aliases = flag_lists.ALIASES[kind]
    known = [*_FLAGS[kind].__struct_fields__, *flag_lists.REFUSED, *aliases, "model"]
    # Both engines accept the start of a name, such as --mem-fraction.
    longer = {aliases.get(each, each) for each in known if each.startswith(name)}
    if name not in known and len(name) > 3 and len(longer) == 1:
        return longer.pop()
    return aliases.get(name, name)


def _switch(kind: str, name: str) -> tuple[str, bool]:
    """The boolean field that a flag sets, or '', and to what."""
    plain = name.removeprefix("no_")
    opposite = plain.replace("disable_", "enable_") if kind == "vllm" else plain
    types = _FLAGS[kind].__annotations__
    for field, on in ((plain, plain == name), (opposite, plain != name)):
        if types.get(field) in (bool, bool | None):
            return field, on
    return "", False


def _value(text: str) -> int | float | str:
    if size := _SIZE.fullmatch(text):  # as vLLM reads them: 32k is 32,000 and 32K is 32,768
        base: int = 1024 if size[2].isupper() else 1000
        return round(float(size[1]) * int(base ** ("kmgt".index(size[2].lower()) + 1)))
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _variables(words: list[str]) -> list[str]:
    """The engines' own environment variables choose kernels and rules, as flags do."""
    found = (re.match(r"(?:--env=|-e)?((?:VLLM|SGLANG|SGL)_\w+)=", word) for word in words)
    names = (match[1] for match in found if match)
    return [name for name in names if not flag_lists.HARMLESS_VARIABLE.fullmatch(name)]


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def _error(cause: str) -> InputError:
    return InputError(cause, key="engine.command")

"""The command or the Python that gives an answer again, with no secret of a launch line."""

import re
import shlex
from collections.abc import Sequence
from pprint import pformat
from typing import Any

import yaml

from kvsim.answer import Call, call_of
from kvsim.reports.views import Answer, result_of
from kvsim.scenario.errors import InputError
from kvsim.scenario.launch import parse_command

_WITHHELD = "WITHHELD"
_OUTPUTS = ("--report", "--plot", "--requests")
_ASSIGNMENT = re.compile(r"\s*([\w.]+)\s*=(.*)", re.DOTALL)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_IMAGES = {"vllm": "vllm/vllm-openai", "sglang": "lmsysorg/sglang"}


def shell_command(arguments: Sequence[str]) -> str:
    """Where the outputs went is left out, so that it does not change the page."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--") else [argument]
    kept = [
        _launch_line(word) if before == "--command" else _text(word)
        for before, word in zip(["", *words], words, strict=False)
        if before not in _OUTPUTS and word not in (*_OUTPUTS, "--json")
    ]
    return shlex.join(["kvsim", *kept, "--report", "report.html"])


def python_program(answer: Answer, by: Sequence[str] = ()) -> str | None:
    call = call_of(answer)
    if call is None:  # one of a study's runs
        from msgspec import to_builtins

        if (result := result_of(answer)) is None:
            return None
        call = Call("run", [to_builtins(result.scenario)], {})
    named = [("", each) for each in call.arguments]
    named += [(f"{name}=", each) for name, each in _data(call.options).items()]
    lines = [name + pformat(_data(each), width=90, sort_dicts=False) for name, each in named]
    listed = "".join(f"\n{line}," for line in lines).replace("\n", "\n    ")
    splits = f", by={list(by)!r}" if by else ""
    return (
        f"import kvsim\nanswer = kvsim.{call.function}({listed}\n)\n"
        f"kvsim.save_report(answer, 'report.html'{splits})"
    )


def _is_command(key: object) -> bool:
    return str(key).split(".")[-1] == "command"


def _data(value: Any, key: object = "") -> Any:
    if isinstance(value, dict):
        return {name: _data(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        if _is_command(key) and not any(" serve " in str(each) for each in value):
            return _launch_line(shlex.join(map(str, value)))
        return [_data(item, key) for item in value]
    if isinstance(value, str):
        return _launch_line(value) if _is_command(key) else _text(value)
    return value


def _text(word: str) -> str:
    """An override's value is YAML, which may hold a launch line at any depth."""
    if "command" in word and (assignment := _ASSIGNMENT.fullmatch(word)):
        key, text = assignment.groups()
        try:
            node = yaml.compose(text, yaml.SafeLoader)
            text = yaml.serialize(_node(node, key), width=2**30) if node else ""
        except yaml.YAMLError:
            text = _WITHHELD
        word = f"{key}=" + text.removesuffix("...\n").strip()
    return _CREDENTIALS.sub("", word)


def _node(node: yaml.Node, key: str) -> yaml.Node:
    if _is_command(key) and not node.tag.endswith(":null"):
        line = node.value
        if not isinstance(line, str):
            line = shlex.join(str(getattr(word, "value", "")) for word in line)
        return yaml.ScalarNode("tag:yaml.org,2002:str", _launch_line(line))
    if isinstance(node, yaml.MappingNode):
        node.value = [(name, _node(item, name.value)) for name, item in node.value]
    elif isinstance(node, yaml.SequenceNode):
        node.value = [_node(item, "") for item in node.value]
    return node


def _launch_line(line: str) -> str:
    """Written anew from what kvsim read in it: no list of secret flags could be complete."""
    try:
        launch = parse_command(line)
    except InputError:
        return _WITHHELD
    words = [f"{name}=" for name in launch.unmodelled if not name.startswith("-")]
    words += [f"{_IMAGES[launch.kind]}:v{launch.version}"] if launch.version else []
    words += [launch.kind, "serve"]
    if launch.model:
        words += [*["--model-path"] * (launch.kind == "sglang"), launch.model]
    for name, value in launch.flags.items():
        flag = "--" + "no-" * (value is False) + name.replace("_", "-")
        words += [flag] if isinstance(value, bool) else [flag, str(value)]
    words += [name for name in launch.unmodelled if name.startswith("-") and name not in words]
    return shlex.join(words)

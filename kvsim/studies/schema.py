"""A JSON Schema of scenarios, for editors: the types, widened to all that the loader takes."""

from typing import Any

import msgspec

from kvsim.scenario.document import TEXT_KEYS
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.routers import ROUTERS

Schema = dict[str, Any]

TITLE = "kvsim scenario"

_NUMERAL = {"type": "string", "pattern": r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"}
_ANY_CASE = {("Workload", "arrivals"), ("ClientSettings", "loop"), ("Rollout", "strategy")}
_COMMAND = {"type": ["string", "array"], "description": "A launch line: kind, model and flags."}


def schema() -> Schema:
    """In draft 7, which editors know best. Rules between keys are left to the loader."""
    _, sections = msgspec.json.schema_components([Scenario], ref_template="#/definitions/{name}")
    for name in ("Vllm", "Sglang"):
        sections[name]["properties"]["command"] = _COMMAND
        sections[name]["required"] = []
    sections["Sglang"]["anyOf"] = [_given("kind"), _given("command")]
    sections["Fleet"]["properties"]["router"] = {
        "anyOf": [{"enum": [*ROUTERS]}, {"type": "string"}],  # a plugin's has any name
        "default": "round-robin",
    }
    sections["Scenario"]["required"] = []  # --set may give the rest, and traffic needs no engine
    for name, section in sections.items():
        _widen_section(name, section)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": TITLE,
        "allOf": [{"$ref": "#/definitions/Scenario"}],
        "definitions": sections,
    }


def _widen_section(name: str, section: Schema) -> None:
    properties = section["properties"]
    for key, value in properties.items():
        options = [*_options(value), {"type": "null"}]
        if key in TEXT_KEYS:
            options.append({"type": ["number", "boolean"]})
        if (name, key) in _ANY_CASE or (key == "kind" and name in ("Vllm", "Sglang")):
            options.append({"type": "string", "pattern": _loosely(*value["enum"])})
        about = {word: value[word] for word in ("default", "description") if word in value}
        properties[key] = {"anyOf": options, **about}
    section["patternProperties"] = {
        _loosely(key, dashes="-*"): {"$ref": f"#/definitions/{name}/properties/{key}"}
        for key in properties
    }
    if required := section.pop("required", None):
        section["allOf"] = [_given(key) for key in required]


def _options(value: Schema) -> list[Schema]:
    if "anyOf" in value:
        return [option for each in value["anyOf"] for option in _options(each)]
    value = {word: each for word, each in value.items() if word not in ("default", "description")}
    for word in ("items", "additionalProperties"):
        if isinstance(inner := value.get(word), dict) and inner:
            value[word] = {"anyOf": [*_options(inner), {"type": "null"}]}
    if value.get("type") in ("integer", "number"):
        return [value, _NUMERAL]
    if value.get("type") == "boolean":
        spelled = {"type": "string", "pattern": _loosely("true", "false", "0", "1")}
        return [value, spelled, {"type": "integer", "minimum": 0, "maximum": 1}]
    return [] if value.get("type") == "null" else [value]


def _given(key: str) -> Schema:
    in_other_spelling = {"not": {"propertyNames": {"not": {"pattern": _loosely(key, dashes="-*")}}}}
    return {"anyOf": [{"required": [key]}, in_other_spelling]}


def _loosely(*words: str, dashes: str = "") -> str:
    """A pattern for any letter case, with `-` and `_` alike. Patterns here have no flags."""

    def either(letter: str) -> str:
        return "[-_]" if letter in "-_" else f"[{letter}{letter.upper()}]"

    return f"^{dashes}({'|'.join(''.join(map(either, word)) for word in words)})$"

"""YAML that remembers where each key was written, so that errors can point there."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from kvsim.scenario.errors import InputError, Key, nearest

T = TypeVar("T")

MAX_CHARACTERS = 256 * 1024
MAX_VALUES = 100_000  # after aliases are expanded
MAX_DEPTH = 16
# 0.10 must not become 0.1.
TEXT_KEYS = ("version", "model", "gpu", "trace", "profile", "tenant", "task", "name", "owner")


class Document:
    """Plain data, and the origin of each of its keys."""

    def __init__(self, name: str = "") -> None:
        self.data: dict[str, Any] = {}
        self.origins: dict[Key, str] = {(): name}
        self._values = 0

    @classmethod
    def read(cls, path: Path) -> "Document":
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except OSError as error:
            raise InputError(error.strerror or "cannot be read", path) from None
        except UnicodeError:
            raise InputError("is not UTF-8 text", path) from None
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"is over {MAX_CHARACTERS:,} characters; is it the right file?", path)
        document = cls(str(path))
        document.data = document._parse(text, (), f"{path}".replace("%", "%%") + ":%(line)d")
        if not isinstance(document.data, dict):
            raise InputError("expected YAML keys and values", f"{path}:1")
        return document

    def set(self, dotted: str, value: Any) -> None:
        """Replace one value. A number in the key selects an item of a list."""
        key = _split(dotted)
        origin = f"--set {dotted}"
        holder: Any = self.data
        for depth, part in enumerate(key, 1):
            if isinstance(holder, list):
                if not isinstance(part, int) or part >= len(holder):
                    raise InputError(f"the list has no item {part}; the first is 0", origin)
            elif not isinstance(holder, dict) or isinstance(part, int):
                raise InputError(f"there is no '{part}' to set there", origin)
            elif holder.get(part) is None:
                holder[part] = {}
                self.origins[key[:depth]] = origin
            if depth < len(key):
                holder = holder[part]
        self.origins = {at: place for at, place in self.origins.items() if at[: len(key)] != key}
        self.origins[key] = origin
        holder[key[-1]] = value

    def assign(self, assignment: str) -> None:
        """Apply `dotted.key=value`, where the value is YAML."""
        dotted, equals, text = assignment.partition("=")
        dotted = dotted.strip()
        if not equals or not dotted:
            raise InputError("expected dotted.key=value", f"--set {assignment}")
        self.set(dotted, self._parse(text, _split(dotted), f"--set {dotted}".replace("%", "%%")))

    def convert(self, kind: type[T]) -> T:
        try:
            return msgspec.convert(self.data, kind, strict=False)
        except msgspec.ValidationError as error:
            cause, _, at = str(error).partition(" - at `$")
            key = _split(".".join(re.findall(r"\w+", at)))
            if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause):
                cause = f"unknown key; {nearest(unknown[1], self._choices(kind, key))}"
                key += (unknown[1],)
            elif wrong := re.fullmatch(r"Invalid (?:enum )?value '(.*)'", cause):
                cause = f"unknown value '{wrong[1]}'; {nearest(wrong[1], self._choices(kind, key))}"
            cause = cause.replace("Object missing required field", "missing key").replace("`", "'")
            raise self.locate(InputError(cause, key=".".join(map(str, key)))) from None

    def locate(self, error: InputError) -> InputError:
        """Give an error that names only a key the place where that key, or its parent, stands."""
        if error.where:
            return error
        key = _split(error.key)
        while key not in self.origins:
            key = key[:-1]
        return InputError(error.cause, self.origins[key], error.key)

    def _parse(self, text: str, key: Key, place: str) -> Any:
        try:
            loader = yaml.SafeLoader(text)
            node = loader.get_single_node()
            return None if node is None else self._build(loader, node, key, place)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"not valid YAML: {error.problem}", place % {"line": line}) from None
        except (yaml.YAMLError, ValueError, RecursionError):
            raise InputError("not valid YAML", place % {"line": 1}) from None

    def _build(self, loader: yaml.SafeLoader, node: yaml.Node, key: Key, place: str) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or len(key) > MAX_DEPTH:
            cause = f"holds over {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise InputError(cause, place % {"line": node.start_mark.line + 1})
        if isinstance(node, yaml.SequenceNode):
            items = []
            for index, item in enumerate(node.value):
                self.origins[(*key, index)] = place % {"line": item.start_mark.line + 1}
                items.append(self._build(loader, item, (*key, index), place))
            return items
        if isinstance(node, yaml.MappingNode):
            mapping: dict[str, Any] = {}
            for name_node, item in node.value:
                name = _spelling(name_node.value) if isinstance(name_node.value, str) else "?"
                where = self.origins[(*key, name)] = place % {"line": name_node.start_mark.line + 1}
                if name in mapping:
                    raise InputError(f"'{name}' is given twice", where)
                mapping[name] = self._build(loader, item, (*key, name), place)
            return mapping
        if key and key[-1] in TEXT_KEYS and not node.tag.endswith(":null"):
            return node.value
        return loader.construct_object(node)

    def _choices(self, kind: type, key: Key) -> list[str]:
        """The keys, or the fixed values, that the schema allows at `key`."""
        from msgspec import inspect

        def options(type_: inspect.Type) -> tuple[inspect.Type, ...]:
            return type_.types if isinstance(type_, inspect.UnionType) else (type_,)

        types = options(inspect.type_info(kind))
        value: Any = self.data
        for part in key:
            if isinstance(types[0], inspect.VarTupleType):
                types = options(types[0].item_type)
            else:
                structs = [each for each in types if isinstance(each, inspect.StructType)]
                if part == structs[0].tag_field:
                    return [str(each.tag) for each in structs]
                struct = next(each for each in structs if each.tag in (None, value.get("kind")))
                types = options(next(each.type for each in struct.fields if each.name == part))
            value = value[part]
        for each in types:
            if isinstance(each, inspect.LiteralType):
                return [str(allowed) for allowed in each.values]
            if isinstance(each, inspect.StructType) and each.tag in (None, value.get("kind")):
                tag = [each.tag_field] if each.tag_field else []
                return [field.name for field in each.fields] + tag
        return []


def _spelling(name: str) -> str:
    """Keys may be typed as an engine's command line has them: `--Max-Num-Seqs`."""
    return name.strip().lower().lstrip("-").replace("-", "_")


def _split(dotted: str) -> Key:
    parts = dotted.split(".") if dotted else []
    return tuple(int(part) if part.isdecimal() else _spelling(part) for part in parts)


def spelled(dotted: str) -> str:
    return ".".join(map(str, _split(dotted)))


def parse_value(dotted: str, text: str, origin: str) -> Any:
    """What a YAML text means as the value of that key."""
    return Document()._parse(text, _split(dotted), origin.replace("%", "%%"))

"""The objects of manifest files. They hold secrets, so an error gives a place and never a value."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from kvsim.scenario.errors import InputError

MAX_CHARACTERS = 4 * 2**20
MAX_ITEMS = 5000  # of one list, and objects in all

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,252}")
_TEMPLATE = re.compile(r"\{\{-?\s*(\.Values|\.Release|if |include |range )")
_UNRENDERED = "is a template; render it first, with `helm template` or `kubectl kustomize`"


class Field:
    """A value at a path in an object. A missing one is false, and so is all that is below it."""

    def __init__(self, node: yaml.Node | None, file: Path, path: tuple[str, ...] = ()) -> None:
        self._node = None if node is None or node.tag.endswith(":null") else node
        self.file = file
        self.path = path

    def __bool__(self) -> bool:
        return self._node is not None

    def __getitem__(self, key: str) -> "Field":
        return Field(self._entries().get(key), self.file, (*self.path, key))

    def __iter__(self) -> Iterator["Field"]:
        node = self._node
        if node is not None:
            if not isinstance(node, yaml.SequenceNode) or len(node.value) > MAX_ITEMS:
                raise self.error(f"expected a list of at most {MAX_ITEMS:,} items")
            for index, item in enumerate(node.value):
                yield Field(item, self.file, (*self.path, str(index)))

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._node, yaml.MappingNode)

    @property
    def text(self) -> str:
        if self._node is not None and not isinstance(self._node, yaml.ScalarNode):
            raise self.error("expected one value")
        return str(self._node.value) if self._node else ""

    @property
    def name(self) -> str:
        """Text that is safe in a message and in a command."""
        return self.text if _NAME.fullmatch(self.text) else "unnamed"

    def names(self) -> list[str]:
        return list(self._entries())

    def whole(self, default: int) -> int:
        if self and not re.fullmatch("[0-9]{1,9}", self.text):
            raise self.error("expected a whole number")
        return int(self.text) if self else default

    def pods(self, default: int | str) -> int | str:
        if self and not re.fullmatch("[0-9]{1,5}%?", self.text):
            raise self.error("expected a count or a percentage")
        return (self.text if "%" in self.text else int(self.text)) if self else default

    def as_root(self) -> "Field":
        return Field(self._node, self.file)

    def error(self, cause: str) -> InputError:
        line = f":{self._node.start_mark.line + 1}" if self._node else ""
        return InputError(cause, f"{self.file}{line}", ".".join(self.path))

    def _entries(self) -> dict[str, yaml.Node]:
        """With those that `<<` merges in. Aliases are followed, never expanded."""
        entries: dict[str, yaml.Node] = {}
        pending, seen = [self._node] if self._node else [], set()
        while pending:
            node = pending.pop()
            if not isinstance(node, yaml.MappingNode):
                raise self.error("expected keys and values")
            if node not in seen:
                seen.add(node)
                for key, value in reversed(node.value):  # of two equal keys the last counts
                    if key.tag.endswith(":merge"):
                        many = isinstance(value, yaml.SequenceNode)
                        pending += reversed(value.value) if many else [value]
                    elif isinstance(key, yaml.ScalarNode):
                        entries.setdefault(key.value, value)
        return entries


def read_objects(paths: Iterable[Path]) -> list[Field]:
    objects: list[Field] = []
    for path in paths:
        documents = [Field(node, path) for node in _documents(path)]
        found = [each for each in documents if each.is_mapping and each["kind"]]
        if not found:
            cause = "is neither a trace, a launch line nor a manifest: it has no `kind`"
            raise InputError(f"{cause}. For Helm values, give what `helm template` prints", path)
        for each in found:
            listed = each["kind"].text.endswith("List")
            objects += [item.as_root() for item in each["items"]] if listed else [each]
            if len(objects) > MAX_ITEMS:
                raise InputError(f"brings the objects to over {MAX_ITEMS:,}", path)
    return objects


def title(resource: Field) -> str:
    return f"{resource['kind'].name} {resource['metadata']['name'].name}"


def referred(reference: Field, referrer: Field, resource: Field) -> bool:
    spaces = {each["metadata"]["namespace"].text for each in (referrer, resource)} - {""}
    wanted = reference["kind"].text, reference["name"].text
    return len(spaces) < 2 and wanted == (resource["kind"].text, resource["metadata"]["name"].text)


def _documents(path: Path) -> list[yaml.Node]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from None
    except UnicodeError:
        raise InputError("is not UTF-8 text", path) from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"is over {MAX_CHARACTERS:,} characters; leave out the CRDs", path)
    try:
        return list(yaml.compose_all(text, yaml.SafeLoader))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # the parser's own words would quote the file
        cause = _UNRENDERED if _TEMPLATE.search(text) else "is not valid YAML"
        raise InputError(cause, f"{path}:{mark.line + 1}" if mark else path) from None

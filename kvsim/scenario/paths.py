"""The files that a scenario names."""

from collections.abc import Callable
from typing import Any

import msgspec

from kvsim.scenario.loading import plain
from kvsim.scenario.types import Scenario

NAME_KEYS = ("model", "tokenizer")  # paths if they exist, and otherwise names
_PATH_KEYS = {"workload": ("trace", "tokenizer"), "engine": ("profile", "model")}


def with_paths(scenario: Scenario, change: Callable[[str, str], str]) -> Scenario:
    """Replaces each value that may be a path by `change(its key, it)`."""
    data = plain(scenario)
    rollouts = [each.get("rollout") or {} for each in data.get("changes", ())]
    for holder in (data, *rollouts):
        for name, keys in _PATH_KEYS.items():
            section: dict[str, Any] = holder.get(name) or {}
            for key in keys:
                if isinstance(value := section.get(key), str):
                    section[key] = change(key, value)
                elif isinstance(value, list):
                    section[key] = [change(key, each) for each in value]
    return msgspec.convert(data, Scenario)

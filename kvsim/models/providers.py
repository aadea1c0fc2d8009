"""The rules that hold for one model at one provider, with the scenario's changes."""

import re
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import yaml

from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.provider import Provider, Rules


class Terms(msgspec.Struct, frozen=True, kw_only=True):
    """`Rules` with nothing left open."""

    provider: str
    model: str
    evidence: str
    caveat: str
    listed_as: str | None
    storage_hour: float | None
    matches: str
    min_tokens: int
    step_tokens: int
    max_breakpoints: int
    look_back: int
    automatic: str
    implicit: bool
    ttl_s: float
    long_ttl_s: float | None = None
    any_ttl: bool
    ttl_range_s: tuple[float, float] | None = None
    renews: bool
    upgrade_rewrites: bool
    readable: str
    key_isolates: bool
    rented: bool
    write: float
    long_write: float
    read: float


class _Preset(msgspec.Struct, forbid_unknown_fields=True):
    evidence: str
    rules: Rules
    serves: str | None = None
    listed_as: str | None = None
    like: str | None = None  # whose `models` follow its own
    caveat: str = ""
    models: dict[str, Rules] = {}
    storage_hour: dict[str, float] = {}


class _Data(msgspec.Struct):
    as_of: date
    providers: dict[str, _Preset]


@cache
def _data() -> _Data:
    text = Path(__file__).with_suffix(".yaml").read_text()
    return msgspec.convert(yaml.safe_load(text), _Data)


def rules_date() -> date:
    return _data().as_of


def spelled(model: str) -> str:
    """Without a gateway's prefix, and with OpenRouter's claude-4.6-sonnet as Anthropic has it."""
    name = re.sub(r"[._ ]", "-", model.lower().rpartition("/")[2])
    return re.sub(r"claude-([4-9](?:-\d)?)-([a-z]+)", r"claude-\2-\1", name)


def has_known_provider(model: str) -> bool:
    return _served_by(spelled(model)) is not None


def terms_of(provider: Provider, logged_model: str = "") -> Terms:
    model = provider.model or logged_model
    spelling = spelled(model)
    presets = _data().providers
    name = (provider.name or _maker(model, spelling)).lower().replace("_", "-")
    if name not in presets:
        cause = f"unknown provider '{name}'; {nearest(name, presets)}"
        raise InputError(cause, key="provider.name")
    if name == "openai" and model and _served_by(spelling) == "openai-earlier":
        name = "openai-earlier"
    preset = presets[name]
    layers = [presets["generic"].rules, preset.rules]
    for owner in filter(None, (preset.like, name)):
        models = presets[owner].models
        layers += [rules for pattern, rules in models.items() if re.search(pattern, spelling)][:1]
    fields: dict[str, Any] = {}
    for layer in [*layers, provider.rules]:
        fields |= msgspec.to_builtins(layer)
    if provider.ttl_s is not None and fields["any_ttl"] and not fields.get("long_ttl_s"):
        fields["ttl_s"] = provider.ttl_s
    storage = [price for each, price in preset.storage_hour.items() if re.search(each, spelling)]
    terms = Terms(
        provider=name,
        model=model,
        evidence=preset.evidence,
        caveat=preset.caveat,
        listed_as=preset.listed_as,
        storage_hour=storage[0] if storage else None,
        **fields,
    )
    _check(terms, provider)
    return terms


def is_long(terms: Terms, ttl_s: float, key: str) -> bool:
    """Which of the provider's lifetimes a stated one is."""
    offered = [each for each in (terms.ttl_s, terms.long_ttl_s) if each is not None]
    if ttl_s not in offered:
        cause = f"{terms.provider} offers {' or '.join(f'{each:g}' for each in offered)} s"
        raise InputError(f"{cause}; to try another, set provider.rules.ttl_s", key=key)
    return ttl_s != terms.ttl_s


def _served_by(spelling: str) -> str | None:
    """The last that fits, so that a reseller's spelling goes before the maker's."""
    presets = reversed(_data().providers.items())
    found = [name for name, each in presets if each.serves and re.search(each.serves, spelling)]
    return "openai" if "openai" in found else next(iter(found), None)


def _maker(model: str, spelling: str) -> str:
    if name := _served_by(spelling):
        return name
    cause = f"the provider of '{model}' is not known" if model else "the traffic names no model"
    raise InputError(f"{cause}; set provider.model, or provider.name with prices", key="provider")


def _check(terms: Terms, provider: Provider) -> None:
    if terms.long_ttl_s is not None and terms.long_ttl_s <= terms.ttl_s:
        raise InputError("must be below long_ttl_s", key="provider.rules.ttl_s")
    if terms.ttl_range_s and not terms.ttl_range_s[0] <= terms.ttl_s <= terms.ttl_range_s[1]:
        raise InputError(f"must hold ttl_s, {terms.ttl_s:g}", key="provider.rules.ttl_range_s")
    if terms.matches != "breakpoints" and (terms.write != 1 or terms.rented):
        cause = "a cache that matches with no breakpoints charges nothing for writes or storage"
        raise InputError(cause, key="provider.rules")
    if terms.matches != "prefix" and provider.rules.step_tokens is not None:
        raise InputError("needs 'matches: prefix'", key="provider.rules.step_tokens")
    if provider.prices.storage_hour is not None and not terms.rented:
        raise InputError("needs provider.rules.rented", key="provider.prices.storage_hour")
    if provider.ttl_s is not None:
        is_long(terms, provider.ttl_s, "provider.ttl_s")

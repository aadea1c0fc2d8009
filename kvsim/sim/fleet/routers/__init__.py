"""Routers, by the name that `fleet.router` gives them. docs/routers.md describes each."""

from collections.abc import Callable
from random import Random
from typing import Any, TypeVar

from kvsim.models.deployment import Deployment
from kvsim.scenario import router_options as options
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.fields import Section
from kvsim.scenario.fleet import Fleet
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers import affinity, llmd, production_stack, seats, simple
from kvsim.sim.fleet.routers.base import Router
from kvsim.sim.fleet.routers.cache_aware import CacheAware
from kvsim.sim.fleet.routers.custom import Custom
from kvsim.sim.fleet.routers.dynamo import Dynamo
from kvsim.sim.fleet.routers.service import Service
from kvsim.sim.fleet.routers.sglang import SglangRouter

ROUTERS: dict[str, tuple[type[Router], type[Section] | None]] = {
    "round-robin": (simple.RoundRobin, None),
    "random": (simple.AtRandom, None),
    "least-loaded": (simple.LeastLoaded, None),
    "power-of-two": (simple.PowerOfTwo, options.PowerOfTwoOptions),
    "service": (Service, options.ServiceOptions),
    "session-affinity": (affinity.SessionAffinity, None),
    "session-modulo": (seats.SessionModulo, None),
    "bounded-load": (affinity.BoundedLoad, options.BoundedLoadOptions),
    "cache-aware": (CacheAware, None),
    "sglang": (SglangRouter, options.SglangOptions),
    "llm-d-approximate": (llmd.Approximate, options.LlmdApproximateOptions),
    "llm-d-precise": (llmd.Precise, options.LlmdPreciseOptions),
    "llm-d-load": (llmd.LoadOnly, options.LlmdLoadOptions),
    "llm-d-affinity": (llmd.Affinity, options.LlmdAffinityOptions),
    "dynamo": (Dynamo, options.DynamoOptions),
    "production-stack-session": (affinity.SessionAffinity, None),
    "production-stack-prefixaware": (production_stack.PrefixAware, options.PrefixAwareOptions),
    "production-stack-loadaware": (production_stack.LoadAware, options.LoadAwareOptions),
    "recorded": (seats.Recorded, None),
}

_REGISTERED: dict[str, Callable[..., Any]] = {}

Policy = TypeVar("Policy", bound=type)


def register_router(name: str) -> Callable[[Policy], Policy]:
    """Decorate a class that has `choose(request, replicas)`, so that `fleet.router` can name it.

    Each run makes its own instance, with `fleet.router_options` as keyword arguments.
    """
    if not isinstance(name, str) or not name:
        raise InputError('a router needs a name: write @kvsim.register_router("my-router")')
    name = name.lower().replace("_", "-")  # as a scenario's names are read
    if name in ROUTERS:
        raise InputError(f"'{name}' is a built-in router; choose another name")

    def register(policy: Policy) -> Policy:
        if not callable(getattr(policy, "choose", None)):
            raise InputError(f"router '{name}' must be a class with choose(request, replicas)")
        _REGISTERED[name] = policy
        return policy

    return register


def registered_router(name: str) -> Callable[..., Any] | None:
    return _REGISTERED.get(name)


def make_router(fleet: Fleet, deployment: Deployment, agenda: Agenda, random: Random) -> Router:
    """A router that knows nothing yet. Bad names and options raise InputError."""
    name, given = fleet.router, fleet.router_options
    if name in _REGISTERED:
        return Custom(random, agenda, _REGISTERED[name], given)
    if name not in ROUTERS:
        known = [*ROUTERS, *_REGISTERED]
        family = [each for each in known if each.startswith(f"{name}-")]
        hint = f"expected one of: {', '.join(family)}" if family else nearest(name, known)
        cause = f"unknown router '{name}'; {hint} (for one of your own, give --plugin FILE)"
        raise InputError(cause, key="fleet.router")
    kind, option_type = ROUTERS[name]
    parsed = options.parse_options(given, option_type or Section)
    make: Callable[..., Router] = kind
    if issubclass(kind, seats.BySeat):
        return make(random, agenda, fleet.replicas)
    return make(random, agenda, parsed) if option_type else make(random, agenda)

"""Routers, by the name that `fleet.router` gives them."""

from random import Random

from kvsim.models.deployment import Deployment
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.fleet import Fleet
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.fleet.routers.affinity import SessionAffinity
from kvsim.sim.fleet.routers.base import Router
from kvsim.sim.fleet.routers.cache_aware import CacheAware
from kvsim.sim.fleet.routers.simple import LeastLoaded, Recorded, RoundRobin

ROUTERS: dict[str, type[Router]] = {
    "round-robin": RoundRobin,
    "least-loaded": LeastLoaded,
    "session-affinity": SessionAffinity,
    "cache-aware": CacheAware,
    "recorded": Recorded,
}


def make_router(fleet: Fleet, deployment: Deployment, agenda: Agenda, random: Random) -> Router:
    """A router that knows nothing yet. Bad names and options raise InputError."""
    if fleet.router not in ROUTERS:
        cause = f"unknown router '{fleet.router}'; {nearest(fleet.router, ROUTERS)}"
        raise InputError(cause, key="fleet.router")
    return ROUTERS[fleet.router](random, agenda)

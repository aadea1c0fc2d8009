"""Routers, by the name that `fleet.router` gives them."""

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

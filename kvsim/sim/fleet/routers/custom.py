"""Routers that users write. They subclass nothing, and see only what a real router could."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from random import Random
from traceback import extract_tb
from typing import Any

from kvsim.scenario.errors import InputError
from kvsim.scenario.router_options import KEY, named_options
from kvsim.scenario.units import PS_PER_S
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Gauges
from kvsim.sim.fleet.routers.base import Query
from kvsim.sim.fleet.routers.events import Feed
from kvsim.sim.fleet.routers.index import PrefixIndex
from kvsim.sim.fleet.routers.tracking import Endpoint, Tracking


class RequestView:
    def __init__(self, query: Query, now_ps: int, random: Random) -> None:
        self.time_s: float = now_ps / PS_PER_S
        self.prompt_tokens = query.prompt_tokens
        self.session = query.session
        self.random = random


class ReplicaView:
    """A ready replica, as it stands for the request at hand."""

    def __init__(self, endpoint: Endpoint, router: "Custom") -> None:
        self._endpoint = endpoint
        self._router = router

    @property
    def number(self) -> int:
        return self._endpoint.replica.number

    @property
    def in_flight(self) -> int:
        return self._endpoint.in_flight

    @property
    def sent_tokens(self) -> int:
        return self._router.history.matched(self._endpoint)

    @property
    def cached_tokens(self) -> int:
        return self._router.index.matched(self._endpoint)

    @property
    def running(self) -> int:
        return self._gauges().running

    @property
    def waiting(self) -> int:
        return self._gauges().waiting

    @property
    def kv_usage(self) -> float:
        return self._gauges().held_tokens / self._endpoint.replica.caches[0].capacity_tokens

    def _gauges(self) -> Gauges:
        replica = self._endpoint.replica
        replica.advance(self._router.now_ps)
        return replica.gauges()


class Custom(Tracking):
    def __init__(
        self, random: Random, agenda: Agenda, policy: Callable[..., Any], options: Mapping[str, Any]
    ) -> None:
        super().__init__(random, agenda)
        self.history = PrefixIndex()
        self.index = PrefixIndex()
        self.now_ps = 0
        self._feed = Feed(self.index, agenda, recovers=False)
        self._views: list[ReplicaView] = []  # of each endpoint
        self._offered: tuple[ReplicaView, ...] = ()
        arguments = _arguments(policy, options)
        try:
            self._choose = policy(**arguments).choose
        except Exception as error:
            raise users_error(error, "the router could not be made") from error

    def meet(self, endpoint: Endpoint) -> None:
        self.history.add(endpoint, 1)
        self.index.add(endpoint, endpoint.replica.caches[0].block_size)
        self._views.append(ReplicaView(endpoint, self))

    def join(self, endpoint: Endpoint, now_ps: int) -> None:
        self._feed.subscribe(endpoint, now_ps)

    def leave(self, endpoint: Endpoint) -> None:
        self.history.forget(endpoint)
        self.index.forget(endpoint)
        self._feed.unsubscribe(endpoint)

    def start_rankings(self, count: int) -> None:
        super().start_rankings(count)
        self._offered = tuple([self._views[endpoint.order] for endpoint in self.ready])

    def pick(self, query: Query, now_ps: int) -> Endpoint:
        self.now_ps = now_ps
        self._feed.catch_up(now_ps)
        self.history.look_up(query.key, query.prompt_tokens)
        self.index.look_up(query.key, query.prompt_tokens)
        try:
            choice: object = self._choose(RequestView(query, now_ps, self.random), self._offered)
        except Exception as error:
            raise users_error(error, f"the router failed at {now_ps / PS_PER_S:g} s") from error
        if not isinstance(choice, ReplicaView):
            returned = "None" if choice is None else f"a value of type {type(choice).__name__}"
        elif choice._router is not self or choice._endpoint.place < 0:
            returned = f"replica {choice.number}, which is not ready,"
        else:
            return choice._endpoint
        cause = f"choose() returned {returned} at {now_ps / PS_PER_S:g} s"
        raise InputError(f"{cause}; return one of the replicas it is given", key="fleet.router")

    def record(self, query: Query, endpoint: Endpoint, now_ps: int) -> int:
        self.history.of(endpoint).extend(query.key, query.prompt_tokens)
        return 0


def users_error(error: Exception, what: str) -> InputError:
    """Names the last line of the user's code that an exception came through."""
    frames = extract_tb(error.__traceback__)
    files = [frame.filename for frame in frames]
    theirs = [name for name in files if name != files[0] and not name.startswith("<frozen")]
    lines = [frame.lineno for frame in frames if theirs and frame.filename == theirs[0]]
    where = f"{theirs[0]}:{lines[-1]}" if lines else ""
    return InputError(f"{what}: {type(error).__name__}: {error}", where)


def _arguments(policy: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    parameters = list(signature(policy).parameters.values())
    if any(each.kind == Parameter.VAR_KEYWORD for each in parameters):
        return dict(options)
    named = [each for each in parameters if each.kind != Parameter.VAR_POSITIONAL]
    arguments = named_options(options, [each.name for each in named])
    for each in named:
        if each.default is Parameter.empty and each.name not in arguments:
            raise InputError(f"missing option '{each.name}'", key=KEY)
    return arguments

"""Where a request has its breakpoints, and how far back each of them looks."""

from __future__ import annotations

from typing import Final

from kvsim.models.providers import Terms, is_long
from kvsim.scenario.errors import InputError, nearest
from kvsim.scenario.provider import Breakpoint, Provider
from kvsim.traces.segments import Mark
from kvsim.traces.trace import Request, Trace

_KEY: Final = "provider.breakpoints"
_ANSWERS: Final = ("answer", "assistant", "summary")


class Point:
    def __init__(self, at: int, long: bool, looks_back: bool) -> None:
        self.at = at
        self.long = long
        self.looks_back = looks_back


class Place:
    """The end of the last of some segments, or a fixed position, or else the prompt's end."""

    def __init__(self, segments: set[int], tokens: int) -> None:
        self._segments = segments
        self._tokens = tokens
        self._ends: dict[Mark, int] = {}

    def within(self, request: Request, end: int) -> int:
        """0 if the prompt has no such place."""
        if not self._segments:
            return min(self._tokens, end) if self._tokens else end
        mark = request.last_mark
        passed: list[Mark] = []
        found = 0
        while mark is not None:
            found = mark.end if mark.segment in self._segments else self._ends.get(mark, -1)
            if found >= 0:
                break
            passed.append(mark)
            mark = mark.previous
        found = max(0, found)
        for each in passed:
            self._ends[each] = found
        return found


class Plan:
    def __init__(self, provider: Provider, terms: Terms, trace: Trace) -> None:
        self._trace = trace
        self._implicit: bool = terms.implicit
        self._look_back: int = terms.look_back
        self._long_s: float = float(terms.long_ttl_s or 0.0)
        self._stated_ttl: bool = provider.ttl_s is not None
        self._long = provider.ttl_s is not None and is_long(terms, float(provider.ttl_s), _KEY)
        self._templates = self._named(("template",))
        self._tool_results = self._named(("tool",))
        self._answers = self._named(_ANSWERS)
        self._places: list[tuple[Place, bool, bool]] = []
        given = provider.breakpoints
        marked = any(len(request.breakpoints) > 0 for request in trace.requests)
        if given is None:
            given = "recorded" if marked else "auto"
        self.recorded = given == "recorded"
        if self.recorded and not marked and (not trace.segments or trace.segments[0].scope):
            raise InputError("the traffic has no request bodies to take them from", key=_KEY)
        stated = () if given in ("recorded", "none") else given
        points = [
            each if isinstance(each, Breakpoint) else Breakpoint(each)
            for each in (stated if isinstance(stated, tuple) else (stated,))
        ]
        if len(points) > terms.max_breakpoints:
            raise InputError(f"{terms.provider} takes {terms.max_breakpoints} at most", key=_KEY)
        for point in points:
            long = self._long if point.ttl_s is None else is_long(terms, float(point.ttl_s), _KEY)
            automatic = point.at == "auto"
            place = self._place(terms.automatic if automatic else point.at)
            self._places.append((place, long, automatic or not terms.implicit))
        self.description = ", ".join([str(point.at) for point in points]) or str(given or "none")

    def points(self, request: Request) -> list[Point]:
        """In the order of the prompt."""
        end = request.input_tokens
        last = request.last_mark
        if last is not None and last.segment in self._templates and last.previous is not None:
            end = last.previous.end  # what opens the answer follows the last block
        points: list[Point] = []
        for place, long, looks_back in self._places:
            _insert(points, Point(place.within(request, end), long, looks_back))
        if self.recorded:
            for at, ttl_s in request.breakpoints:
                long = self._long if self._stated_ttl else 0.0 < self._long_s <= float(ttl_s)
                _insert(points, Point(at, long, not self._implicit))
            if self._implicit and not request.marks_only:
                _insert(points, Point(end, self._long, True))
        return points

    def reaches(self, request: Request, point: Point, at: int) -> bool:
        """Whether a breakpoint finds an entry that ends at an earlier token."""
        if not point.looks_back or self._look_back == 1:
            return False
        positions = 1
        following = -1
        mark = request.last_mark
        while mark is not None and mark.end > at:
            if mark.end < point.at:
                in_a_run = mark.segment == following and mark.segment in self._tool_results
                if not in_a_run and not (self._implicit and mark.segment in self._answers):
                    positions += 1
                if positions >= self._look_back:
                    return self._implicit and self._opens_messages(request, at)
            following = mark.segment
            mark = mark.previous
        return True

    def _opens_messages(self, request: Request, at: int) -> bool:
        mark = request.last_mark
        while mark is not None and self._trace.segments[mark.segment].part == "messages":
            mark = mark.previous
        return mark is not None and mark.end == at

    def _named(self, names: tuple[str, ...]) -> set[int]:
        return {number for number, each in enumerate(self._trace.segments) if each.name in names}

    def _place(self, at: str | int) -> Place:
        if isinstance(at, int):
            return Place(set(), at)
        segments = self._trace.segments
        found = self._named((at,)) or {n for n, each in enumerate(segments) if each.part == at}
        if not found and at == "history":
            found = self._answers
        if found or at == "end":
            return Place(found, 0)
        known = nearest(at, dict.fromkeys([*[each.name for each in segments], "end", "auto"]))
        hint = known if segments else "it shows no segments, so give a number of tokens"
        raise InputError(f"the traffic has no segment '{at}'; {hint}", key=_KEY)


def _insert(points: list[Point], point: Point) -> None:
    if point.at == 0:
        return
    place = len(points)
    while place and points[place - 1].at > point.at:
        place -= 1
    if place and points[place - 1].at == point.at:
        same = points[place - 1]
        same.long = same.long or point.long
        same.looks_back = same.looks_back or point.looks_back
    else:
        points.insert(place, point)

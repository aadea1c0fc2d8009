"""Which call follows which."""

from typing import Final

from kvsim.traces.bodies.calls import Call, History, unseen_answer

MAX_CANDIDATES: Final = 64
"""How many unanswered calls with the same messages are tried for a follow-up."""


def complete_histories(calls: list[Call]) -> None:
    """Put the earlier turns before each body that holds only its new ones."""
    by_id = {call.id: call for call in calls if call.id}
    latest: dict[str, Call] = {}
    waiting: dict[Call | None, list[Call]] = {}
    for call in calls:
        if call.previous_id:
            call.follows = by_id.get(call.previous_id)
            if call.follows is None:
                call.flaw = "its previous_response_id is not in the log"
        elif call.conversation:
            call.follows, latest[call.conversation] = latest.get(call.conversation), call
        builds_on = call.follows if call.previous_id or call.conversation else None
        waiting.setdefault(builds_on, []).append(call)

    ready = waiting.pop(None, [])
    while ready:
        earlier = ready.pop()
        for call in waiting.pop(earlier, []):
            ready.append(call)
            if earlier.history is None or call.history is None:
                call.flaw = call.flaw or "the call before it has no body"
                continue
            call.has_hidden_parts |= earlier.answer is None
            earlier.answer = earlier.answer or unseen_answer(earlier)
            history = earlier.history.extended([earlier.answer])
            own, inherited = call.own_head, earlier.head[earlier.own_head :]
            added = len(inherited) + len(history.messages()) if call.breakpoints else 0
            call.history = history.extended(call.messages()[own:])
            call.head = call.head[:own] + inherited
            call.flaw = call.flaw or earlier.flaw
            call.has_hidden_parts |= earlier.has_hidden_parts
            call.breakpoints = [
                point._replace(message=point.message + added * (point.message >= own))
                for point in call.breakpoints
            ]
    for circle in waiting.values():
        for call in circle:
            call.follows, call.flaw = None, "its previous_response_id leads back to itself"


def link_turns(calls: list[Call]) -> int:
    """Link each call to the one that it extends. Returns how many answers that brought to light."""
    unanswered: dict[History, list[Call]] = {}
    latest: dict[str, Call] = {}
    found = 0
    for call in calls:
        link = call.history
        while call.follows is None and link is not None and link.before is not None:
            if link.message.role == "assistant" and link.before in unanswered:
                call.follows = _take(unanswered[link.before], call, link)
                if call.follows is not None and call.follows.answer is None:
                    call.follows.answer = link.message
                    found += 1
                break
            link = link.before
        if call.session:
            call.follows, latest[call.session] = call.follows or latest.get(call.session), call
        if call.history is not None:
            unanswered.setdefault(call.history, []).append(call)
    return found


def _take(candidates: list[Call], call: Call, link: History) -> Call | None:
    fitting = [
        earlier
        for earlier in candidates[: -MAX_CANDIDATES - 1 : -1]
        if (earlier.session, earlier.user, earlier.salt) == (call.session, call.user, call.salt)
        if earlier.head == call.head or earlier.answer == link.message
    ]
    if not fitting:
        return None
    earlier = next((each for each in fitting if each.answer == link.message), fitting[0])
    del candidates[candidates.index(earlier, max(0, len(candidates) - MAX_CANDIDATES))]
    return earlier

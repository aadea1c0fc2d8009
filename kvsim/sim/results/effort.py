"""What the clients' tries cost, where they went, and how long their sessions took."""

from kvsim.scenario.units import PS_PER_MS
from kvsim.sim.attempt import COMPLETED, Attempt


class Effort:
    """Work is wasted if its try did not complete."""

    def __init__(self, attempts: list[Attempt]) -> None:
        self.attempts = 0
        self.retried_requests = 0
        self.wasted_prefill_tokens = 0
        self.wasted_output_tokens = 0
        for last in attempts:
            self.retried_requests += last.earlier is not None
            attempt: Attempt | None = last
            while attempt is not None:
                self.attempts += 1
                if attempt.outcome != COMPLETED:
                    self.wasted_prefill_tokens += attempt.prefilled_tokens
                    self.wasted_output_tokens += attempt.output_tokens
                attempt = attempt.earlier


class Routed:
    """The tries that reached a replica: how many each got, and when all were sent, in order."""

    def __init__(self, attempts: list[Attempt], replicas: int) -> None:
        self.tries = [0] * replicas
        self.sent_ps: list[int] = []
        for last in attempts:
            attempt: Attempt | None = last
            while attempt is not None:
                if attempt.replica >= 0:
                    self.tries[attempt.replica] += 1
                    self.sent_ps.append(attempt.sent_ps)
                attempt = attempt.earlier
        self.sent_ps.sort()


class Session:
    def __init__(self, start_ps: int) -> None:
        self.start_ps = start_ps
        self.end_ps = start_ps
        self.failed = False


def sessions_of(attempts: list[Attempt]) -> list[Session]:
    """Each from its first request's arrival to its last one's end, in order of beginning."""
    sessions: dict[int, Session] = {}
    for attempt in attempts:
        session = sessions.get(attempt.request.session)
        if session is None:
            session = sessions[attempt.request.session] = Session(attempt.arrival_ps)
        session.end_ps = max(session.end_ps, attempt.finished_ps)
        session.failed = session.failed or attempt.outcome != COMPLETED
    return list(sessions.values())


def session_times_ms(sessions: list[Session]) -> list[float]:
    """Of those in which no request failed, sorted."""
    return sorted(
        [float(each.end_ps - each.start_ps) / PS_PER_MS for each in sessions if not each.failed]
    )

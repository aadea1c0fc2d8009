"""What the clients' tries cost, and how long their sessions took."""

from kvsim.sim.attempt import COMPLETED, Attempt


class Effort:
    """Work is wasted if its try did not complete."""

    def __init__(self, attempts: list[Attempt]) -> None:
        self.attempts = 0
        self.retried_requests = 0
        self.prefilled_tokens = 0
        self.wasted_prefill_tokens = 0
        self.wasted_output_tokens = 0
        for last in attempts:
            self.retried_requests += last.earlier is not None
            attempt: Attempt | None = last
            while attempt is not None:
                self.attempts += 1
                self.prefilled_tokens += attempt.prefilled_tokens
                if attempt.outcome != COMPLETED:
                    self.wasted_prefill_tokens += attempt.prefilled_tokens
                    self.wasted_output_tokens += attempt.output_tokens
                attempt = attempt.earlier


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

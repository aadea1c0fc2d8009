"""A benchmark client: it sends on a schedule, and holds back while too many are in flight."""

from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import Attempt
from kvsim.sim.engines.agenda import Agenda
from kvsim.sim.engines.replica import Replica


def send_all(attempts: list[Attempt], replicas: list[Replica], concurrency: int) -> None:
    """Run to the end. As in the tools, a request's clock starts when it gets its slot.

    Data-parallel ranks share one address, and the least loaded of them takes each request.
    """
    agenda = Agenda()
    for replica in replicas:
        agenda.follow(replica)
    now_ps = 0
    for attempt in attempts:
        now_ps = max(now_ps, attempt.arrival_ps)
        while True:
            agenda.catch_up(now_ps)
            total, chosen = 0, replicas[0]
            for replica in replicas:
                total += replica.in_flight()
                if replica.in_flight() < chosen.in_flight():
                    chosen = replica
            if total < concurrency:
                break
            now_ps = agenda.next_ps()
        attempt.arrival_ps = attempt.sent_ps = now_ps
        chosen.submit(attempt, now_ps)
    for replica in replicas:
        replica.advance(NEVER)
    agenda.next_ps()  # which lets go of the idle replicas

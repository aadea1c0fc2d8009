"""A benchmark client: it sends on a schedule, and holds back while too many are in flight."""

from kvsim.scenario.units import NEVER
from kvsim.sim.attempt import Attempt
from kvsim.sim.engines.replica import Replica


def send_all(attempts: list[Attempt], replicas: list[Replica], concurrency: int) -> None:
    """Run to the end. As in the tools, a request's clock starts when it gets its slot.

    Data-parallel ranks share one address, and the least loaded of them takes each request.
    """
    now_ps = 0
    for attempt in attempts:
        now_ps = max(now_ps, attempt.arrival_ps)
        while True:
            total, fewest, chosen = 0, concurrency, replicas[0]
            for replica in replicas:
                load = replica.in_flight(now_ps)
                total += load
                if load < fewest:
                    fewest, chosen = load, replica
            if total < concurrency:
                break
            now_ps = NEVER
            for replica in replicas:
                now_ps = min(now_ps, replica.wake())
        attempt.arrival_ps = now_ps
        chosen.submit(attempt, now_ps)
    for replica in replicas:
        replica.advance(NEVER)

"""Traffic and fleet are tripled together: does the hit rate stay?

python validation/growth.py TRACE...
"""

import sys
from random import Random

import kvsim
from kvsim.sim.simulation import simulate
from kvsim.traces.growth import Sessions
from kvsim.traces.reuse import Reuse
from kvsim.traces.trace import Trace

ENGINE = {"kv_tokens": 1_392_000, "cost": {"step_ms": 8, "per_token_ms": 0.03}}
CHAT = {"requests_per_s": 16, "turns": 8, "system_tokens": 1500, "user_tokens": 600}
REPLICAS = 4


def row(name: str, workload: dict[str, object], replicas: int, trace: Trace | None = None) -> None:
    source = {"workload": workload, "engine": ENGINE, "fleet": {"replicas": replicas}}
    trace = trace or kvsim.read_traffic(source)[1]
    rates = []
    for router in ("session-affinity", "cache-aware"):
        scenario = kvsim.load_scenario(source, {"fleet.router": router})
        rates.append(simulate(scenario, trace=trace).summary.token_hit_rate)
    rates.append(sum(Reuse(trace, True).hits) / sum(each.input_tokens for each in trace.requests))
    print(f"| {name} | {len(trace.requests):,} | {replicas} |", *[f"{r:.1%} |" for r in rates])


def main(paths: list[str]) -> None:
    print("| Traffic | Requests | Replicas | Session affinity | Cache-aware | Ideal |")
    chat = {"generate": CHAT}
    for name, workload in (("Chat", chat), ("Trace", {"trace": paths})):
        row(name, workload, REPLICAS)
        for key in ("rate_scale", "clock_scale"):
            row(f"`{key}: 3`", workload | {key: 3}, 3 * REPLICAS)
    copied = Sessions(kvsim.generate_trace({"workload": chat})).scaled(3, Random(0))
    row("Chat, copied as a file's sessions are", chat, 3 * REPLICAS, copied)


if __name__ == "__main__":
    main(sys.argv[1:])

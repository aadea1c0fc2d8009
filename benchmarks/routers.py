"""What each router costs beside round-robin, on 8 and 256 replicas at equal load per replica."""

import argparse
from time import process_time

from msgspec.structs import replace

import kvsim
from kvsim.sim.fleet.routers import ROUTERS
from kvsim.sim.simulation import Simulation, collector_paused

SMALL, LARGE = 8, 256


def cpu_us(routers: list[str], replicas: int, options: argparse.Namespace) -> list[float]:
    """The least time a request, to simulate and summarise traffic that is in memory."""
    rate = replicas * options.per_replica_s
    chat = {"duration_s": options.requests / rate, "requests_per_s": rate}
    engine = {"model": "meta-llama/Llama-3.1-8B", "gpu": "H100"}
    scenario = kvsim.load_scenario(
        {"workload": {"generate": chat}, "engine": engine, "fleet": {"replicas": replicas}}
    )
    simulation = Simulation(scenario)

    def once(router: str) -> float:
        variant = replace(scenario, fleet=replace(scenario.fleet, router=router))
        with collector_paused():
            start_s = process_time()
            requests = simulation.result_of(variant, router).summary.requests
            return (process_time() - start_s) / requests * 1e6

    rounds = [[once(router) for router in routers] for _ in range(options.repeats)]
    return [min(times_us) for times_us in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routers", nargs="*", help="default: all")
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--per-replica-s", type=float, default=2, help="requests a second")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    chosen = options.routers or [name for name in ROUTERS if name != "recorded"]
    routers = list(dict.fromkeys(["round-robin", *chosen]))
    smalls, larges = cpu_us(routers, SMALL, options), cpu_us(routers, LARGE, options)
    print(f"| Router | µs on {SMALL} | x round-robin | µs on {LARGE} | x round-robin | Growth |")
    print("|---|---|---|---|---|---|")
    for router, small, large in zip(routers, smalls, larges, strict=True):
        cells = f"{small:.0f} | {small / smalls[0]:.1f} | {large:.0f} | {large / larges[0]:.1f}"
        print(f"| `{router}` | {cells} | {large / small:.1f} |")


if __name__ == "__main__":
    main()

"""What each pool of a disaggregated fleet did, and what passed between them."""

from collections.abc import Iterator

from kvsim.scenario.disaggregation import PREFILL
from kvsim.scenario.units import PS_PER_MS
from kvsim.sim.attempt import COMPLETED, Attempt, Prefill
from kvsim.sim.fleet.halves import Halves
from kvsim.sim.fleet.pods import Pod
from kvsim.sim.results.percentiles import describe
from kvsim.sim.results.types import Disaggregated, PoolUse
from kvsim.sim.results.usage import gpu_use, imbalance


def disaggregated(
    halves: Halves, pods: list[Pod], counted: list[Attempt], from_ps: int, until_ps: int
) -> Disaggregated:
    prefills = list(_prefills(counted))
    uses = []
    for name, pool in halves.pools.items():
        own, first = [pod for pod in pods if pod.pool == name], pool.revisions.first.deployment
        gpus = gpu_use(own, from_ps, until_ps)
        alive_ps = sum(max(0, min(pod.stopped_ps, until_ps) - pod.created_ps) for pod in own)
        uses.append(
            PoolUse(
                description=first.description,
                kv_tokens=first.settings.kv_tokens,
                replicas=pool.settings.replicas,
                router=pool.settings.router,
                peak_gpus=gpus.peak,
                gpu_hours=gpus.hours,
                busy_share=min(1, sum(pod.replica.busy_ps for pod in own) / max(1, alive_ps)),
                imbalance=imbalance(own, [*prefills] if name == PREFILL else counted),
            )
        )
    done = [(each, each.prefill) for each in counted if each.prefill and each.outcome == COMPLETED]
    transfers_ps = [prefill.arrived_ps - prefill.transfer_ps for _, prefill in done]
    waits_ps = [
        each.first_token_ps - prefill.first_token_ps - transfer_ps
        for (each, prefill), transfer_ps in zip(done, transfers_ps, strict=True)
    ]
    return Disaggregated(
        flow="concurrent" if halves.concurrent else "sequential",
        prefill=uses[0],
        decode=uses[1],
        prefilled_on_decode=sum(not each.prefill and each.scheduled_ps >= 0 for each in counted),
        transferred_gb=sum(each.transferred_bytes for each in prefills) / 1e9,
        handshakes=len(halves.relay.network.pairs),
        peak_pinned_share=_peak_pinned_share(prefills, pods),
        transfer_ms=describe(sorted(ps / PS_PER_MS for ps in transfers_ps)),
        decode_wait_ms=describe(sorted(ps / PS_PER_MS for ps in waits_ps)),
    )


def _prefills(attempts: list[Attempt]) -> Iterator[Prefill]:
    for last in attempts:
        attempt: Attempt | None = last
        while attempt is not None:
            if attempt.prefill is not None:
                yield attempt.prefill
            attempt = attempt.earlier


def _peak_pinned_share(prefills: list[Prefill], pods: list[Pod]) -> float:
    """Prompts that share a prefix each count in full, so it is an upper bound."""
    moves = [
        (time_ps, sign * each.request.input_tokens, each.replica)
        for each in prefills
        if each.outcome == COMPLETED and each.finished_ps < each.released_ps
        for time_ps, sign in ((each.finished_ps, 1), (each.released_ps, -1))
    ]
    pinned, peaks = [0] * len(pods), [0] * len(pods)
    for _, tokens, number in sorted(moves):
        pinned[number] += tokens
        peaks[number] = max(peaks[number], pinned[number])
    capacities = (pod.deployment.settings.kv_tokens for pod in pods)
    return min(1, max(peak / tokens for peak, tokens in zip(peaks, capacities, strict=True)))

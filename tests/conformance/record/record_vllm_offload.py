"""Record the real vLLM scheduler with its OffloadingConnector, as record_vllm.py does without.

    python record_vllm_offload.py [--check] CASE_DIR...

The connector's scheduler side, its CPU manager and its LRU policy make every decision. Only the
worker is a stand-in: each direction carries one transfer at a time, at ``us_per_token``. A load
starts when the GPU has run its earlier steps, and a store when the step that computes it has ended.
"""

import sys
from collections import deque
from unittest.mock import patch

import record_vllm
from record_vllm import Json, Replay, Step
from vllm.config import KVTransferConfig, VllmConfig
from vllm.distributed.kv_transfer.kv_connector.v1.offloading.common import OffloadingWorkerMetadata
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.kv_cache_interface import KVCacheConfig, KVCacheStage
from vllm.v1.kv_offload.cpu.manager import CPUOffloadingManager
from vllm.v1.kv_offload.cpu.spec import CPUOffloadingSpec
from vllm.v1.outputs import KVConnectorOutput


class OffloadReplay(Replay):
    def __init__(self, case: Json, trace: list[Json]) -> None:
        self.offload = offload = case["offload"]
        extra = {"cpu_bytes_to_use": 1, "block_size": offload["chunk_tokens"]}
        connector = KVTransferConfig(
            kv_connector="OffloadingConnector", kv_role="kv_both", kv_connector_extra_config=extra
        )
        manager = CPUOffloadingManager(num_chunks=offload["tokens"] // offload["chunk_tokens"])

        def with_connector(**parts: object) -> VllmConfig:
            return VllmConfig(**parts, kv_transfer_config=connector)

        def with_stage(**parts: object) -> KVCacheConfig:
            stage = KVCacheStage(bytes_per_block=0, layers=frozenset(["layer0"]))
            groups = parts["kv_cache_groups"]
            return KVCacheConfig(**parts, pipeline_stages=(stage,), global_kv_cache_groups=groups)

        with (
            patch.object(record_vllm, "VllmConfig", with_connector),
            patch.object(CPUOffloadingSpec, "get_manager", lambda _: manager),
            patch.object(record_vllm, "KVCacheConfig", with_stage),
        ):
            super().__init__(case, trace)
        self.transfers: list[tuple[float, int, str | None]] = []  # end, job, and a load's request
        self.link_free_us = {"load": 0.0, "store": 0.0}
        self.totals |= {"load_tokens": 0, "store_tokens": 0}

    def run(self) -> None:
        """As without a connector. Where the engine would spin on empty steps, time moves on."""
        depth = self.scheduler.vllm_config.max_concurrent_batches
        in_flight: deque[Step] = deque()
        while True:
            if not in_flight and not self.scheduler.has_requests():
                if self.num_arrived == len(self.trace):
                    break
                self.now_us = max(self.now_us, self.arrival_us(self.num_arrived))
            self.add_arrivals()
            step = self.launch(self.scheduler.schedule())
            batch = step.batch
            if batch.total_num_scheduled_tokens or in_flight:
                in_flight.append(step)
                if len(in_flight) == depth:
                    self.complete(in_flight.popleft())
                if not batch.total_num_scheduled_tokens:
                    self.complete(in_flight.popleft())
                continue
            if not batch.preempted_req_ids:
                events = [end_us for end_us, _, _ in self.transfers]
                if self.num_arrived < len(self.trace):
                    events.append(self.arrival_us(self.num_arrived))
                if not events and self.scheduler.has_unfinished_requests():
                    raise RuntimeError("vLLM is stuck")
                step.end_us = min(events, default=self.now_us)
            self.complete(step)
        self.totals["end_us"] = self.now_us

    def launch(self, batch: SchedulerOutput) -> Step:
        start_us = max(self.gpu_free_us, self.now_us)
        step = super().launch(batch)
        jobs = batch.kv_connector_metadata
        for number, job in jobs.load_jobs.items():
            self.transfers.append((self.carry("load", job.dst_spec, start_us), number, job.req_id))
        for number, job in jobs.store_jobs.items():
            self.transfers.append((self.carry("store", job.src_spec, step.end_us), number, None))
        return step

    def carry(self, direction: str, gpu_side: object, from_us: float) -> float:
        tokens = len(gpu_side.block_ids) * self.case["block_size"]
        self.totals[f"{direction}_tokens"] += tokens
        start_us = max(self.link_free_us[direction], from_us)
        self.link_free_us[direction] = start_us + tokens * self.offload["us_per_token"]
        return self.link_free_us[direction]

    def complete(self, step: Step) -> None:
        now_us = max(self.now_us, step.end_us)
        done = [each for each in self.transfers if each[0] <= now_us]
        self.transfers = [each for each in self.transfers if each[0] > now_us]
        step.output.kv_connector_output = KVConnectorOutput(
            finished_recving={request for _, _, request in done if request is not None},
            kv_connector_worker_meta=OffloadingWorkerMetadata(
                completed_jobs={number: 1 for _, number, _ in done}
            ),
        )
        super().complete(step)

    def check_cached_tokens(self, reported: int, scheduled: int) -> None:
        """vLLM reports a prompt that was loaded whole as cached, and computes its last token."""
        super().check_cached_tokens(reported - (reported == scheduled + 1), scheduled)


if __name__ == "__main__":
    with patch.object(record_vllm, "Replay", OffloadReplay):
        sys.exit(record_vllm.main())

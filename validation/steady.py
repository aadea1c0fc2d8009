"""Mean TPOT and TTFT of closed loops in closed form: a stand-in for the engine, while fitting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sweeps import ROUNDS, Cell

from kvsim.models.cost import SMALL_BATCH_TOKENS
from kvsim.models.roofline import TYPICAL_FRONT_END
from kvsim.scenario.types import Cost, Sglang

Array = NDArray[np.floating[Any]]


class Steady:
    """`costs` gives each cell's CUDA graphs and share of experts; its times are not used."""

    def __init__(self, cells: Sequence[Cell], costs: Sequence[Cost]) -> None:
        pairs = list(zip(cells, costs, strict=True))
        clients = self._clients = np.array([cell.load[2] for cell in cells], float)
        prompt = self._prompt = np.array([cell.run.input_tokens.mean for cell in cells])
        self._output = np.array([cell.run.output_tokens.mean for cell in cells])
        sglang = np.array([isinstance(cell.engine, Sglang) for cell in cells])
        self._mixed = ~sglang
        # With equal lengths, SGLang's requests stay in step: every round is a burst.
        waves = sglang & np.array([not cell.run.output_tokens.half_range for cell in cells])
        self._burst = np.where(waves, 1, 1 / ROUNDS)
        self._prompts_a_step = np.where(waves, np.clip(8192 / prompt, 1, clients), 1)
        graphs = np.array([cost.graph_tokens * cost.prefill_graphs for _, cost in pairs])
        self._launched = prompt + clients > graphs
        share = np.array([cost.experts_per_token_share for _, cost in pairs])
        self._experts = 1 - (1 - share) ** clients
        self._small = 1 - (1 - 1 / SMALL_BATCH_TOKENS) ** clients
        front = TYPICAL_FRONT_END
        serial_ms = front.serial_ms + front.serial_per_token_ms * prompt
        self._front_ms = serial_ms + front.delay_ms + front.per_token_ms * prompt
        self._front_ms += front.per_running_ms * clients

    def log_means(self, terms: dict[str, Array]) -> Array:
        """A row of TPOT and a row of TTFT, from each term of Cost for each cell."""
        clients, prompt, output = self._clients, self._prompt, self._output
        step_ms, experts_ms = terms["step_ms"], terms["all_experts_ms"]
        small_ms = terms["small_batch_ms"]
        context_ms = terms["per_context_token_ms"] * (prompt + output / 2)
        decoders_ms = clients * (terms["per_decode_token_ms"] + context_ms)
        decode_ms = step_ms + decoders_ms + small_ms * self._small + experts_ms * self._experts
        prompt_ms = prompt * (terms["per_token_ms"] + terms["per_attention_pair_ms"] * prompt / 2)
        busy_ms = step_ms + small_ms + experts_ms + self._mixed * decoders_ms
        busy_ms += prompt_ms * self._prompts_a_step
        busy_ms = np.maximum(busy_ms, terms["launch_floor_ms"] * self._launched)
        stall_ms = (busy_ms - self._mixed * decode_ms) / self._prompts_a_step
        tpot_ms = decode_ms + (clients - 1) * (1 - self._burst / 2) * stall_ms / output
        queue_ms = self._burst * (clients - 1) / 2 * prompt_ms
        return np.log([tpot_ms, self._front_ms + 1.5 * decode_ms + busy_ms + queue_ms])

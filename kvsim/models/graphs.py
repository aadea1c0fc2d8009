"""Which steps an engine runs as CUDA graphs, and so without the launch floor."""

from bisect import bisect_right

from kvsim.models.gpus import Gpu
from kvsim.models.settings import MODELLED, sglang_chunk_tokens, version_of
from kvsim.scenario.flags import SglangFlags
from kvsim.scenario.types import Sglang, Vllm

_VLLM_GRAPH_TOKENS = 512


def graph_limits(engine: Vllm | Sglang, gpu: Gpu) -> tuple[int, bool]:
    """The most tokens in a graph, and whether steps with prefill have graphs too."""
    if engine.flags.eager:
        return 0, True
    if isinstance(engine, Vllm):
        default = min(2 * (engine.flags.max_num_seqs or _VLLM_GRAPH_TOKENS), _VLLM_GRAPH_TOKENS)
        return engine.flags.max_cudagraph_capture_size or default, True
    batch = sglang_graph_batch(engine.flags, gpu)
    if version_of(engine) < MODELLED["sglang"]:
        return batch, False
    return max(batch, sglang_chunk_tokens(engine.flags, gpu)), True


def sglang_graph_batch(flags: SglangFlags, gpu: Gpu) -> int:
    tier = bisect_right((20, 60, 160), gpu.memory_mib / 1024)
    default = ((8, 128, 256, 512) if flags.tp < 4 else (8, 160, 512, 512))[tier]
    return flags.cuda_graph_max_bs or flags.max_running_requests or default

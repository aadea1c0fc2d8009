"""A model as it is laid out on GPUs: all that the time of a step depends on, but the engine."""

from typing import NamedTuple

from kvsim.models.gpus import Gpu, find_gpu
from kvsim.models.memory import served_shape
from kvsim.models.shape import ModelShape
from kvsim.models.shapes import bundled_model, find_model
from kvsim.scenario.errors import InputError
from kvsim.scenario.flags import SglangFlags, VllmFlags
from kvsim.scenario.types import Sglang, Vllm


class Hardware(NamedTuple):
    shape: ModelShape  # with the weights that it is served in
    gpu: Gpu
    flags: VllmFlags | SglangFlags

    def layout(self) -> tuple[object, ...]:
        """Equal for two set-ups of one model whose steps take the same time."""
        shape, gpu, flags = self
        kv_bytes = shape.layer_kv_bytes(flags.tp, flags.kv_cache_dtype)
        experts_split = flags.ep if shape.experts else 1
        return gpu.name, flags.tp, experts_split, flags.eager, shape.expert_type, kv_bytes


def hardware_of(engine: Vllm | Sglang) -> Hardware:
    shape = served_shape(find_model(engine.model or ""), engine.flags)
    return Hardware(shape, find_gpu(engine.gpu or ""), engine.flags)


def check_model(name: str | None, shape: ModelShape | None, where: str) -> None:
    """Refuse a launch line or result file that names another well-known model."""
    named = bundled_model(name or "")
    if shape and named and geometry(named) != geometry(shape):
        raise InputError(f"names {named.name}, not {shape.name}", where)


def geometry(shape: ModelShape) -> tuple[object, ...]:
    """Equal for models that differ only in the values or the type of their weights."""
    return shape.layer_types, shape.hidden_size, shape.kv_heads, shape.experts, shape.total_params

"""What memory and step time depend on in a model: its layers, its weights and its KV."""

from typing import Literal, NamedTuple

Attention = Literal["full", "sliding", "linear"]
# How tensor parallelism divides a weight: evenly, by KV head, not at all, or as a routed expert.
Split = Literal["even", "kv", "copied", "expert"]


class WeightType(NamedTuple):
    name: str
    bytes_per_param: float  # with its share of the scales


WEIGHT_TYPES = {
    kind.name: kind
    for kind in (
        WeightType("bf16", 2),  # and fp16, which costs the same
        WeightType("fp8", 1),
        WeightType("int8", 1),
        WeightType("nvfp4", 0.5 + 1 / 16),
        WeightType("mxfp4", 0.5 + 1 / 32),
        WeightType("int4", 0.5 + 2.5 / 128),
    )
}
BF16 = WEIGHT_TYPES["bf16"]

_PACKED_SPARSE_MLA_BYTES = 656  # an FP8 latent, its scales, and a 16-bit rotary part


class Weights(NamedTuple):
    """Some of the layers' weights. Norms and routers are never quantized."""

    split: Split
    quantizable: bool
    type: WeightType
    params: int


class Vision(NamedTuple):
    params: int
    layers: int
    hidden_size: int


class ModelShape(NamedTuple):
    name: str
    architecture: str
    layer_types: tuple[Attention, ...]
    hidden_size: int
    mlp_size: int  # the widest feed-forward that one token passes through in a layer
    vocab_size: int
    query_heads: int
    kv_heads: int  # 1 for MLA
    qk_head_dim: int
    v_head_dim: int
    kv_lora_rank: int  # 0 without MLA
    q_lora_rank: int
    rope_dim: int  # the rotary part that MLA stores beside its latent
    window_tokens: int | None
    sparse_top_k: int | None
    index_bytes_per_token: int  # sparse attention's own keys, in all layers
    context_tokens: int
    experts: int  # 0 for a dense model
    experts_per_token: int
    tied_head: bool
    weights: tuple[Weights, ...]
    vision: Vision | None
    fp8_kv: bool  # the checkpoint asks for FP8 KV, which `auto` follows
    notes: tuple[str, ...] = ()
    state_values: int = 0  # of one request in one linear-attention layer
    convolution_values: int = 0  # the last inputs, which that layer also keeps

    @property
    def layers(self) -> int:
        return len(self.layer_types)

    @property
    def full_layers(self) -> int:
        return self.layer_types.count("full")

    @property
    def sliding_layers(self) -> int:
        return self.layer_types.count("sliding")

    @property
    def linear_layers(self) -> int:
        return self.layer_types.count("linear")

    @property
    def hybrid(self) -> bool:
        return self.full_layers < self.layers

    @property
    def embedding_params(self) -> int:
        return self.vocab_size * self.hidden_size

    @property
    def head_params(self) -> int:
        """Multiplied in every step, in 16 bits, even where it is the embedding's own matrix."""
        return self.embedding_params

    @property
    def non_expert_params(self) -> int:
        """Attention, dense MLPs, shared experts, routers and norms."""
        return sum(part.params for part in self._parts(experts=False))

    @property
    def expert_params(self) -> int:
        return sum(part.params for part in self._parts(experts=True))

    @property
    def total_params(self) -> int:
        """Without multi-token prediction layers, which only speculative decoding loads."""
        return self._outer_params + self.non_expert_params + self.expert_params

    @property
    def active_expert_params(self) -> int:
        return self.expert_params * self.experts_per_token // max(self.experts, 1)

    @property
    def non_expert_type(self) -> str:
        """The type of most of these weights: a key of WEIGHT_TYPES."""
        return self._main_type(experts=False)

    @property
    def expert_type(self) -> str:
        return self._main_type(experts=bool(self.experts))

    @property
    def non_expert_bytes_per_param(self) -> float:
        return self._bytes_per_param(experts=False)

    @property
    def expert_bytes_per_param(self) -> float:
        return self._bytes_per_param(experts=bool(self.experts))

    def with_weights(self, weight_type: str) -> "ModelShape":
        """The same model with all its linear layers in a type of WEIGHT_TYPES."""
        if weight_type == self.expert_type:
            return self
        kind = WEIGHT_TYPES[weight_type]
        parts = (part._replace(type=kind) if part.quantizable else part for part in self.weights)
        return self._replace(weights=tuple(parts))

    def weight_bytes(self, tp: int = 1, pp: int = 1) -> float:
        """On the fullest GPU. Experts are divided by `tp` with or without expert parallelism."""
        ways = {"even": tp, "expert": tp, "kv": min(tp, self.kv_heads), "copied": 1}
        layers = sum(p.params * p.type.bytes_per_param / ways[p.split] for p in self.weights)
        # A pipeline's first stage has the embedding, and its last has the head.
        outer = self._outer_params - (0 if pp == 1 or self.tied_head else self.head_params)
        return layers * self.stage_share(pp) + outer * BF16.bytes_per_param / tp

    def stage_share(self, pp: int) -> float:
        """The share of the layers that a pipeline's longest stage holds."""
        return -(-self.layers // pp) / self.layers

    def layer_kv_bytes(self, tp: int = 1, kv_dtype: str = "auto") -> int:
        """One token in one attention layer on one GPU."""
        fp8 = kv_dtype.startswith("fp8") or (kv_dtype == "auto" and self.fp8_kv)
        if fp8 and self.sparse_top_k:
            return _PACKED_SPARSE_MLA_BYTES
        if self.kv_lora_rank:
            elements = self.kv_lora_rank + self.rope_dim
        else:
            elements = max(1, self.kv_heads // tp) * (self.qk_head_dim + self.v_head_dim)
        return elements * (1 if fp8 else 2)

    def layer_state_bytes(self, tp: int, dtype: str) -> int:
        """One request in one linear-attention layer on one GPU."""
        size = self.state_values * (4 if dtype == "float32" else 2) + self.convolution_values * 2
        return size // tp

    def kv_bytes_per_token(self, tp: int = 1, kv_dtype: str = "auto") -> int:
        """On one GPU, in all full and sliding-window layers."""
        layers = self.full_layers + self.sliding_layers
        return layers * self.layer_kv_bytes(tp, kv_dtype) + self.index_bytes_per_token

    def layer_flops_per_pair(self, decode: bool = False) -> int:
        """One query against one key in one attention layer, summed over the GPUs."""
        if decode and self.kv_lora_rank:  # MLA decodes against the latent itself
            return 2 * self.query_heads * (2 * self.kv_lora_rank + self.rope_dim)
        return 2 * self.query_heads * (self.qk_head_dim + self.v_head_dim)

    @property
    def _outer_params(self) -> int:
        head = 0 if self.tied_head else self.head_params
        return self.embedding_params + head + (self.vision.params if self.vision else 0)

    def _parts(self, experts: bool) -> list[Weights]:
        return [part for part in self.weights if (part.split == "expert") == experts]

    def _main_type(self, experts: bool) -> str:
        return max(self._parts(experts), key=lambda part: part.params).type.name

    def _bytes_per_param(self, experts: bool) -> float:
        parts = self._parts(experts)
        size = sum(part.params * part.type.bytes_per_param for part in parts)
        return size / sum(part.params for part in parts)

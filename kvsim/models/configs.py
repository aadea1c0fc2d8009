"""A Hugging Face config.json becomes a ModelShape. Biases, under 0.1% of weights, are left out."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert

from kvsim.models.quantization import Quantization
from kvsim.models.shape import BF16, Attention, ModelShape, Split, Vision, Weights, WeightType
from kvsim.scenario.errors import InputError

Size = Annotated[int, Meta(ge=1, le=10**8)]
SizeOrZero = Annotated[int, Meta(ge=0, le=10**8)]
_Matrix = tuple[str, Split, int]  # a name within the layer ('' if never quantized), and parameters

_GEMMA = {"tie_word_embeddings": True, "head_dim": 256}
_GATED = {"attn_output_gate": True, "full_attention_interval": 4}
# The architectures that can be counted, each with what its config.json may leave unsaid.
_FAMILIES: dict[str, dict[str, Any]] = {
    "glm4_moe_lite": {"first_k_dense_replace": 1},
    **{
        family: {}
        for family in (
            *("llama", "mistral", "ministral3", "mixtral", "phi3", "granite", "olmo2", "gpt_oss"),
            *("deepseek_v2", "deepseek_v3", "deepseek_v32", "kimi_k2", "minimax_m2"),
            *("glm4", "glm4_moe", "glm_moe_dsa"),
        )
    },
    **{
        family: {"use_sliding_window": False}
        for family in (
            *("qwen2", "qwen2_moe", "qwen2_5_vl"),
            *("qwen3", "qwen3_moe", "qwen3_vl", "qwen3_vl_moe"),
        )
    },
    "qwen3_next": _GATED,
    "qwen3_5": _GATED,
    "qwen3_5_moe": _GATED,
    "llama4": {"n_shared_experts": 1, "sliding_window_pattern": 4},
    "gemma": _GEMMA,
    "gemma2": {**_GEMMA, "sliding_window_pattern": 2},
    "gemma3": {
        **_GEMMA,
        "sliding_window_pattern": 6,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "vocab_size": 262_208,
        "max_position_embeddings": 131_072,
    },
}
_SYNONYMS = {
    "n_routed_experts": "num_experts",
    "num_local_experts": "num_experts",
    "attention_chunk_size": "sliding_window",  # Llama 4's chunks bound attention as a window does
    "interleave_moe_layer_step": "decoder_sparse_step",
    "rope_parameters": "rope_scaling",
    "vt_hidden_size": "hidden_size",
    "vt_intermediate_size": "intermediate_size",
    "vt_num_hidden_layers": "num_hidden_layers",
}
_LAYER_TYPES: dict[str, Attention] = {
    "full_attention": "full",
    "deepseek_sparse_attention": "full",
    "sliding_attention": "sliding",
    "chunked_attention": "sliding",
    "linear_attention": "linear",
}


class _Rope(Struct):
    factor: Annotated[float, Meta(ge=0, le=10**6)] = 1
    original_max_position_embeddings: SizeOrZero | None = None
    rope_type: str = ""
    type: str = ""


class _Text(Struct):
    num_hidden_layers: Annotated[int, Meta(ge=1, le=1000)]
    hidden_size: Size
    num_attention_heads: Size
    vocab_size: Size
    max_position_embeddings: Size
    intermediate_size: SizeOrZero = 0
    intermediate_size_mlp: SizeOrZero = 0
    num_key_value_heads: SizeOrZero = 0
    head_dim: SizeOrZero = 0
    tie_word_embeddings: bool = False
    rope_scaling: _Rope | None = None
    attn_output_gate: bool = False
    layer_types: tuple[str, ...] = ()
    sliding_window: SizeOrZero = 0
    use_sliding_window: bool = True
    sliding_window_pattern: SizeOrZero = 0
    max_window_layers: SizeOrZero = 0
    full_attention_interval: SizeOrZero = 0
    linear_num_key_heads: SizeOrZero = 0
    linear_num_value_heads: SizeOrZero = 0
    linear_key_head_dim: SizeOrZero = 0
    linear_value_head_dim: SizeOrZero = 0
    linear_conv_kernel_dim: Size = 4
    kv_lora_rank: SizeOrZero = 0
    q_lora_rank: SizeOrZero = 0
    qk_nope_head_dim: SizeOrZero = 0
    qk_rope_head_dim: SizeOrZero = 0
    v_head_dim: SizeOrZero = 0
    index_topk: SizeOrZero = 0
    index_n_heads: SizeOrZero = 0
    index_head_dim: SizeOrZero = 0
    indexer_types: tuple[str, ...] = ()
    num_experts: SizeOrZero = 0
    num_experts_per_tok: SizeOrZero = 0
    moe_intermediate_size: SizeOrZero = 0
    n_shared_experts: SizeOrZero = 0
    shared_expert_intermediate_size: SizeOrZero = 0
    first_k_dense_replace: SizeOrZero = 0
    decoder_sparse_step: Size = 1
    mlp_only_layers: tuple[int, ...] = ()
    mlp_layer_types: tuple[str, ...] = ()
    moe_layer_freq: Literal[1] = 1  # no other value is counted

    def __post_init__(self) -> None:
        heads = self.num_attention_heads
        if self.kv_lora_rank:
            self.num_key_value_heads = 1
            self.head_dim = self.qk_nope_head_dim + self.qk_rope_head_dim
        self.num_key_value_heads = self.num_key_value_heads or heads
        needed = ["qk_rope_head_dim", "v_head_dim"] if self.kv_lora_rank else []
        needed += ["num_experts_per_tok"] if self.num_experts else ["intermediate_size"]
        needed += ["moe_intermediate_size"] if self.num_experts else []
        needed += ["linear_num_value_heads"] if self.full_attention_interval else []
        self.moe_intermediate_size = self.moe_intermediate_size or self.intermediate_size
        if missing := [key for key in needed if not getattr(self, key)]:
            raise ValueError(f"Object missing required field `{missing[0]}`")
        self.head_dim = self.head_dim or max(self.hidden_size // heads, 1)
        self.v_head_dim = self.v_head_dim or self.head_dim
        self.intermediate_size = self.intermediate_size_mlp or self.intermediate_size
        shared = self.n_shared_experts * self.moe_intermediate_size
        self.shared_expert_intermediate_size = self.shared_expert_intermediate_size or shared

    def indexed(self, layer: int) -> bool:
        return bool(self.index_topk) and self.indexer_types[layer : layer + 1] != ("shared",)

    def routed(self, layer: int) -> bool:
        dense = layer < self.first_k_dense_replace or layer in self.mlp_only_layers
        dense = dense or self.mlp_layer_types[layer : layer + 1] == ("dense",)
        return bool(self.num_experts) and not dense and (layer + 1) % self.decoder_sparse_step == 0


class _Vision(Struct):
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Size = 24  # what SGLang assumes where the key is `depth`
    depth: SizeOrZero = 0
    out_hidden_size: SizeOrZero = 0
    deepstack_visual_indexes: tuple[int, ...] = ()


class _Outer(Struct):
    model_type: str
    text_config: dict[str, Any] | None = None
    vision_config: dict[str, Any] | None = None
    quantization_config: dict[str, Any] | None = None


def parse_config(name: str, config: dict[str, Any]) -> ModelShape:
    try:
        return _shape(name, config)
    except ValidationError as error:
        cause = str(error).replace("Object missing required field", "missing key")
        raise InputError(cause.replace("$.", "").replace("`", "'")) from None


def _shape(name: str, config: dict[str, Any]) -> ModelShape:
    outer = convert(config, _Outer)
    values = _given(config) | _given(outer.text_config or {})
    family = str(values["model_type"]).removesuffix("_text")
    if family not in _FAMILIES:
        cause = f"the architecture '{family}' is not modelled, so its weights and KV are unknown"
        raise InputError(cause)
    text = convert(_FAMILIES[family] | values, _Text, strict=False)
    quantization = Quantization(convert(values, _Outer).quantization_config)
    layer_types = _layer_types(text)

    counts: Counter[tuple[Split, bool, WeightType]] = Counter()
    for layer, attention in enumerate(layer_types):
        for module, split, params in (*_attention(text, layer, attention), *_mlp(text, layer)):
            kind = quantization.type_of(layer, module) if module else BF16
            counts[split, bool(module), kind] += params
    routed = any(split == "expert" for split, _, _ in counts)
    indexed = sum(map(text.indexed, range(len(layer_types))))
    routed_size = text.num_experts_per_tok * text.moe_intermediate_size
    keys = text.linear_num_key_heads * text.linear_key_head_dim
    states = text.linear_num_value_heads * text.linear_value_head_dim
    return ModelShape(
        name=name,
        architecture=family,
        layer_types=layer_types,
        hidden_size=text.hidden_size,
        mlp_size=max(text.intermediate_size, routed_size + text.shared_expert_intermediate_size),
        vocab_size=text.vocab_size,
        query_heads=text.num_attention_heads,
        kv_heads=text.num_key_value_heads,
        qk_head_dim=text.head_dim,
        v_head_dim=text.v_head_dim,
        kv_lora_rank=text.kv_lora_rank,
        q_lora_rank=text.q_lora_rank,
        rope_dim=text.qk_rope_head_dim,
        window_tokens=text.sliding_window if "sliding" in layer_types else None,
        sparse_top_k=text.index_topk or None,
        index_bytes_per_token=indexed * (text.index_head_dim + 4),  # FP8, and one scale
        context_tokens=_context_tokens(text),
        experts=text.num_experts if routed else 0,
        experts_per_token=text.num_experts_per_tok if routed else 0,
        tied_head=text.tie_word_embeddings,
        weights=tuple(Weights(*key, params) for key, params in counts.items()),
        vision=_vision(outer.vision_config, family) if outer.vision_config else None,
        fp8_kv=quantization.fp8_kv,
        state_values=states * text.linear_key_head_dim,
        convolution_values=(2 * keys + states) * (text.linear_conv_kernel_dim - 1),
    )


def _given(config: dict[str, Any]) -> dict[str, Any]:
    return {_SYNONYMS.get(key, key): value for key, value in config.items() if value is not None}


def _layer_types(text: _Text) -> tuple[Attention, ...]:
    def rule(layer: int) -> Attention:
        if text.full_attention_interval:
            return "linear" if (layer + 1) % text.full_attention_interval else "full"
        if not text.use_sliding_window or layer < text.max_window_layers:
            return "full"
        pattern = text.sliding_window_pattern
        return "full" if pattern and (layer + 1) % pattern == 0 else "sliding"

    count = text.num_hidden_layers
    if unknown := set(text.layer_types) - _LAYER_TYPES.keys():
        raise InputError(f"layers of type '{min(unknown)}' are not modelled")
    if len(text.layer_types) not in (0, count):
        raise InputError(f"layer_types lists {len(text.layer_types)} layers, not {count}")
    types = [_LAYER_TYPES[each] for each in text.layer_types] or list(map(rule, range(count)))
    if set(types) == {"linear"}:
        raise InputError("a model with only linear attention has no KV, and is not modelled")
    windowed = 0 < text.sliding_window < text.max_position_embeddings
    return tuple("full" if each == "sliding" and not windowed else each for each in types)


def _attention(text: _Text, layer: int, attention: Attention) -> Iterator[_Matrix]:
    hidden, heads = text.hidden_size, text.num_attention_heads
    yield "", "copied", 2 * hidden  # the layer's norms
    if attention == "linear":
        keys = text.linear_num_key_heads * text.linear_key_head_dim
        values = text.linear_num_value_heads * text.linear_value_head_dim
        yield "linear_attn.in_proj_qkv", "even", hidden * 2 * (keys + values)  # with its gate
        yield "linear_attn.out_proj", "even", hidden * values
        yield "", "even", hidden * 2 * text.linear_num_value_heads
        return
    queries = heads * text.head_dim * (2 if text.attn_output_gate else 1)
    if text.q_lora_rank:
        yield "self_attn.q_a_proj", "copied", hidden * text.q_lora_rank
        yield "self_attn.q_b_proj", "even", text.q_lora_rank * queries
    else:
        yield "self_attn.q_proj", "even", hidden * queries
    if rank := text.kv_lora_rank:
        yield "self_attn.kv_a_proj_with_mqa", "copied", hidden * (rank + text.qk_rope_head_dim)
        yield (
            "self_attn.kv_b_proj",
            "even",
            rank * heads * (text.qk_nope_head_dim + text.v_head_dim),
        )
    else:
        yield "self_attn.k_proj", "kv", hidden * text.num_key_value_heads * text.head_dim
        yield "self_attn.v_proj", "kv", hidden * text.num_key_value_heads * text.v_head_dim
    yield "self_attn.o_proj", "even", heads * text.v_head_dim * hidden
    if text.indexed(layer):
        inputs = text.q_lora_rank * text.index_n_heads + hidden
        yield "self_attn.indexer.wq_b", "copied", inputs * text.index_head_dim


def _mlp(text: _Text, layer: int) -> Iterator[_Matrix]:
    width = 3 * text.hidden_size  # gate, up and down
    if not text.routed(layer):
        yield "mlp.up_proj", "even", width * text.intermediate_size
        return
    yield "", "copied", text.hidden_size * text.num_experts  # the router
    yield "mlp.experts.0.up_proj", "expert", width * text.moe_intermediate_size * text.num_experts
    if shared := text.shared_expert_intermediate_size:
        name = "shared_experts" if text.n_shared_experts else "shared_expert"
        yield f"mlp.{name}.up_proj", "even", width * shared


def _context_tokens(text: _Text) -> int:
    rope = text.rope_scaling
    if rope and "yarn" in (rope.rope_type, rope.type):
        original = rope.original_max_position_embeddings or 0
        return max(text.max_position_embeddings, int(original * rope.factor))
    return text.max_position_embeddings


def _vision(config: dict[str, Any], family: str) -> Vision:
    """The encoder's blocks and Qwen's patch mergers; other projectors are small."""
    tower = convert(_given(config), _Vision, strict=False)
    hidden, matrices = tower.hidden_size, 3 if family == "qwen2_5_vl" else 2
    block = hidden * (4 * hidden + matrices * tower.intermediate_size)
    params = (tower.depth or tower.num_hidden_layers) * block
    if tower.out_hidden_size:
        mergers = 1 + len(tower.deepstack_visual_indexes)
        params += mergers * 4 * hidden * (4 * hidden + tower.out_hidden_size)
    return Vision(params, tower.num_hidden_layers, hidden)

"""A checkpoint's `quantization_config`: which type its weights have, and which are left out."""

import re
from fnmatch import translate
from itertools import combinations
from typing import Any

from msgspec import Struct, convert

from kvsim.models.shape import BF16, WEIGHT_TYPES, WeightType
from kvsim.scenario.errors import InputError


class _Format(Struct):
    num_bits: int
    type: str = "int"
    group_size: int | None = None


class _Group(Struct):
    weights: _Format


class _Config(Struct):
    quant_method: str = "modelopt"  # hf_quant_config.json names none
    quant_algo: str | None = None
    bits: int | None = None
    group_size: int | None = None
    config_groups: dict[str, _Group] | None = None
    ignore: list[str] | None = None
    ignored_layers: list[str] | None = None
    exclude_modules: list[str] | None = None
    modules_to_not_convert: list[str] | None = None
    kv_cache_quant_algo: str | None = None
    kv_cache_scheme: _Format | str | None = None


class Quantization:
    def __init__(self, data: dict[str, Any] | None) -> None:
        config = convert(data or {}, _Config)
        self._type = _weight_type(config) if data else BF16
        kv = config.kv_cache_scheme or config.kv_cache_quant_algo
        self.fp8_kv = kv == "FP8" or (isinstance(kv, _Format) and kv.num_bits == 8)
        left_out = (
            config.ignore
            or config.ignored_layers
            or config.exclude_modules
            or config.modules_to_not_convert
            or []
        )
        self._names: set[str] = set()
        patterns = []
        for entry in left_out:
            if entry.startswith("re:"):
                patterns.append(entry[3:])
                continue
            # Multimodal checkpoints wrap the text model's names in a prefix of their own.
            name = re.sub(r"^(model\.|language_model\.)+", "", entry).rstrip("*.")
            if "*" in name:
                patterns.append(translate(f"model.{name}*"))
            else:
                self._names.add(name)
        try:
            self._patterns = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise InputError(f"quantization_config has a bad pattern: {error}") from None

    def type_of(self, layer: int, module: str) -> WeightType:
        """`module` is a linear layer's name within its layer, such as `self_attn.q_proj`."""
        name = f"layers.{layer}.{module}"
        if self._names:
            words = name.split(".")
            spans = combinations(range(len(words) + 1), 2)
            if any(".".join(words[start:end]) in self._names for start, end in spans):
                return BF16
        left_out = any(pattern.match(f"model.{name}") for pattern in self._patterns)
        return BF16 if left_out else self._type


def _weight_type(config: _Config) -> WeightType:
    method = (config.quant_algo or config.quant_method).lower()
    if method in ("fp8", "fbgemm_fp8", "nvfp4", "mxfp4"):
        return WEIGHT_TYPES[method.removeprefix("fbgemm_")]
    formats = [group.weights for group in (config.config_groups or {}).values()]
    if method in ("awq", "gptq"):
        formats = [_Format(config.bits or 4, "int", config.group_size)]
    elif method != "compressed-tensors":
        formats = []
    if not formats or any(each != formats[0] or each.num_bits not in (4, 8) for each in formats):
        raise InputError(f"the size of weights with this '{method}' quantization is not modelled")
    bits, group = formats[0].num_bits, formats[0].group_size or 0
    if formats[0].type == "float":
        return WEIGHT_TYPES["fp8" if bits == 8 else "nvfp4" if group == 16 else "mxfp4"]
    group_bytes = 2 if method == "compressed-tensors" else 2.5  # a scale, and perhaps a zero point
    return WeightType(f"int{bits}", bits / 8 + (group_bytes / group if group > 0 else 0))

"""The closed-loop runs of `aisimulate-silicon`, as servers and runs that can be replayed."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from kvsim import InputError
from kvsim.calibration.replay import Bench
from kvsim.calibration.runs import Figures, Lengths, Load, Run, Spread
from kvsim.calibration.scores import Comparison, compare_runs
from kvsim.models.cost import attention_pairs
from kvsim.models.deployment import settings_of
from kvsim.models.hardware import Hardware, hardware_of
from kvsim.models.peaks import arithmetic_bound, bandwidth_bound, lone_token_ms
from kvsim.models.settings import SglangSettings, VllmSettings
from kvsim.models.timing import Timing
from kvsim.scenario.loading import engine_from
from kvsim.scenario.types import Sglang, Vllm

Row = dict[str, str]
Key = TypeVar("Key", bound=Hashable)

# InferenceX's client sends ten requests for each slot, with lengths uniform on 0.8 to 1.0 of the
# nominal ones. NVIDIA's own rows do not say; they are replayed as often, with fixed lengths.
ROUNDS = 10
_INFERENCEX_SHORTEST = 0.8
_SERVER_GPUS = 8
_TUNED_GRAPH_TOKENS = 2048
_UNSTATED_VERSIONS = {"vllm": "0.11", "sglang": "0.5"}  # the releases of the oldest such rows' day
_NAMES = {"DeepSeek-V3": "DeepSeek-R1"}
_CHECKPOINTS = {
    ("DeepSeek-R1", "fp4"): "DeepSeek-V3.1-NVFP4",
    ("DeepSeek-R1", "fp8"): "DeepSeek-R1",
    ("MiniMax-M2.5", "fp8"): "MiniMax-M2.5",
    ("Kimi-K2.5", "int4"): "Kimi-K2.5",
    ("gpt-oss-120b", "fp4"): "gpt-oss-120b",
}
_SUFFIXES = {"bf16": "", "fp8": "-FP8", "fp4": "-NVFP4"}


class Setup(NamedTuple):
    """A deployment: the unit that cross-validation leaves out."""

    kind: str
    model: str
    gpu: str
    precision: str
    tp: int
    ep: int = 1


class Cell(NamedTuple):
    """One load on one deployment."""

    setup: Setup
    load: tuple[int, int, int]  # nominal tokens in and out, and concurrency
    version: str  # as the row states it
    date: str
    inferencex: bool
    run: Run

    @property
    def engine(self) -> Vllm | Sglang:
        return engine_of(self.setup, self.version, self.inferencex)

    @property
    def hardware(self) -> Hardware:
        return _hardware(self.setup, self.inferencex)

    @property
    def settings(self) -> VllmSettings | SglangSettings:
        return _settings(self.setup, self.version, self.inferencex)

    def replay(self, timing: Timing) -> Comparison:
        return compare_runs(Bench([self.run], self.settings, "cold"), timing, [0])[0]


class Sweeps(NamedTuple):
    cells: list[Cell]
    left_out: Counter[str]


def read_sweeps(shared: Path) -> Sweeps:
    """Each row is counted under the first rule that leaves it out. No rule sees a fit."""
    path = shared / "measurements/aisimulate-silicon/sweeps.csv"
    if not path.is_file():
        raise InputError("holds no measurements/aisimulate-silicon/sweeps.csv", shared)
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    left_out = Counter(why for row in rows if (why := _unrepresentable(row)))
    cells = [_cell(row) for row in rows if not _unrepresentable(row)]

    def keep(wanted: Callable[[Cell], bool], otherwise: str) -> list[Cell]:
        kept = list(filter(wanted, cells))
        left_out[otherwise] += len(cells) - len(kept)
        return kept

    cells = keep(_fits, "the weights and the clients' KV do not fit the GPUs")
    cells = keep(_served, "requests waited longer than they ran, behind an unstated limit")
    too_fast = {_sweep(cell) for cell in cells if _beats_the_peak(cell)}
    cells = keep(
        lambda cell: _sweep(cell) not in too_fast,
        "a run of the sweep beats the GPU's peak, so it had cache hits or speculative decoding",
    )
    latest = {(c.setup, c.load): c for c in sorted(cells, key=lambda c: (c.date, c.version))}
    cells = keep(lambda c: latest[c.setup, c.load] is c, "the same cell was measured again later")
    return Sweeps(cells, +left_out)


def grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    groups: dict[Key, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return groups


@cache
def engine_of(setup: Setup, version: str = "", inferencex: bool = False) -> Vllm | Sglang:
    """The rows have no flags. These follow InferenceX's launch scripts; the rest are defaults."""
    flags: dict[str, object] = {"kv_cache_dtype": "fp8"} if inferencex and _fp8_kv(setup) else {}
    if setup.kind == "vllm":
        minimax = setup.model == "MiniMax-M2.5" and _blackwell(setup) and version >= "0.19"
        if minimax or setup.model == "gpt-oss-120b":
            flags["max_cudagraph_capture_size"] = _TUNED_GRAPH_TOKENS
        flags |= {"enable_prefix_caching": False, "enable_expert_parallel": setup.ep > 1}
        if inferencex:
            flags["async_scheduling"] = True
    else:
        flags |= {"disable_radix_cache": True, "ep_size": setup.ep}
    model = _CHECKPOINTS.get((setup.model, setup.precision))
    return engine_from(
        kind=setup.kind,
        model=model or setup.model + _SUFFIXES[setup.precision],
        gpu=setup.gpu,
        tp=setup.tp,
        version=version if version[:1].isdigit() else _UNSTATED_VERSIONS[setup.kind],
        flags=flags,
    )


def _fp8_kv(setup: Setup) -> bool:
    if _blackwell(setup):
        return setup.precision in ("fp8", "fp4")
    return setup.model in ("Llama-3.1-70B", "Qwen3.5-397B-A17B")


def _blackwell(setup: Setup) -> bool:
    return setup.gpu.startswith("B")


@cache
def _hardware(setup: Setup, inferencex: bool) -> Hardware:
    return hardware_of(engine_of(setup, "", inferencex))


@cache
def _settings(setup: Setup, version: str, inferencex: bool) -> VllmSettings | SglangSettings:
    return settings_of(engine_of(setup, version, inferencex), None, [])


def _unrepresentable(row: Row) -> str:
    tp, expert_gpus = int(row["tp_size"]), int(row["moe_tp_size"]) * int(row["moe_ep_size"])
    if "silicon_concurrency" not in row["silicon_data_source"]:
        return "the concurrency is not stated"
    if float(row["attention_dp_size"] or 1) > 1 or expert_gpus > tp or row["pp_size"] != "1":
        return "data-parallel attention"
    if tp > _SERVER_GPUS:
        return "a TP size beyond one server (every GB200 row among them)"
    if "wip=True" in row["silicon_data_source"]:
        return "the source marks the run as work in progress"
    return ""


def _cell(row: Row) -> Cell:
    model = re.sub(r"(-Instruct)?(-FP8)?$", "", row["model_path"].split("/")[-1])
    setup = Setup(
        row["backend"],
        _NAMES.get(model, model),
        row["system"].removesuffix("_sxm").upper(),
        row["precision"] or "bf16",
        int(row["tp_size"]),
        int(row["moe_ep_size"]),
    )
    source = dict(re.findall(r"(\w+)=([^;]+)", row["silicon_data_source"]))
    load = int(row["isl"]), int(row["osl"]), int(source["silicon_concurrency"])
    inferencex = row["origin"] == "inferencex"
    half = (1 - _INFERENCEX_SHORTEST) / 2 if inferencex else 0
    prompt, output = (Lengths(tokens * (1 - half), tokens * half) for tokens in load[:2])
    ttft_ms, tpot_ms = float(row["silicon_ttft_ms"]), float(row["silicon_tpot_ms"])
    e2e_ms = ttft_ms + tpot_ms * (output.mean - 1)
    figures = Figures(
        ROUNDS * load[2], None, None, Spread(ttft_ms), Spread(tpot_ms), Spread(e2e_ms)
    )
    name = "{}x{} at {}".format(*load)
    run = Run(name, row["id"], "closed-loop", Load(load[2]), prompt, output, figures)
    date = source.get("measured", "")[:10]
    return Cell(setup, load, row["backend_version"], date, inferencex, run)


def _sweep(cell: Cell) -> tuple[object, ...]:
    """Equal for runs of one client and launch script, which differ only in parallelism and load."""
    return cell.setup._replace(tp=1, ep=1), cell.version


def _fits(cell: Cell) -> bool:
    """Beyond this, a result turns on the memory fraction, which the rows do not give."""
    tokens = cell.run.input_tokens.mean + cell.run.output_tokens.mean
    try:
        return cell.load[2] * tokens <= cell.settings.kv_tokens
    except InputError:
        return False


def _served(cell: Cell) -> bool:
    measured = cell.run.measured
    return 2 * (measured.ttft_ms.mean or 0) < (measured.e2e_ms.mean or 0)


def _beats_the_peak(cell: Cell) -> bool:
    """In one request's life, every client's prompt is computed and its own tokens are decoded."""
    flops, reads = arithmetic_bound(cell.hardware), bandwidth_bound(cell.hardware)
    prompt, output = round(cell.run.input_tokens.mean), cell.run.output_tokens.mean
    clients = cell.load[2]
    pairs = attention_pairs(prompt, 0)
    prefill_ms = prompt * flops.per_token_ms + pairs * flops.per_attention_pair_ms
    # Prefill can hide the reading of weights, but no kernel overlaps it with that of decoders' KV.
    weights_ms = max(clients * prefill_ms, output * lone_token_ms(reads))
    kv_ms = output * clients * (prompt + output / 2) * reads.per_context_token_ms
    return (cell.run.measured.e2e_ms.mean or 0) < weights_ms + kv_ms

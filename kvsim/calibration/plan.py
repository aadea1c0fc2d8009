"""The benchmark runs to make, as commands that leave the cache cold."""

from shlex import quote
from typing import NamedTuple

from kvsim.calibration.runs import Figures, Lengths, Load, Run, Spread
from kvsim.models.settings import MODELLED, version_of
from kvsim.scenario.types import Sglang, Vllm

OUTPUT_TOKENS = 128


class Planned(NamedTuple):
    input_tokens: int
    concurrency: int

    @property
    def name(self) -> str:
        return f"in{self.input_tokens}-c{self.concurrency}"

    @property
    def requests(self) -> int:
        return max(4 * self.concurrency, 16)

    def as_run(self) -> Run:
        lengths = Lengths(self.input_tokens), Lengths(OUTPUT_TOKENS)
        unmeasured = Figures(self.requests, None, None, Spread(), Spread(), Spread())
        return Run(self.name, "", "", Load(self.concurrency), *lengths, unmeasured)

    def command(self, engine: Vllm | Sglang, save: bool = True) -> str:
        """Each run has a seed of its own, so that no two share a prompt."""
        if isinstance(engine, Vllm):
            tool = "vllm bench serve --dataset-name random --ignore-eos"
            saving = f" --save-result --save-detailed --result-filename {self.name}.json" * save
        else:
            old = version_of(engine) < MODELLED["sglang"]
            tool = (
                f"python -m sglang.{'bench_serving' if old else 'benchmark.server_traffic'}"
                " --backend sglang --dataset-name random-ids --random-range-ratio 1 --flush-cache"
            )
            saving = f" --output-details --output-file {self.name if save else 'warm-up'}.jsonl"
        return (
            f"{tool} --model {quote(engine.model or 'MODEL')}"
            f" --random-input-len {self.input_tokens} --random-output-len {OUTPUT_TOKENS}"
            f" --max-concurrency {self.concurrency} --num-prompts {self.requests}"
            f" --seed {1000 * self.input_tokens + self.concurrency}{saving}"
        )


WARM_UP = Planned(1000, 32)
"""Its results are thrown away: a server's first requests compile kernels."""

# Alone for the front end and attention; in crowds for decoding, KV reads and full steps.
_FIRST = ((128, 1), (4096, 1), (32_768, 1), (128, 16), (128, 128), (1024, 64), (8192, 16))
_FURTHER = tuple((n, c) for n in (128, 1024, 8192, 32_768, 100_000) for c in (1, 16, 64, 256))


def first_runs(context_tokens: int | None) -> list[Planned]:
    return _fitting(_FIRST, context_tokens)


def further_runs(context_tokens: int, kv_tokens: int) -> list[Planned]:
    """Those whose requests all fit in memory together."""
    return [
        each
        for each in _fitting(_FURTHER, min(context_tokens, kv_tokens))
        if each.concurrency * (each.input_tokens + OUTPUT_TOKENS) <= kv_tokens
    ]


def _fitting(runs: tuple[tuple[int, int], ...], context_tokens: int | None) -> list[Planned]:
    longest = max(1, (context_tokens or 10**9) - 2 * OUTPUT_TOKENS)
    return list(dict.fromkeys(Planned(min(tokens, longest), users) for tokens, users in runs))

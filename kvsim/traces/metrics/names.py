"""Each engine's names for what kvsim reads, and the query that asks for them."""

import re

from kvsim.scenario.errors import InputError, nearest

HISTOGRAMS = ("input_tokens", "output_tokens", "ttft_s", "e2e_s")
GAUGES = ("waiting", "running")
STEP_S = 30

NAMES = {
    "vllm": {
        "input_tokens": "request_prompt_tokens",
        "output_tokens": "request_generation_tokens",
        "ttft_s": "time_to_first_token_seconds",
        "e2e_s": "e2e_request_latency_seconds",
        # Both count tokens, at a request's first admission, in the GPU's cache alone.
        "queried_tokens": "prefix_cache_queries_total",
        "hit_tokens": "prefix_cache_hits_total",
        "waiting": "num_requests_waiting",
        "running": "num_requests_running",
    },
    "sglang": {
        # Not every version and launch line has these two; the totals then stand in.
        "input_tokens": "prompt_tokens_histogram",
        "output_tokens": "generation_tokens_histogram",
        "ttft_s": "time_to_first_token_seconds",
        "e2e_s": "e2e_request_latency_seconds",
        # These four count when a request finishes. Hits have no series until the first one.
        "queried_tokens": "prompt_tokens_total",
        "hit_tokens": "cached_tokens_total",
        "generated_tokens": "generation_tokens_total",
        "requests": "num_requests_total",
        "waiting": "num_queue_reqs",
        "running": "num_running_reqs",
    },
}


def full_names(engine: str) -> dict[str, tuple[str, str]]:
    """The role of each name, and the part that it is of a histogram."""
    return {
        f"{engine}:{name}{part}": (role, part)
        for role, name in NAMES[engine].items()
        for part in (("_bucket", "_sum") if role in HISTOGRAMS else ("",))
    }


# Some collectors turn the colon into an underscore.
MEANINGS = {
    name.replace(":", mark): (engine, *meaning)
    for engine in NAMES
    for name, meaning in full_names(engine).items()
    for mark in ":_"
}
_MATCHER = r'\s*[A-Za-z_]\w*\s*(=|!=|=~|!~)\s*"([^"\\]|\\.)*"\s*'


def metrics_query(engine: str, select: str | None = None, step_s: int = STEP_S) -> str:
    """The range query for the raw counters of each pod: a rate or a sum would hide restarts."""
    if step_s < 1:
        raise InputError("must be 1 or more", "--step-s")
    engine = engine.lower()
    if engine not in NAMES:
        raise InputError(f"unknown engine '{engine}'; {nearest(engine, NAMES)}", "--engine")
    select = (select or "").strip().removeprefix("{").removesuffix("}").rstrip(", ")
    if select and not re.fullmatch(f"{_MATCHER}(,{_MATCHER})*", select):
        raise InputError('expected label matchers, as in namespace="prod",app="llama"', "--select")
    names = "|".join(name.partition(":")[2] for name in full_names(engine))
    matchers = ",".join(filter(None, [f'__name__=~"{engine}[:_]({names})"', select]))
    return f"last_over_time({{{matchers}}}[{step_s}s])"

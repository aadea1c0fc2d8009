"""Hit rates under a time to live, against a count of the trace's blocks that uses no simulator.

python validation/ttl.py DATA_FOLDER
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kvsim import InputError

TRACE = "traces/mooncake/conversation_trace.jsonl"
TTLS_S = (60, 300, 600)
_BLOCK_TOKENS = 512
_AMPLE_TOKENS = 200_000_000
_FLAGS = {
    "vllm": {"block_size": 16, "max_model_len": 200_000},
    "sglang": {"page_size": 1, "context_length": 200_000},
}


def table(data: Path) -> str:
    """`data` is the folder that holds traces/."""
    trace = (data / TRACE).resolve()
    if not trace.is_file():
        raise InputError(f"holds no {TRACE}", data)
    lines = [
        "Token hit rate on the Mooncake conversation trace, from `kvsim run` with one ample cache,"
        " exact arrivals, no reuse of answers and steps of a microsecond. The count goes through"
        " the trace's ids: a block hits if it was last sent at most the TTL before.",
        "",
        "| `cache.ttl_s` | Count | vLLM | SGLang | Largest gap, points |",
        "|--:|--:|--:|--:|--:|",
    ]
    for ttl_s in TTLS_S:
        counted = _counted(trace, ttl_s)
        rates = [_simulated(trace, kind, ttl_s) for kind in _FLAGS]
        gap = max(abs(rate - counted) for rate in rates)
        cells = " | ".join(f"{rate:.2%}" for rate in (counted, *rates))
        lines.append(f"| {ttl_s} | {cells} | {100 * gap:.2f} |")
    return "\n".join(lines)


def _counted(trace: Path, ttl_s: int) -> float:
    sent_ms: dict[int, int] = {}
    hit_tokens = tokens = 0
    for row in map(json.loads, trace.read_text("utf-8").splitlines()):
        ids, now_ms = row["hash_ids"], row["timestamp"]
        hits = sum(each in sent_ms and now_ms - sent_ms[each] <= 1000 * ttl_s for each in ids)
        hit_tokens += min(hits * _BLOCK_TOKENS, row["input_length"])
        tokens += row["input_length"]
        sent_ms.update(dict.fromkeys(ids, now_ms))
    return hit_tokens / tokens


def _simulated(trace: Path, kind: str, ttl_s: int) -> float:
    engine = {"kind": kind, "kv_tokens": _AMPLE_TOKENS, "flags": _FLAGS[kind]}
    scenario = {
        "workload": {"trace": str(trace), "arrivals": "exact", "reuse_outputs": False},
        "engine": engine | {"cost": {"step_ms": 0.001}},
        "cache": {"ttl_s": ttl_s},
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "scenario.yaml")
        path.write_text(json.dumps(scenario))
        output = subprocess.check_output([sys.executable, "-m", "kvsim", "run", path, "--json"])
    return float(json.loads(output)["token_hit_rate"])


if __name__ == "__main__":
    try:
        print(table(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
    except InputError as error:
        sys.exit(f"error: {error}")

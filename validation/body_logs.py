"""Check the readers of logs on recorded API calls and with a real model's tokenizer.

python validation/body_logs.py EXCHANGES.jsonl [TOKENIZER]
"""

import json
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from kvsim.studies.traffic import read_traffic
from kvsim.traces.trace import Trace
from kvsim.traces.tree import PrefixSet
from kvsim.traces.usage import read_usage

SESSIONS, TURNS = 20, 50


def read(path: Path, **workload: object) -> Trace:
    return read_traffic({"workload": {"trace": str(path), **workload}})[1]


def hits(trace: Trace) -> list[int]:
    seen = PrefixSet()
    return [
        min(each.input_tokens, seen.add(chain, each.input_tokens + each.output_tokens))
        for each, chain in zip(trace.requests, trace.chains, strict=True)
    ]


def check_usage(path: Path) -> None:
    """Against each response's own total; Anthropic's have none, and their parts are summed."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        fields = row["response"]["usage"]
        usage = read_usage(fields)
        total = fields.get("total_tokens") or fields.get("totalTokens")
        total = total or sum(count for name, count in fields.items() if name.endswith("_tokens"))
        assert usage is not None
        assert usage.prompt + usage.generated == total, row["source"]
    print(f"The disjoint counts add up in all {len(rows)} calls.")


def show_sharing(path: Path) -> None:
    trace = read(path, rate_per_s=0.01, turn_gap_s=0.001)
    print("prompt  shared  last breakpoint  reported as cached")
    for request, hit in zip(trace.requests, hits(trace), strict=True):
        marker = request.breakpoints[-1][0] if request.breakpoints else ""
        print(f"{request.input_tokens:6} {hit:7} {marker:16} {request.reported_cached_tokens:19}")
    print(*trace.notes, sep="\n")


def time_agent_log(path: Path, tokenizer: str | None) -> None:
    """Sessions that resend their history, written from the words of this project's manual."""
    random = Random(0)
    words = (Path(__file__).parents[1] / "docs/architecture.md").read_text().split()

    def message(role: str, count: int) -> dict[str, str]:
        return {"role": role, "content": " ".join(random.choices(words, k=count))}

    system = message("system", 3000)
    with path.open("w") as file:
        for session in range(SESSIONS):
            messages = [system]
            for turn in range(TURNS):
                messages += [message("user", 400)]
                answer = message("assistant", 100)
                response = {"created": 1_800_000_000 + 30 * turn + session}
                response["choices"] = [{"message": answer}]
                print(json.dumps({"messages": messages, "response": response}), file=file)
                messages += [answer]
    for name in dict.fromkeys([None, tokenizer]):
        start = time.process_time()
        trace = read(path, tokenizer=name)
        seconds, tokens = time.process_time() - start, sum(r.input_tokens for r in trace.requests)
        print(
            f"{name or 'estimate'}: {path.stat().st_size / 1e6:.0f} MB, {tokens:,} tokens,"
            f" hit rate {sum(hits(trace)) / tokens:.4f}, {seconds:.1f} s of CPU"
        )


if __name__ == "__main__":
    check_usage(Path(sys.argv[1]))
    show_sharing(Path(sys.argv[1]))
    with TemporaryDirectory() as folder:
        time_agent_log(Path(folder) / "agent.jsonl", sys.argv[2] if len(sys.argv) > 2 else None)

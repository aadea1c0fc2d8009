"""Recorded API calls: do their counts add up, and do the rules predict their reads and writes?

python validation/provider_usage.py FOLDER, where FOLDER holds provider_usage/exchanges.jsonl
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import kvsim
from kvsim.traces.usage import read_usage

GAP_S = 5  # between calls whose responses have no time


def table(data: Path) -> str:
    """Each recording is replayed alone, from an empty cache."""
    lines = (data / "provider_usage/exchanges.jsonl").read_text().splitlines()
    recordings = defaultdict(list)
    for row in map(json.loads, lines):
        _check_total(row)
        recordings[row["source"]].append(row)
    rows = ["| Model | Read, recorded | Predicted | Written, recorded | Predicted |"]
    rows.append("|---|---|---|---|---|")
    for calls in recordings.values():
        for number, row in enumerate(calls):
            response = row["response"]
            time_s = response.get("created") or response.get("created_at")
            row["timestamp"] = time_s or row["response_date"] or 1_790_000_000 + GAP_S * number
        with TemporaryDirectory() as folder:
            path = Path(folder) / "calls.jsonl"
            path.write_text("\n".join(map(json.dumps, calls)))
            recorded, predicted = kvsim.bill(path), kvsim.bill({"workload": {"trace": path}})
        _check_costs(calls, recorded)
        cells = [
            "; ".join(f"{count:,}" for count in bill.requests[column])
            for column in ("read_tokens", "written_tokens")
            for bill in (recorded, predicted)
        ]
        rows.append(f"| `{recorded.summary.models[0].terms.model}` | {' | '.join(cells)} |")
    return "\n".join(rows)


def _check_total(row: dict) -> None:
    """Against the response's own total; Anthropic's have none, and their parts are summed."""
    fields = row["response"]["usage"]
    usage = read_usage(fields)
    total = fields.get("total_tokens") or fields.get("totalTokens")
    total = total or sum(count for name, count in fields.items() if name.endswith("_tokens"))
    assert usage is not None
    assert usage.prompt + usage.generated == total, row["source"]


def _check_costs(calls: list[dict], bill: kvsim.Bill) -> None:
    """OpenRouter's responses say what they cost."""
    if charged := sum(row["response"]["usage"].get("cost", 0) for row in calls):
        assert abs(bill.summary.total_cost - charged) < 1e-9


if __name__ == "__main__":
    print(table(Path(sys.argv[1])))

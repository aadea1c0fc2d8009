import pytest
from random_cases import write_rows


@pytest.fixture
def scenario(tmp_path):
    """Makes a scenario from rows of (arrival in ms, block ids, output tokens[, other fields]).

    An id covers 16 tokens, as a block does. A step takes 10 ms, and nothing overlaps.
    """

    def make(rows, kind="vllm", kv_tokens=1600, flags=(), **sections):
        rows = [
            {"timestamp": ms, "input_length": 16 * len(ids), "output_length": output}
            | {"hash_ids": list(ids)}
            | dict(*more)
            for ms, ids, output, *more in rows
        ]
        plain = {
            "vllm": {"block_size": 16, "async_scheduling": False},
            "sglang": {"page_size": 16, "disable_overlap_schedule": True},
        }
        trace = write_rows(tmp_path / "trace.jsonl", rows)
        return {
            "workload": {
                "trace": trace,
                "block_size": 16,
                "arrivals": "exact",
                "reuse_outputs": False,
            },
            "engine": {
                "kind": kind,
                "kv_tokens": kv_tokens,
                "flags": plain[kind] | dict(flags),
                "cost": {"step_ms": 10},
            },
            **sections,
        }

    return make

"""Request by request, against what the real vLLM and SGLang schedulers did."""

import csv
from pathlib import Path

import pytest

import kvsim

CASES = sorted(path.parent for path in Path(__file__).parent.glob("conformance/*/*/expected.csv"))


def first_difference(case, leaps=True):
    attempts = kvsim.run(case / "scenario.yaml", leaps=leaps).in_trace_order()
    with (case / "expected.csv").open(newline="") as file:
        recorded = list(csv.DictReader(file))
    for attempt, row in zip(attempts, recorded, strict=True):
        counts = {"cached_tokens": attempt.cached_tokens, "preemptions": attempt.preemptions}
        times_us = {
            "first_scheduled_us": attempt.scheduled_ps / 1e6,
            "first_token_us": attempt.first_token_ps / 1e6,
            "finished_us": attempt.finished_ps / 1e6,
        }
        for name, value in (counts | times_us).items():
            if abs(value - float(row[name])) > 0.001:
                return f"request {row['index']}: {name} is {value}, recorded {row[name]}"
    return None


@pytest.mark.parametrize("leaps", [True, False], ids=["leaps", "steps"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_recorded_case(case, leaps):
    assert first_difference(case, leaps) is None


def test_both_engines_have_cases():
    assert {case.parent.name for case in CASES} == {"vllm", "sglang"}

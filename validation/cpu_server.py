"""Replays and rollouts on real vLLM servers, predicted from the benchmarks of one."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from study import markdown

import kvsim
from kvsim.reports.wording import figure, share

FOLDER = Path(__file__).parents[1] / "examples/cpu-server"
COMMAND = "vllm serve model --block-size 32 --max-num-seqs 16 --max-num-batched-tokens 512"


def tables() -> dict[str, str]:
    calibration = kvsim.calibrate(
        FOLDER / "benchmarks",
        model=FOLDER / "config.json",
        gpu="cpu",
        command=COMMAND,
        kv_tokens=20_480,
        cache="cold",
    )
    with TemporaryDirectory() as scratch:
        kvsim.save_profile(calibration, profile := Path(scratch, "profile.yaml"))
        return {"replays": _replays(profile), "rollouts": _rollouts(profile)}


def _replays(profile: Path) -> str:
    rows = []
    for load in ("light", "heavy"):
        changes = {"engine.profile": profile, "workload.trace": FOLDER / load / "trace.jsonl.xz"}
        test = kvsim.backtest(FOLDER / "scenario.yaml", FOLDER / load / "measured.csv", changes)
        sides = (test.runs[0].measured, test.runs[0].predicted, test.faster, test.slower)
        same = share(test.same_cached_share)
        rows += [
            [load, "Token hit rate", *(share(each.token_hit_rate) for each in sides)],
            ["", "Requests with the server's cached tokens", "", same, "", ""],
            ["", "Mean TTFT, ms", *(figure(each.ttft_ms.mean) for each in sides)],
            ["", "Mean E2E, ms", *(figure(each.e2e_ms.mean) for each in sides)],
        ]
    return markdown(["Replay", "", "Measured", "Predicted", "Steps -10%", "Steps +10%"], rows)


def _rollouts(profile: Path) -> str:
    rows = []
    for load in ("light", "heavy"):
        folder = FOLDER / f"rollout-{load}"
        with (folder / "events.csv").open() as file:
            events = list(csv.DictReader(file))
        own = {"engine.profile": profile, "workload.trace": folder / "trace.jsonl.xz"}
        flushes = [
            {"at_s": each["time_s"], "flush": {"replica": each["replica"]}}
            for each in events
            if each["event"] == "flushed"
        ]
        bounds_s = [float(events[each]["time_s"]) for each in (0, -1)]
        recorded, simulated = (
            kvsim.backtest(
                FOLDER / "rollout.yaml", folder / "measured.csv", each, phases_s=bounds_s
            )
            for each in (own | {"fleet.router": "recorded", "changes": flushes}, own)
        )
        phases = zip(("before", "during", "after"), recorded.phases, simulated.phases, strict=True)
        for name, first, second in phases:
            sides = (first.run.measured, first.run.predicted, second.run.predicted, second.slower)
            hit_rates = [share(each.token_hit_rate) for each in sides]
            ttfts = [figure(each.ttft_ms.mean) for each in sides]
            rows.append([f"{load}, {name}", *hit_rates, *ttfts])
    ways = ("recorded", "own rollout", "and steps +10%")
    header = ["Phase", "Hit rate", *ways, "Mean TTFT, ms", *ways]
    return markdown(header, rows)

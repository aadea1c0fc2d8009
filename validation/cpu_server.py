"""Trace replays on a real vLLM server, predicted from its benchmarks alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

from study import markdown

import kvsim
from kvsim.reports.wording import figure, share

FOLDER = Path(__file__).parents[1] / "examples/cpu-server"
COMMAND = "vllm serve model --block-size 32 --max-num-seqs 16 --max-num-batched-tokens 512"


def table() -> str:
    calibration = kvsim.calibrate(
        FOLDER / "benchmarks",
        model=FOLDER / "config.json",
        gpu="cpu",
        command=COMMAND,
        kv_tokens=20_480,
        cache="cold",
    )
    rows = []
    with TemporaryDirectory() as scratch:
        kvsim.save_profile(calibration, profile := Path(scratch, "profile.yaml"))
        for load in ("light", "heavy"):
            changes = {
                "engine.profile": profile,
                "workload.trace": FOLDER / load / "trace.jsonl.xz",
            }
            test = kvsim.backtest(FOLDER / "scenario.yaml", FOLDER / load / "measured.csv", changes)
            sides = (test.runs[0].measured, test.runs[0].predicted, test.faster, test.slower)
            rows += [
                [load, "Token hit rate", *(share(each.token_hit_rate) for each in sides)],
                [
                    "",
                    "Requests with the server's cached tokens",
                    "",
                    share(test.same_cached_share),
                    "",
                    "",
                ],
                ["", "Mean TTFT, ms", *(figure(each.ttft_ms.mean) for each in sides)],
                ["", "Mean E2E, ms", *(figure(each.e2e_ms.mean) for each in sides)],
            ]
    return markdown(["Replay", "", "Measured", "Predicted", "Steps -10%", "Steps +10%"], rows)

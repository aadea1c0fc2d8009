"""Run every validation. Writes docs/accuracy.md, and the bundled profiles that it describes."""

import argparse
import json
import lzma
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import cpu_server
import forms
import kv_capacity
import llmd_routing
import provider_usage
import public_runs
import roofline
import ttl
from study import Study, markdown, median_table, signed

from kvsim.calibration.calibrate import Calibration
from kvsim.calibration.scores import Comparison, compare_runs, compare_steps
from kvsim.models.catalog import from_profile
from kvsim.models.timing import measured
from kvsim.reports.accuracy import TITLES
from kvsim.reports.wording import figure, share

ROOT = Path(__file__).parents[1]
STALL_S = 1.0  # over ten times gpt-oss-120b's longest step
Group = tuple[str, Sequence[Comparison]]


def bundle(study: Study) -> Calibration:
    calibration = study.calibrate()
    profile = study.profile(calibration)
    engine = profile.engine
    folder = ROOT / "kvsim/models/profiles" / (engine.model or "").replace("3.3-70B", "3.1-70B")
    folder.mkdir(exist_ok=True)
    path = folder / f"{engine.kind}-{engine.gpu}-tp{engine.flags.tp}.yaml"
    path.write_text(profile.to_yaml(), "utf-8")
    return calibration


def closed_loops(folder: Path) -> tuple[dict[str, str], list[Study]]:
    dense = [public_runs.benchmaq_vllm(folder, model) for model in public_runs.DENSE]
    pairs = list(public_runs.benchmaq_vllm_pairs(folder))
    calibrations = [bundle(study) for study in dense]
    groups: list[Group] = [(s.name, c.held_out) for s, c in zip(dense, calibrations, strict=True)]
    transferred: list[Group] = []
    for study, calibration in zip(pairs, calibrations, strict=True):
        timing = from_profile(study.server().engine, calibration.profile).timing
        transferred.append((study.name, compare_runs(study.bench(), timing, study.inputs.held_out)))
    by_load: list[Group] = [
        (
            str(users),
            [run for _, runs in groups for run in runs if run.name.endswith(f"_c{users}")],
        )
        for users in (10, 25, 50, 100, 200)
    ]
    moe = public_runs.benchmaq_vllm(folder, "gpt-oss-120b")
    moe_runs = moe.calibrate().held_out
    raw = folder / "benchmaq-vllm/raw"
    stalled = {path.name.split(".")[0]: stalled_s(path) for path in raw.glob("gpt-oss-120b/*/*")}
    shares = [stalled[run.name] / (run.measured.duration_s or 1) for run in moe_runs]
    stalls = list(zip(moe_runs, shares, strict=True))
    stall_rows = [
        [run.name, share(part), *signed(run)] for run, part in sorted(stalls, key=lambda p: p[1])
    ]
    parts = {
        "closed_loops": median_table("Deployment", [*groups, (moe.name, moe_runs)]),
        "transferred": median_table("Deployment", transferred),
        "by_load": median_table("Concurrency", by_load),
        "stalls": markdown(["Held-out run", "Time stalled", *TITLES.values()], stall_rows),
    }
    return parts, [*dense, moe, *pairs]


def stalled_s(path: Path) -> float:
    """The time in long silences, during which no request got any token."""
    run = json.loads(lzma.decompress(path.read_bytes()))
    requests = zip(run["start_times"], run["ttfts"], run["itls"], strict=True)
    tokens = sorted(
        at for sent, ttft, gaps in requests for at in accumulate(gaps, initial=sent + ttft)
    )
    return sum(b - a for a, b in pairwise(tokens) if b - a > STALL_S)


def bursts(folder: Path) -> tuple[str, list[Study]]:
    studies = [
        public_runs.benchmaq_sglang(folder, model) for model in ("Llama-3.1-70B", "Qwen3-8B")
    ]
    rows = []
    for study in studies:
        calibration = bundle(study)
        (run,) = calibration.held_out
        timing = measured(calibration.profile)
        ((attempts, _),) = study.bench().replay(timing, study.inputs.held_out)
        tokens = sum(each.request.input_tokens - each.cached_tokens for each in attempts)
        span_ps = max(each.first_token_ps for each in attempts) - attempts[0].arrival_ps
        # A full step of this burst's mean prompt: half cached, and then 2,048 tokens long.
        step_ps = timing.step_cost().step_ps(8192, 0, 16_384, 8192 * 1536)
        rates = (f"{tokens * 1e12 / span_ps:,.0f}", f"{8192e12 / step_ps:,.0f}")
        rows.append([study.name, *signed(run), *rates])
    header = ["Deployment", *TITLES.values(), "Prefill, whole burst", "Prefill, full step"]
    return markdown(header, rows), studies


def open_loops(folder: Path) -> tuple[dict[str, str], list[Study]]:
    blis = list(public_runs.blis(folder))
    groups: list[Group] = []
    for number, study in enumerate(blis):  # the first sweep of each model is bundled
        groups.append(
            (study.name, (study.calibrate() if number in (1, 2) else bundle(study)).held_out)
        )
    floods: list[Group] = [(name, runs[:1]) for name, runs in groups]
    stages: list[Group] = []
    medians_only = [public_runs.datacrunch(folder)]  # they leave prefill too open to be bundled
    families = [public_runs.inference_perf(folder), public_runs.lmbench(folder), medians_only]
    for family in families:
        first = family[0]
        timing = measured((first.calibrate() if family is medians_only else bundle(first)).profile)
        stages += [
            (each.name, compare_runs(each.bench(), timing, each.inputs.held_out)) for each in family
        ]
    parts = {
        "open_loops": median_table("Deployment", [*groups, *stages]),
        "stages": each_run([*floods, *stages]),
    }
    return parts, [*blis, *(study for family in families for study in family)]


def each_run(groups: Iterable[Group]) -> str:
    rows = [
        [
            name * (number == 0),
            run.name,
            figure(run.measured.output_tokens_per_s),
            figure(run.measured.ttft_ms.mean),
            *signed(run),
        ]
        for name, runs in groups
        for number, run in enumerate(runs)
    ]
    return markdown(
        ["Deployment", "Run", "Measured tokens/s", "Measured TTFT, ms", *TITLES.values()], rows
    )


def single_steps(folder: Path) -> str:
    study, held_out = public_runs.one_batch(folder)
    score = compare_steps(held_out, measured(bundle(study).profile))
    median, mean = share(score.median_error), share(score.mean_error)
    return f"{median} at the median and {mean} on average, over {score.steps} steps"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds measurements/ and traces/")
    data = parser.parse_args().data
    folder = data / "measurements"
    closed, closed_studies = closed_loops(folder)
    burst_table, burst_studies = bursts(folder)
    opened, open_studies = open_loops(folder)
    others = [*closed_studies, *burst_studies, *open_studies, *public_runs.llmservingsim(folder)]
    page = (
        Path(__file__)
        .with_name("accuracy.txt")
        .read_text("utf-8")
        .format(
            **closed,
            **opened,
            bursts=burst_table,
            single_steps=single_steps(folder),
            forms=forms.table(folder),
            **cpu_server.tables(),
            routing=llmd_routing.table(),
            ttl=ttl.table(data),
            provider_usage=provider_usage.table(data / "traces"),
            kv_capacity=kv_capacity.table(data),
            roofline=roofline.table(data),
            uncalibrated=median_table(
                "Deployment",
                [(f"{each.options['kind']}: {each.name}", each.estimated()) for each in others],
            ),
        )
    )
    (ROOT / "docs/accuracy.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()

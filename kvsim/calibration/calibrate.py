"""Runs of one server become its profile."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from kvsim.answer import Shown
from kvsim.calibration.advice import best_further_run, open_terms
from kvsim.calibration.fit import Fit
from kvsim.calibration.inputs import Inputs
from kvsim.calibration.priors import Prior
from kvsim.calibration.replay import Bench
from kvsim.calibration.residuals import Evidence
from kvsim.calibration.scores import (
    Comparison,
    StepComparison,
    compare_runs,
    compare_steps,
    median_errors,
)
from kvsim.calibration.server import Measured, cache_state, replay_settings
from kvsim.models.cost import StepRange
from kvsim.models.hardware import Hardware
from kvsim.models.peaks import arithmetic_bound, bandwidth_bound, lone_token_ms
from kvsim.models.profile import FittedRange, Profile
from kvsim.models.settings import version_of
from kvsim.models.timing import Timing
from kvsim.scenario.errors import InputError
from kvsim.scenario.types import Cost
from kvsim.sim.simulation import collector_paused

_DIGITS = 4
_POOR_FIT = 0.15


class Calibration(Shown, Struct, frozen=True, dict=True):
    profile: Profile
    runs: list[Comparison]  # that were fitted
    steps: list[StepComparison]
    held_out: list[Comparison]  # or else each fitted run, as the others predict it
    open_terms: list[str]  # that the runs say little of
    next_run: str | None  # the command of the benchmark that would help most
    notes: list[str]


def calibrate_runs(
    inputs: Inputs,
    server: Measured,
    cache: str | None,
    on_round: Callable[[int], None] = lambda _: None,
    advise: bool = True,
) -> Calibration:
    engine, shape, replicas = server
    if not inputs.fitted and not inputs.steps:
        raise InputError("no run is left to fit")
    notes = inputs.notes()
    settings = replay_settings(engine, shape, None, notes)
    bench = Bench(
        inputs.runs, settings, cache_state(inputs.runs, cache, settings.caching), replicas
    )
    prior = Prior(engine, shape)
    with collector_paused():
        fit = Fit(Evidence(bench, inputs.fitted, inputs.steps), prior, on_round)
        timing = prior.timing(fit.point, _DIGITS)
        if prior.hardware:
            _check_peaks(timing.cost, prior.hardware)
        runs = compare_runs(bench, timing, inputs.fitted)
        method, held_out = "held-out runs", compare_runs(bench, timing, inputs.held_out)
        if not held_out and len(inputs.fitted) > 2:
            method = "each run left out"
            for block, number in enumerate(inputs.fitted):
                held_out += compare_runs(bench, prior.timing(fit.without(block)), [number])
        covariance = fit.covariance()
        further = best_further_run(prior, fit.point, covariance, settings) if advise else None
        fitted_range = _fitted_range(bench, inputs, timing)

    profile = Profile(
        format=1,
        source=inputs.source(),
        engine=replace(engine, version=engine.version or "{}.{}".format(*version_of(engine))),
        cost=timing.cost,
        front_end=timing.front_end,
        range=fitted_range,
        error=median_errors(held_out, method),
        context_tokens=shape.context_tokens if shape else None,
        caveats=tuple(_caveats(server, prior, runs, bool(inputs.fitted))),
    )
    steps = [compare_steps(each, timing) for each in inputs.steps]
    command = further.command(engine) if further else None
    terms = open_terms(prior, covariance)
    return Calibration(profile, runs, steps, held_out, terms, command, [*profile.caveats, *notes])


def _fitted_range(bench: Bench, inputs: Inputs, timing: Timing) -> FittedRange:
    seen = StepRange(0, 0, 0, 0)
    list(bench.replay(timing, inputs.fitted, seen=seen))
    for step in (step for each in inputs.steps for step in each.steps):
        seen.include(step.prefill_tokens, step.decoders, step.context_tokens, step.attention_pairs)
    return FittedRange(seen.tokens, seen.decoders, seen.context_tokens, seen.pairs)


def _check_peaks(cost: Cost, hardware: Hardware) -> None:
    gpus = f"{hardware.flags.tp} x {hardware.gpu.name}"
    check = "--model, --gpu, --tp and the weights' type"
    least_ms = arithmetic_bound(hardware).per_token_ms
    if cost.per_token_ms < least_ms:
        rates = (
            f"{1000 / cost.per_token_ms:,.0f} tokens a second; {gpus} can do {1000 / least_ms:,.0f}"
        )
        raise InputError(
            f"these runs prefill {rates}. Did they hit a warm cache? Else check {check}"
        )
    least_ms = lone_token_ms(bandwidth_bound(hardware))
    if lone_token_ms(cost) < least_ms:
        times = f"{lone_token_ms(cost):.3g} ms; {gpus} need {least_ms:.3g} ms to read the weights"
        raise InputError(
            f"these runs decode a token in {times}. Was it speculative? Else check {check}"
        )


def _caveats(
    server: Measured, prior: Prior, runs: Sequence[Comparison], clients: bool
) -> list[str]:
    caveats = []
    if prior.hardware is None:
        what = f"'{server.engine.gpu}' is not a known GPU"
        if server.shape is None:
            what = f"'{server.engine.model}' is not a known model"
        caveats.append(f"{what}, so no data sheet guided this fit: trust it only in its range.")
    if not clients:
        caveats.append("Only steps were timed, so the time outside them is a typical server's.")
    if poor := [each.name for each in runs if abs(each.errors.get("e2e", 0)) > _POOR_FIT]:
        caveats.append(
            f"The fit misses the mean E2E of {', '.join(poor[:5])} by over {_POOR_FIT:.0%}: a"
            " stall, a cache that was not as stated, or a limit that --command does not give."
        )
    return caveats

"""How well does a profile predict measured runs?"""

from os import PathLike
from pathlib import Path

from msgspec import Struct, to_builtins

from kvsim.answer import Shown, repeatable
from kvsim.calibration.inputs import Files, Inputs, read_inputs
from kvsim.calibration.replay import Bench
from kvsim.calibration.scores import (
    Comparison,
    StepComparison,
    compare_runs,
    compare_steps,
    median_errors,
)
from kvsim.calibration.server import cache_state, describe_server, replay_settings
from kvsim.models.catalog import from_profile
from kvsim.models.profile import Errors, Profile, read_profile
from kvsim.scenario.errors import InputError
from kvsim.sim.simulation import collector_paused


class Validation(Shown, Struct, frozen=True, dict=True):
    runs: list[Comparison]
    steps: list[StepComparison]
    median_error: Errors | None
    notes: list[str]


@repeatable
def validate(
    profile: str | PathLike[str] | Profile,
    files: Files,
    *,
    cache: str | None = None,
    warmup: Files = (),
    command: str | None = None,
    kv_tokens: int | None = None,
    replicas: int | None = None,
) -> Validation:
    """Replay benchmark runs with a profile. `command` and `kv_tokens` describe their server, if it
    differed from the one that the profile was measured on. Bad input raises InputError."""
    if not isinstance(profile, Profile):
        profile = read_profile(Path(profile))
    inputs = read_inputs(files, warmup=warmup)
    return validate_runs(profile, inputs, cache, command, kv_tokens, replicas)


def validate_runs(
    profile: Profile,
    inputs: Inputs,
    cache: str | None,
    command: str | None = None,
    kv_tokens: int | None = None,
    replicas: int | None = None,
) -> Validation:
    if not inputs.fitted and not inputs.steps:
        raise InputError("no run is left to compare")
    known = profile.engine
    options = {"model": known.model, "flags": to_builtins(known.flags)} if command is None else {}
    engine, shape, replicas = describe_server(
        inputs.runs,
        replicas,
        kind=known.kind,
        gpu=known.gpu,
        command=command,
        kv_tokens=kv_tokens,
        **options,
    )
    engine, timing, _, context_tokens = from_profile(engine, profile)
    notes = inputs.notes()
    if timing.basis == "transferred":
        notes.append("These runs had another set-up, so the profile was scaled to it.")
    settings = replay_settings(engine, shape, context_tokens, notes)
    cache = cache_state(inputs.runs, cache, settings.caching)
    with collector_paused():
        runs = compare_runs(Bench(inputs.runs, settings, cache, replicas), timing, inputs.fitted)
    steps = [compare_steps(each, timing) for each in inputs.steps]
    return Validation(runs, steps, median_errors(runs, "these runs"), notes)

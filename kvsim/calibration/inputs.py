"""The result files of a command, and the part that each run plays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from kvsim.calibration.readers import read_results
from kvsim.calibration.runs import Run, Steps
from kvsim.scenario.errors import InputError

Files = str | PathLike[str] | Iterable[str | PathLike[str]]


class Inputs(NamedTuple):
    """Runs in the order they ran. Those neither fitted nor held out only warm the cache."""

    runs: list[Run]
    fitted: Sequence[int]
    held_out: Sequence[int] = ()
    steps: Sequence[Steps] = ()

    def source(self) -> str:
        tools = Counter(self.runs[number].tool for number in self.fitted)
        parts = [f"{count} {tool} run{'s' * (count > 1)}" for tool, count in tools.items()]
        parts += [f"{len(each.steps):,} steps of {each.tool}" for each in self.steps]
        return f"fitted on {', '.join(parts)}"

    def notes(self) -> list[str]:
        """Each note once, with the runs that it applies to."""
        owners: dict[str, list[str]] = {}
        results: list[Run | Steps] = [*self.runs, *self.steps]
        for each in results:
            for note in each.notes:
                owners.setdefault(note, []).append(each.name)
        for run in self.runs:
            if run.failed:
                note = f"{run.failed:,} failed requests are left out of the replay"
                owners.setdefault(note, []).append(run.name)
        return [f"{', '.join(names)}: {note}." for note, names in owners.items()]


def read_inputs(files: Files, holdout: Files = (), warmup: Files = ()) -> Inputs:
    """A held-out or warm-up file keeps its place among `files`, or else comes last or first."""
    given, held, warm = (paths_of(each) for each in (files, holdout, warmup))
    listed = {path.resolve() for path in given}
    paths = [
        *(path for path in warm if path.resolve() not in listed),
        *given,
        *(path for path in held if path.resolve() not in listed),
    ]
    held_paths, warm_paths = ({path.resolve() for path in each} for each in (held, warm))
    runs: list[Run] = []
    steps: list[Steps] = []
    fitted: list[int] = []
    held_out: list[int] = []
    read: set[tuple[str, str]] = set()
    for path in paths:
        for each in read_results([path]):
            if (identity := (str(Path(each.where).resolve()), each.name)) in read:
                raise InputError("is given twice; list the files one by one", each.where)
            read.add(identity)
            if isinstance(each, Steps):
                if path.resolve() in held_paths | warm_paths:
                    raise InputError("has steps, not runs; score it with `kvsim validate`", path)
                steps.append(each)
                continue
            if path.resolve() not in warm_paths:
                (held_out if path.resolve() in held_paths else fitted).append(len(runs))
            runs.append(each)
    return Inputs(runs, fitted, held_out, steps)


def paths_of(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(each) for each in files]

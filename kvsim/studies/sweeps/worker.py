"""A process that computes one point after another, and the handle by which it is driven.

It is a fresh interpreter that never imports the caller's script, so scripts need no main guard. A
point that ends it takes nothing else along, and it ends when its caller does.
"""

import gc
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Lock

from kvsim.scenario.errors import InputError
from kvsim.scenario.paths import with_paths
from kvsim.scenario.types import Scenario
from kvsim.sim.fleet.routers import register_router
from kvsim.studies.sweeps.inputs import Digests, code_digest
from kvsim.studies.sweeps.measure import Outcome
from kvsim.studies.sweeps.plan import Job
from kvsim.traces.trace import Trace
from kvsim.traces.workload import load_trace

_TRIES = 2
_START = f"from {__name__} import serve; serve()"


class Worker:
    """One thread may `compute`, and any other may `close`."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._lock = Lock()
        self._closed = False

    def compute(self, job: Job, copies: str = "") -> Outcome:
        """`copies` is a folder that has the job's files under their own full paths."""
        status = None
        for _ in range(_TRIES):
            with self._lock:
                if self._closed:
                    break
                process = self._process = self._process or _start()
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump((job, copies), process.stdin)
                process.stdin.flush()
                outcome: Outcome = pickle.load(process.stdout)
                return outcome
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self._stop()
                status = process.returncode
        return Outcome(error=f"its process died twice (status {status}); is memory short?")

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process:
                process.kill()
                process.wait()
                with suppress(OSError), process:  # closes the pipes
                    pass


def _start() -> Popen[bytes]:
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return Popen(
        [sys.executable, "-P", "-c", _START],
        stdin=PIPE,
        stdout=PIPE,
        env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the caller, which then ends its workers
    )


def copy_of(path: str, copies: str) -> Path:
    return Path(copies, *Path(path).parts[1:])


def serve() -> None:
    answers = os.dup(1)
    os.dup2(2, 1)  # a router may print
    gc.disable()
    bench = _Bench()
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), open(answers, "wb") as out:
        while True:
            pickle.dump(bench.outcome(*pickle.load(sys.stdin.buffer)), out)
            out.flush()
            gc.collect()


class _Bench:
    """Keeps the last trace, since the jobs that share one come in a row."""

    def __init__(self) -> None:
        self._digests = Digests()
        self._traffic = ""
        self._trace: Trace | InputError | None = None

    def outcome(self, job: Job, copies: str) -> Outcome:
        try:
            outcome = self._compute(job, copies)
        except InputError as error:
            outcome = Outcome(error=str(error))
        except Exception as error:  # a fault at one point must not end the others
            outcome = Outcome(error=f"{type(error).__name__}: {error}")
        if not copies:
            return outcome
        notes = [note.replace(copies, "") for note in outcome.notes]
        return Outcome(outcome.figures, notes, outcome.error and outcome.error.replace(copies, ""))

    def _compute(self, job: Job, copies: str) -> Outcome:
        if job.code != code_digest():
            raise InputError("the worker has another version of kvsim")
        scenario = job.scenario
        if copies:

            def moved(_: str, path: str) -> str:
                is_copied = os.path.isabs(path) and copy_of(path, copies).exists()
                return str(copy_of(path, copies)) if is_copied else path

            scenario = with_paths(scenario, moved)
        if job.router:
            register_router(scenario.fleet.router)(pickle.loads(job.router))
        self._verify(job, copies)
        outcome = job.measure.compute(scenario, self._trace_of(job, scenario))
        self._verify(job, copies)
        return outcome

    def _verify(self, job: Job, copies: str) -> None:
        for path, digest in job.files.items():
            if self._digests.of(str(copy_of(path, copies)) if copies else path) != digest:
                self._traffic = ""
                raise InputError("is not as it was when the sweep began", path)

    def _trace_of(self, job: Job, scenario: Scenario) -> Trace:
        if job.traffic != self._traffic:
            self._traffic, self._trace = "", None
            gc.unfreeze()
            gc.collect()
            try:
                self._trace = load_trace(scenario.workload, scenario.seed, lambda _: None)
            except InputError as error:
                self._trace = InputError(error.cause, error.where, error.key)
            self._traffic = job.traffic
            gc.freeze()  # so that collecting after each point does not walk the trace
        if isinstance(self._trace, Trace):
            return self._trace
        raise self._trace or AssertionError

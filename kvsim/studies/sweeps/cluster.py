"""Points on a Dask cluster, whose workers need share no files with this machine.

Each Dask thread drives a process of its own. So threads run in parallel, a long point does not
stop the worker's heartbeat, and a point that crashes does not take the worker down.
"""

import os
import shutil
from collections.abc import Generator, Sequence
from contextlib import suppress
from logging import CRITICAL
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import mkdtemp
from threading import get_ident
from time import monotonic
from typing import Any

from distributed import Client, WorkerPlugin, get_worker
from distributed.utils import silence_logging_cmgr

from kvsim.scenario.errors import InputError
from kvsim.studies.sweeps.inputs import code_digest
from kvsim.studies.sweeps.measure import Outcome
from kvsim.studies.sweeps.plan import Job
from kvsim.studies.sweeps.worker import Worker, copy_of

MAX_SHIPPED_BYTES = 2**30
CONNECT_S = 10
NO_WORKERS_S = 300
_POLL_S = 5


class _Station(WorkerPlugin):
    """One sweep's files and processes on a Dask worker. The scheduler gives it to latecomers."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self._files = files
        self._copies = ""
        self._workers: dict[int, Worker] = {}

    def setup(self, worker: Any) -> None:
        if self._files:
            self._copies = mkdtemp(prefix="kvsim-", dir=worker.local_directory)
        while self._files:
            path, content = self._files.popitem()
            copy = copy_of(path, self._copies)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)

    def teardown(self, worker: Any) -> None:
        for each in [*self._workers.values()]:
            each.close()
        if self._copies:
            shutil.rmtree(self._copies, ignore_errors=True)

    def compute(self, job: Job) -> Outcome:
        return self._workers.setdefault(get_ident(), Worker()).compute(job, self._copies)


def _compute(station: str, job: "_Sealed") -> Outcome:
    plugin = get_worker().plugins.get(station)
    if not isinstance(plugin, _Station):
        return Outcome(error="its Dask worker did not receive the sweep's files")
    return plugin.compute(job.job)


class _Sealed:
    """Dask would take a tuple apart, in search of tasks."""

    def __init__(self, job: Job) -> None:
        self.job = job


def on_cluster(jobs: Sequence[Job], address: str) -> Generator[tuple[Job, Outcome], None, None]:
    """Starts the jobs in about their order, and gives each as it finishes."""
    origin = f"--scheduler {address}"
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except Exception as error:  # Dask has no one type for a bad address or a mismatched peer
        raise InputError(f"no Dask scheduler answers: {error}", origin) from None
    files = {path: digest for job in jobs for path, digest in job.files.items()}
    station = f"kvsim-{client.id}"
    try:
        _check_versions(client, origin)
        client.register_plugin(_Station(_contents(files)), name=station)
        yield from _outcomes(client, jobs, station, origin)
    except OSError as error:
        raise InputError(f"the cluster failed: {error}", origin) from None
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(station)
        with silence_logging_cmgr(CRITICAL):  # Dask logs a traceback if it was reconnecting
            client.close()


def _outcomes(
    client: Client, jobs: Sequence[Job], station: str, origin: str
) -> Generator[tuple[Job, Outcome], None, None]:
    finished = SimpleQueue[Any]()
    futures = {}
    for order, job in enumerate(jobs):
        key = f"{station}-{order}"
        future = client.submit(_compute, station, _Sealed(job), key=key, priority=-order)
        futures[future] = job
        future.add_done_callback(finished.put)
    last_seen = monotonic()
    while futures:
        if client.status != "running":
            raise InputError("the scheduler has gone", origin)
        try:
            future = finished.get(timeout=_POLL_S)
        except Empty:
            if client.status == "running" and client.nthreads():
                last_seen = monotonic()
            elif monotonic() - last_seen > NO_WORKERS_S:
                raise InputError(f"has had no workers for {NO_WORKERS_S} s", origin) from None
            continue
        if future.cancelled():
            raise InputError("the scheduler has gone, or has cancelled the sweep", origin)
        try:
            outcome = future.result(timeout=NO_WORKERS_S)
        except Exception as error:  # such as KilledWorker, once Dask has tried other workers
            outcome = Outcome(error=f"{type(error).__name__}: {error}")
        last_seen = monotonic()
        future.release()
        yield futures.pop(future), outcome


def _contents(files: dict[str, str]) -> dict[str, bytes]:
    """Empty if they are too large to send; workers must then have them at the same paths."""
    if sum(map(os.path.getsize, files)) > MAX_SHIPPED_BYTES:
        return {}
    return {path: Path(path).read_bytes() for path in files}


def _check_versions(client: Client, origin: str) -> None:
    def version() -> str:  # nested, so that it travels as code to a machine without kvsim
        try:
            from kvsim.studies.sweeps import inputs
        except ImportError:
            return ""
        return inputs.code_digest()

    found = {"the scheduler": client.run_on_scheduler(version)}
    found |= {f"worker {name}": each for name, each in client.run(version).items()}
    for name, digest in found.items():
        if digest != code_digest():
            has = "another version of kvsim" if digest else "no kvsim that can sweep"
            raise InputError(f"{name} has {has}; install the same one everywhere", origin)

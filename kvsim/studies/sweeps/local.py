"""Points on this machine's cores."""

import os
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from kvsim.studies.sweeps.measure import Outcome
from kvsim.studies.sweeps.plan import Job
from kvsim.studies.sweeps.worker import Worker


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def on_cores(jobs: Sequence[Job], cores: int) -> Generator[tuple[Job, Outcome], None, None]:
    """Starts the jobs in order, and gives each as it finishes. Closing it ends the workers."""
    waiting = deque(jobs)
    finished = SimpleQueue[tuple[Job, Outcome]]()

    def drive(worker: Worker) -> None:
        with suppress(IndexError):
            while job := waiting.popleft():
                try:
                    finished.put((job, worker.compute(job)))
                except Exception as error:  # or the caller would wait for ever
                    finished.put((job, Outcome(error=f"no worker could take it: {error}")))

    workers = [Worker() for _ in jobs[:cores]]
    try:
        for worker in workers:
            Thread(target=drive, args=[worker], daemon=True).start()
        for _ in jobs:
            yield finished.get()
    finally:
        waiting.clear()
        for worker in workers:
            worker.close()

"""Runs a sweep's units of work: here, in a pool of processes, or on the user's executor.

A worker keeps the job after its first unit, so that the network and the data travel once to each.
"""

import os
import signal
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

import loky

from deepcover_lab.coverage.blas import one_blas_thread
from deepcover_lab.network.graph import Engine
from deepcover_lab.search.incumbents import Proposals
from deepcover_lab.search.plan import Plan
from deepcover_lab.search.task import Pairs, Task

POOL_PAYS_S = 3.0  # of work left; starting the processes takes about a third of this
POOL_BYTES = 2**31  # for all the workers' copies of the job
POLL_S = 0.1
KEPT_JOBS = 2
MAX_RESTARTS = 3

type Units = deque[tuple[int, Pairs]]
_jobs: dict[str, Job] = {}  # in a worker


@dataclass(frozen=True, eq=False)
class Job:
    task: Task
    plan: Plan
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def search(
        self, pairs: Pairs, engine: Engine | None = None, cancelled: Callable[[], bool] = bool
    ) -> Proposals:
        with one_blas_thread():
            return self.plan.search(self.task, pairs, engine or self.task.network, cancelled)


def run_units(
    job: Job, units: Units, model: Engine, workers: int | None, executor: Any, cancelled: Callable[[], bool]
) -> Generator[tuple[int, Proposals]]:
    """Each unit's number with its proposals, in any order. Whatever the workers leave is done here."""
    may_share = not job.plan.on_model and job.task.domain.valid is None  # the user's function stays here
    if executor is not None and may_share:
        executor, slots = _as_executor(executor)
        yield from _spread(job, units, executor, workers or slots, cancelled)
        may_share = False
    job_bytes = sum(u.nbytes for u in job.task.starts.u.values()) + job.task.starts.x.nbytes
    count = workers or min(loky.cpu_count(), POOL_BYTES // job_bytes)
    started, done = time.perf_counter(), 0
    while units and not cancelled():
        time_left = (time.perf_counter() - started) / done * len(units) if done > 1 else 0
        if may_share and min(count, len(units)) > 1 and (workers or time_left > POOL_PAYS_S):
            yield from _in_a_pool(job, units, min(count, len(units)), cancelled)
            may_share = False
            continue
        number, pairs = units.popleft()
        found = job.search(pairs, model if job.plan.on_model else None, cancelled)
        done += 1
        if not cancelled():
            yield number, found


def _in_a_pool(
    job: Job, units: Units, count: int, cancelled: Callable[[], bool]
) -> Iterator[tuple[int, Proposals]]:
    for _ in range(MAX_RESTARTS):
        one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
        pool = loky.ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=one_thread)
        try:
            yield from _spread(job, units, pool, count, cancelled)
        finally:
            pool.shutdown(kill_workers=True)
        if not units or cancelled():
            return


def _spread(
    job: Job, units: Units, executor: Executor, slots: int, cancelled: Callable[[], bool]
) -> Iterator[tuple[int, Proposals]]:
    """Returns early if the executor breaks. Units that it did not finish are put back."""
    running: dict[Future[Any], tuple[int, Pairs]] = {}
    failed: list[tuple[int, Pairs]] = []
    job = replace(job, task=replace(job.task))  # without what has been cached on it
    owed = slots  # how many workers are thought to lack the job
    try:
        while (units or running) and not cancelled():
            while units and len(running) < slots + (owed <= 0):
                running[executor.submit(_work, job.key, job if owed > 0 else None, units[0][1])] = units[0]
                units.popleft()
                owed = max(owed - 1, 0)
            for future in wait(running, POLL_S, FIRST_COMPLETED).done:
                try:
                    found = future.result()
                except BrokenExecutor:
                    raise
                except (Exception, CancelledError) as error:
                    _report(error)
                    failed.append(running.pop(future))
                    continue
                unit = running.pop(future)
                if found is None:
                    units.appendleft(unit)
                    owed += 1
                else:
                    yield unit[0], found
    except RuntimeError as error:  # broken, or shut down
        _report(error)
    finally:
        for future in running:
            future.cancel()
        units.extend([*running.values(), *failed])


def _work(key: str, job: Job | None, pairs: Pairs) -> Proposals | None:
    """None asks for the job."""
    if job is not None:
        _jobs.setdefault(key, job)
        for old in list(_jobs)[:-KEPT_JOBS]:
            _jobs.pop(old, None)
    known = _jobs.get(key, job)
    return known.search(pairs) if known else None


def _as_executor(executor: Any) -> tuple[Executor, int]:
    """With how many units it runs at once. A Dask client is taken too."""
    client = getattr(executor, "_client", executor)
    if hasattr(client, "get_executor"):
        return client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
    return executor, getattr(executor, "_max_workers", None) or loky.cpu_count()


def _report(error: BaseException) -> None:
    warnings.warn(
        f"A worker was lost ({type(error).__name__}). The work it had in hand is done again.", stacklevel=2
    )


def _follow(parent: int) -> None:
    """Leave interrupts to the parent, and end when it does, however it dies."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()

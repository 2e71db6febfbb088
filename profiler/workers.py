"""Runs jobs in parallel, on this machine's cores or on a cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import islice
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, TypeVar, overload

from streamscope.profiler.cluster import RunJob, WorkerLost, connect

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_PROCESSES = 32  # with more, the work that only the parent can do takes most of the time
PROCESS_BYTES = 2**27  # the memory that a worker needs before its job does
BYTES_PER_PROCESS = 48 * 2**20  # one process reads this much of a trace while another starts
USUAL_COMPRESSION = 16  # how many times as large a trace is as its compressed file
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_FALLBACK_LOCK = threading.Lock()
_MOST_THREADS = 4  # with more, they mostly wait for the GIL


@dataclass
class _SharedPool:
    """Holds the processes of a `worker_pool` block. They start when they are first needed."""

    stack: ExitStack
    executor: Executor | None = None
    size: int = 0


_SHARED_POOL: ContextVar[_SharedPool | None] = ContextVar("shared_pool", default=None)
_EARLY_POOLS: list[_SharedPool] = []  # from `start_early`, until a `worker_pool` block takes one


def cores() -> int:
    """Return the number of cores to use; 1 inside a worker."""
    if multiprocessing.parent_process():
        return 1
    from loky import cpu_count

    return int(min(cpu_count(), MAX_PROCESSES))


def process_count(wanted: int, job_bytes: int = 0) -> int:
    """Return how many of the wanted processes get a core, and fit in half of the free memory."""
    if wanted <= 1 or cores() == 1:
        return 1
    return max(min(wanted, cores(), _free_memory() // 2 // (PROCESS_BYTES + job_bytes)), 1)


def _free_memory() -> int:
    """Return the bytes of memory that are available, or a container's limit if that is lower."""
    import psutil

    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            free = min(free, int(Path(limit).read_text()))
    return int(free)


@contextmanager
def processes(count: int, module: str | None = None) -> Iterator[Executor]:
    """Start worker processes that import `module` at once, and stop them when the block ends.

    Unlike Python's own, loky's neither fork a server's threads nor run a user's script again.
    """
    from loky import ProcessPoolExecutor

    quiet = {"OPENBLAS_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
    pool = ProcessPoolExecutor(count, env=quiet, initializer=_set_up, initargs=[module])
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _set_up(module: str | None) -> None:
    for name in filter(None, ("streamscope.profiler.worker_setup", module)):
        import_module(name)


@contextmanager
def worker_pool() -> Iterator[None]:
    """Let all calls of `parallel_map` in this block share their processes, to start them once."""
    try:
        pool = _EARLY_POOLS.pop()
    except IndexError:
        pool = _SharedPool(ExitStack())
    with pool.stack:
        pool.stack.callback(_SHARED_POOL.reset, _SHARED_POOL.set(pool))
        yield


def start_pool(count: int, module: str) -> None:
    """Start the workers of a `worker_pool` block ahead of their jobs, unless they are running."""
    if (pool := _SHARED_POOL.get()) and not pool.executor:
        _start(pool, count, module)


def start_early(count: int, module: str) -> None:
    """Start the workers of the next `worker_pool` block. Call `stop_early` in case none comes."""
    _EARLY_POOLS.append(pool := _SharedPool(ExitStack()))
    _start(pool, count, module)


def stop_early() -> None:
    while _EARLY_POOLS:
        _EARLY_POOLS.pop().stack.close()


def _start(pool: _SharedPool, count: int, module: str | None = None) -> Executor:
    pool.executor, pool.size = pool.stack.enter_context(processes(count, module)), count
    with _interrupts_held(), suppress(BrokenProcessPool):
        pool.executor.submit(int)  # loky starts its processes at the first job
    return pool.executor


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Hold Ctrl+C back during the block. New processes inherit that, and so print no traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    with suppress(OSError):  # starting the workers will fail too
        resource_tracker.ensure_running()  # it unblocks the signal when it starts
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@overload
def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], *, work_here: bool
) -> Generator[Result, None, None]: ...


@overload
def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], cluster: str | None, *, job_bytes: int = 0
) -> Generator[Result | WorkerLost, None, None]: ...


def parallel_map(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    cluster: str | None = None,
    *,
    work_here: bool = False,
    job_bytes: int = 0,
) -> Generator[Result | WorkerLost, None, None]:
    """Yield the result of each job, in the order of the jobs.

    Only one job more than there are workers is in flight, so results do not pile up. If a local
    worker dies, its job runs in this process. On a cluster, its result is a `WorkerLost`.

    `work_here` is for a caller that keeps all results, such as the chunks of one file. Then all
    jobs are queued at once, and this process runs some of them while the workers start and work.

    `job_bytes` is the memory that the largest job may need. It limits how many run at once.
    """
    count = process_count(len(jobs), job_bytes)
    if not jobs or (not cluster and count == 1):
        yield from map(work, jobs)
        return
    with ExitStack() as stack:
        # The stack unwinds from the end: it cancels queued jobs, stops the workers, and only then
        # waits for the threads, each of which waits for a worker.
        thread_stack = stack.enter_context(ExitStack())
        run, workers = _start_workers(stack, count - 1 if work_here else count, cluster)
        # Spare threads make sure that a worker has its next job at hand.
        thread_count = 2 * workers if work_here else workers + 1
        threads = thread_stack.enter_context(ThreadPoolExecutor(thread_count))
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)

        submitted = ((job, threads.submit(run, work, job)) for job in jobs)
        in_flight = deque(islice(submitted, len(jobs) if work_here else thread_count))
        while in_flight:
            if work_here and not in_flight[0][1].done() and _run_queued_job(work, in_flight):
                continue
            try:
                yield in_flight.popleft()[1].result()
            except WorkerLost as lost:
                yield lost
            in_flight.extend(islice(submitted, 1))


def threaded_map(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Yield the results in order, from threads. It suits work that Arrow does outside the GIL.

    Only a few jobs are begun ahead, so that their results do not pile up in memory.
    """
    begun: deque[Future[Result]] = deque()
    count = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(count) as threads:
        for job in jobs:
            begun.append(threads.submit(work, job))
            if len(begun) > count + 1:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()


def _start_workers(stack: ExitStack, count: int, cluster: str | None) -> tuple[RunJob, int]:
    """Return a function that runs one job on a worker, and the number of workers."""
    if cluster:
        return stack.enter_context(connect(cluster))
    pool = _SHARED_POOL.get() or _SharedPool(stack)
    return partial(_run_in_process, pool.executor or _start(pool, count)), pool.size


def _run_in_process(pool: Executor, work: Callable[[Job], Result], job: Job) -> Result:
    try:
        return pool.submit(work, job).result()
    except BrokenProcessPool:  # the system killed the worker, or would not start it
        with _FALLBACK_LOCK:  # one job at a time, because memory may be short
            return work(job)


def _run_queued_job(work: Callable[[Job], Any], in_flight: deque[tuple[Job, Future[Any]]]) -> bool:
    """Run the first job that no worker has taken yet. Return False if there is none."""
    for index, (job, future) in enumerate(in_flight):
        if future.cancel():
            finished: Future[Any] = Future()
            finished.set_result(work(job))
            in_flight[index] = job, finished
            return True
    return False

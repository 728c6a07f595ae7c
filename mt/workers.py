"""A thread for each core. At these sizes, that beats sharing every operation among the cores."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

MOST_WORKERS = 8  # Python itself is about a tenth of the work, and only one thread can run it


def worker_count(device: torch.device) -> int:
    return min(torch.get_num_threads(), MOST_WORKERS) if device.type == "cpu" else 1


def parallel_map[Job, Result](work: Callable[[Job], Result], jobs: Sequence[Job], device: torch.device) -> list[Result]:
    """The result of each job. They start in the order given, so put the long ones first."""
    if len(jobs) < 2 or worker_count(device) < 2:
        return list(map(work, jobs))
    try:
        results = _pool(worker_count(device)).map(work, jobs)
    except RuntimeError:  # once the main thread has ended, a pool takes no more
        results = map(work, jobs)
    return list(results)


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    threads, pool, together = torch.get_num_threads(), ThreadPoolExecutor(size), threading.Barrier(size)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call sets its count from the process's
        torch.set_num_threads(threads // size)
        together.wait()

    list(pool.map(start, range(size)))
    torch.set_num_threads(threads)  # threads that start later take the last count set
    return pool


def _after_fork() -> None:
    """A forked process has none of its parent's threads, and torch would wait for them for ever."""
    _pool.cache_clear()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
if multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork":  # forked before this import
    _after_fork()

"""Compiling the kernels of a sweep's later shapes on cores that would be idle.

Only an operator's tiling knows which variant a shape needs. So a rehearsal runs the shape's job with no launches, and
leaves the builds in the cache. What it fails to build, the shape's own run builds.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from ..runtime.hub_process import stop_hubs
from ..runtime.job import Job
from ..runtime.launcher import execute, pack
from ..scenario.request import Task

Rehearse = Callable[[Mapping[str, Task]], dict[str, Future[object]]]
_MOST_AT_ONCE = 4  # each has a process for every rank
_STOP_SECONDS = 0.1


@contextmanager
def rehearsals() -> Iterator[Rehearse]:
    """Gives a function that starts them. The last comes first, so that they and the sweep work from both ends.

    They end with the block, whether the sweep is complete, has failed or is interrupted.
    """
    workers = min(len(os.sched_getaffinity(0)) - 1, _MOST_AT_ONCE)
    pool = ThreadPoolExecutor(max(workers, 1))
    started: list[Future[object]] = []

    def start(tasks: Mapping[str, Task]) -> dict[str, Future[object]]:
        futures = {shape: pool.submit(_rehearse, task) for shape, task in reversed([*tasks.items()]) if workers}
        started.extend(futures.values())
        return futures

    try:
        yield start
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        while running := [each for each in started if not each.done()]:  # one may be about to start its hub
            stop_hubs()
            wait(running, _STOP_SECONDS)


def _rehearse(task: Task) -> object:
    assert task.load is not None
    job = Job(task.load, (task.settings.under("early"),), wants_outputs=False, tries_fixes=False)
    return execute(pack(job), prints_to="nowhere")

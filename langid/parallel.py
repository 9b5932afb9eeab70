"""Long jobs spread over the cores that this process may use."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from loky import cpu_count
from tqdm import tqdm


def in_parallel[Job, Done](
    work: Callable[[Job], Done], jobs: Sequence[Job], label: str, chunk_size: int = 1
) -> Iterator[Done]:
    """Results in order, with a progress bar. A worker receives `chunk_size` jobs at a time."""
    if jobs:
        # A failure or an interrupt waits only for the jobs that have been submitted.
        results = _get_pool().map(work, jobs, chunksize=chunk_size, buffersize=8 * cpu_count())
        yield from tqdm(results, label, len(jobs), mininterval=1 if sys.stderr.isatty() else 15)


@cache
def _get_pool() -> ProcessPoolExecutor:
    """One for the process, since a worker takes seconds to start and to load its model."""
    # Spawned, because ONNX Runtime, torch and gRPC all have threads that do not survive a fork.
    return ProcessPoolExecutor(cpu_count(), multiprocessing.get_context("spawn"), _start_worker)


def _start_worker() -> None:
    # A worker whose parent was killed would otherwise wait for jobs for ever.
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()

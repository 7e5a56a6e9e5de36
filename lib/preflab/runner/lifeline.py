"""The pipe that ties kernels to the runner. See launcher.py for the other end."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Lifeline:
    descriptor: int
    cut: threading.Event = field(default_factory=threading.Event)


@contextmanager
def kernel_pool(jobs: int) -> Iterator[tuple[ThreadPoolExecutor, Lifeline]]:
    """Threads to drive kernels from. Leaving the block, as on Ctrl-C, kills the kernels that remain.

    Even one kernel gets a thread, because in the main thread nbclient would take over Ctrl-C.
    """
    read_end, write_end = os.pipe()
    pool, lifeline = ThreadPoolExecutor(jobs), Lifeline(read_end)
    try:
        yield pool, lifeline
    finally:
        lifeline.cut.set()
        os.close(write_end)
        pool.shutdown(cancel_futures=True)
        os.close(read_end)

"""Running coroutines a few at a time, from code that is not asynchronous."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    # In a thread of its own, because a Jupyter kernel's thread already runs one.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="preflab-requests", daemon=True).start()
    return loop


def as_finished(jobs: Iterable[Coroutine[Any, Any, T]], limit: int) -> Iterator[tuple[int, T]]:
    """Each job's index and result. After a failure none starts, and those under way are yielded first."""
    waiting = enumerate(jobs)
    running: dict[Future[T], int] = {}
    failure: BaseException | None = None
    try:
        while True:
            for index, job in islice(waiting, 0 if failure else limit - len(running)):
                running[asyncio.run_coroutine_threadsafe(job, _loop())] = index
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                if error := future.exception():
                    failure = failure or error
                else:
                    yield index, future.result()
    finally:
        for future in running:  # after Ctrl-C, which so ends their retries too
            future.cancel()
    if failure:
        raise failure

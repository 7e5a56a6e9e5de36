"""Running requests a few at a time."""

import asyncio
import signal
import threading

import pytest

from preflab.errors import InputError
from preflab.lm.server import as_finished

PATIENCE = 60  # seconds, after which a broken test stops waiting


def test_concurrency_never_passes_its_bound():
    started = []

    async def job(index):
        started.append(index)
        await asyncio.sleep(0.01)

    for finished, _ in enumerate(as_finished(map(job, range(12)), 3)):
        assert len(started) - finished <= 3
    assert len(started) == 12


def test_ctrl_c_cancels_what_is_under_way():
    cancelled = threading.Event()

    async def job():
        try:
            await asyncio.sleep(0.3)
            signal.pthread_kill(main, signal.SIGINT)
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            cancelled.set()

    main = threading.get_ident()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            list(as_finished([job()], 1))
    finally:
        signal.signal(signal.SIGINT, before)
    assert cancelled.wait(PATIENCE)


def test_answers_under_way_are_yielded_before_a_failure():
    async def job(index):
        if index == 0:
            raise InputError("first")
        return await asyncio.sleep(0.05, index)

    results = as_finished(map(job, range(2)), 2)
    assert next(results) == (1, 1)
    with pytest.raises(InputError, match="first"):
        next(results)

"""Preparing queries for the page in a background thread, most urgent first."""

import hashlib
import math
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import lru_cache, partial

from preflab.data import Dialogue, Query
from preflab.errors import InputError
from preflab.feedback.annotation import Showing
from preflab.widgets.base import Json, explain
from preflab.widgets.chat_markdown import message_html
from preflab.widgets.media import Clip, Media

CACHED_QUERIES = 8


class Prefetcher:
    """The page knows a query only by a key that says nothing about it."""

    def __init__(
        self, media: Media, send: Callable[[Json, list[bytes]], None], *, needs_frames: bool
    ) -> None:
        self._media, self._send, self._needs_frames = media, send, needs_frames
        self._salt = uuid.uuid4().hex
        self._offered: dict[str, Showing] = {}
        self._requested: set[str] = set()
        self._lock = threading.Lock()
        self._prepared = lru_cache(CACHED_QUERIES)(self._prepare)
        # One thread, since renderers are not made to be shared. It starts with the first job.
        self._worker = ThreadPoolExecutor(1, "preflab-media")

    def offer(self, showings: Sequence[Showing]) -> list[str]:
        """The keys that the page may now ask for."""
        names = [ascii((self._salt, shown.query.id, shown.swapped, shown.hindsight)) for shown in showings]
        keys = [hashlib.sha256(name.encode()).hexdigest()[:16] for name in names]
        with self._lock:
            self._offered = dict(zip(keys, showings, strict=True))
            self._requested &= set(keys)
        return keys

    def request(self, keys: Iterable[str]) -> None:
        with self._lock:
            self._requested |= self._offered.keys() & set(keys)
        self._worker.submit(self._deliver)

    def warm_up(self, showing: Showing) -> None:
        """Start on a query before the page asks for it. A failure shows only then."""
        self._worker.submit(self._prepared, showing.query, showing.swapped, showing.hindsight)

    def close(self) -> None:
        self.offer([])
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._prepared.cache_clear()

    def _most_urgent(self) -> tuple[str, Showing] | None:
        with self._lock:
            return next((entry for entry in self._offered.items() if entry[0] in self._requested), None)

    def _deliver(self) -> None:
        while entry := self._most_urgent():
            key, showing = entry
            try:
                items, buffers = self._prepared(showing.query, showing.swapped, showing.hindsight)
                self._send({"type": "media", "key": key, "items": items}, buffers)
            except Exception as error:  # a user's environment may raise anything, and the page is waiting
                problem = self._media.blind(explain(error), showing.query)
                self._send({"type": "media", "key": key, "problem": problem}, [])
            with self._lock:
                self._requested.discard(key)

    def _prepare(self, query: Query, swapped: bool, hindsight: int) -> tuple[list[Json], list[bytes]]:
        """A description of each item, and for each its frames end to end."""
        items = self._media.items(query, hindsight)[:: -1 if swapped else 1]
        buffers = [b"".join(item.frames) if isinstance(item, Clip) else b"" for item in items]
        if self._needs_frames and not all(buffers):
            raise InputError("Boxes are drawn on frames, and it has none.")
        return [_describe(item, partial(self._media.blind, query=query)) for item in items], buffers


def _describe(item: Clip | Dialogue, blind: Callable[[str], str]) -> Json:
    if isinstance(item, Dialogue):
        return {"messages": [asdict(x) | {"html": message_html(x.content)} for x in item.messages]}
    return {
        "moments": item.n_moments,
        "rate": item.steps_per_second,
        **item.frame_layout(),
        "goal": item.goal,
        "sequel": item.sequel,
        "texts": item.texts,
        "actions": item.actions,
        "traces": [
            {"name": name, "values": [value if math.isfinite(value) else None for value in curve.tolist()]}
            for name, curve in item.traces.items()
        ],
        "remark": blind(item.remark),
    }

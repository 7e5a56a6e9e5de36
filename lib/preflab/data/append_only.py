"""Append-only files, one for each writer, so that any number of writers can share a folder."""

import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path


class OwnFile:
    """One writer's file in `folder`. It is not held open between calls."""

    def __init__(self, folder: Path, suffix: str, prefix: str = "") -> None:
        self._folder, self._prefix, self._suffix = folder, prefix, suffix
        self._path: Path | None = None
        self._lock = threading.Lock()

    def append(self, content: bytes) -> None:
        """Return once it is on disk. After an OSError none of it is, and the call may be retried."""
        with self._lock:
            # Forgotten until the write succeeds: readers may have seen bytes that a failure takes back,
            # so a file is never appended to after one.
            path, self._path = self._path, None
            if path is None or not path.exists():
                path = self._folder / f"{self._prefix}{time.time_ns()}-{uuid.uuid4().hex[:12]}{self._suffix}"
            append_lines(path, content)
            self._path = path

    def end(self) -> None:
        """The next write starts another file."""
        with self._lock:
            self._path = None


def append_lines(path: Path, content: bytes) -> None:
    created = [place for place in (path, *path.parents) if not place.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            rest = memoryview(content)
            while rest:
                rest = rest[os.write(file.fileno(), rest) :]
            os.fsync(file.fileno())
            for place in created:
                _sync_folder(place.parent)
        except OSError:
            with suppress(OSError):
                file.truncate(size) if size else path.unlink()
            raise


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

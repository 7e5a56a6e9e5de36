"""Append-only files, one for each writer, so that any number of writers can share a folder."""

import codecs
import errno
import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

from preflab.errors import InputError


class OwnFile:
    """One writer's file in `folder`. It is not held open between calls."""

    def __init__(self, folder: Path, suffix: str, prefix: str = "") -> None:
        self._folder, self._prefix, self._suffix = folder, prefix, suffix
        self._path: Path | None = None
        self._process = os.getpid()
        self._lock = threading.Lock()

    def append(self, content: bytes) -> None:
        """Return once it is on disk. After an OSError none of it is, and the call may be retried."""
        with self._lock:
            # Forgotten until the write succeeds: readers may have seen bytes that a failure takes back,
            # so a file is never appended to after one.
            path, self._path = self._path, None
            # A forked process is another writer: on a network file system, their appends would collide.
            if path is None or self._process != os.getpid() or not path.exists():
                path = self._folder / f"{self._prefix}{time.time_ns()}-{uuid.uuid4().hex[:12]}{self._suffix}"
            append_lines(path, content)
            self._path, self._process = path, os.getpid()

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


def read_arrived(path: Path, offset: int = 0) -> tuple[bytes, str]:
    """Another writer's file from `offset` on, and what to call its last line if that is not whole.

    On a network file system a file's size can run ahead of its data, which until then reads as NUL bytes.
    The content ends with the first of them, since later lines must not overtake that one.
    """
    try:
        with path.open("rb") as file:
            file.seek(offset)
            content = file.read()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        content = b""  # a writer's first write failed, and it removed its file
    start, hole, rest = content.partition(b"\0")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if b"\n" in rest:
        return start + hole, "it and all later lines, as it holds NUL bytes: data that is late or lost"
    return start + hole, "a half-written last line"


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems sync only files
                raise
        finally:
            os.close(descriptor)

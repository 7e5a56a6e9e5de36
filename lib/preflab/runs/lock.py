"""The lock of a run folder. The operating system frees it when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from preflab.errors import InputError

LOCK = ".lock"
PATIENCE_SECONDS = 0.5  # `is_held` takes the lock for a moment, which must not turn a run away


class FolderInUse(InputError):
    pass


@contextmanager
def locked(folder: Path, timeout: float = PATIENCE_SECONDS) -> Iterator[None]:
    """A negative `timeout` waits for as long as it takes."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout)
    except Timeout:
        raise FolderInUse(f"Another preflab run is using {folder}. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True

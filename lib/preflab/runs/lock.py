"""The lock of a run folder. The operating system frees it when its holder dies."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from preflab.errors import InputError

LOCK = ".lock"
PATIENCE_SECONDS = 0.5  # `is_held` takes the lock for a moment, which must not turn a run away


class FolderInUse(InputError):
    pass


def locked(folder: Path, timeout: float = PATIENCE_SECONDS) -> AbstractContextManager[object]:
    """Makes the folder if need be. A negative `timeout` waits for as long as it takes."""
    try:
        return FileLock(folder / LOCK).acquire(timeout)
    except Timeout:
        raise FolderInUse(f"Another preflab run is using {folder}. Wait for it, or stop it.") from None


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True

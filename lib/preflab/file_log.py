"""Which files a kernel opens, from the moment that it imports preflab. A run counts them as its inputs."""

import os
import sys
from functools import cache
from typing import Any

READ_EVENT = "preflab.read"  # an audit event, which our own readers raise

# By path: "found" by one of our readers, or else "read", "listed" or "written" by anyone; and its state then.
opened: dict[str, tuple[str, tuple[int, int] | None]] = {}


@cache
def start() -> None:
    sys.addaudithook(_note)


def state_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


_HOW = {"open": "read", "os.listdir": "listed", "os.scandir": "listed", READ_EVENT: "found"}


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _HOW or not isinstance(arguments[0], str | os.PathLike):
        return
    how = "written" if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) else _HOW[event]
    try:
        path = os.fsdecode(os.path.abspath(arguments[0]))  # noqa: PTH100
    except OSError:  # the working directory is gone, and an error here would break the caller's `open`
        return
    if not path.endswith((".py", ".pyc", ".ipynb")) and (path not in opened or how in ("written", "found")):
        opened[path] = how, opened[path][1] if path in opened else state_of(path)

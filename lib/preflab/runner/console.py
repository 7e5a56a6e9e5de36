"""What the runner tells the person at the terminal. All of it goes to standard error."""

import sys
import textwrap
import threading
from pathlib import Path

from preflab.runs.folder import NOTEBOOK, TRACEBACK, latest_attempt

MAX_CAUSE_LINES = 8
MAX_LINE_LENGTH = 600

_lock = threading.Lock()
_n_bars = 0


def tell(text: str) -> None:
    erase_bar = "\r\x1b[K" if _n_bars and sys.stderr.isatty() else ""
    with _lock:
        print(erase_bar + text, file=sys.stderr, flush=True)


def show_bar(text: str) -> None:
    """A terminal redraws one line. A log gets ever fewer of them, so that a failure stays short."""
    global _n_bars
    _n_bars += 1
    if sys.stderr.isatty():
        print(f"\r\x1b[K  {text}", end="", file=sys.stderr, flush=True)
    elif _n_bars.bit_count() == 1:
        tell(f"  {text}")


def tell_failure(name: str, cause: str, folder: Path) -> None:
    lines = [line for line in cause.splitlines() if line.strip()]
    if len(lines) > MAX_CAUSE_LINES:
        lines[MAX_CAUSE_LINES - 1 :] = ["..."]
    lines = [line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}..." for line in lines]
    folder = latest_attempt(folder)
    for label, file in (("Traceback", TRACEBACK), ("Notebook", NOTEBOOK)):
        if (folder / file).exists():
            lines.append(f"{label}: {folder / file}")
    tell(f"Error in {name}:\n" + textwrap.indent("\n".join(lines), "  "))

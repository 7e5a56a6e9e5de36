"""Progress bars that do not flood a notebook's saved output."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

# Frequent enough for someone watching; a batch notebook keeps every update, so there it is rare.
INTERVAL_SECONDS = 1.0
BATCH_INTERVAL_SECONDS = 30.0


def is_headless() -> bool:
    """Whether nobody can see or answer this process: papermill's kernels take no input."""
    ipython = sys.modules.get("IPython")
    kernel = getattr(ipython.get_ipython(), "kernel", None) if ipython else None
    if kernel is None:
        return not sys.stderr.isatty()
    return "PREFLAB_HEADLESS" in os.environ or not kernel.get_parent()["content"].get("allow_stdin", True)


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    interval = BATCH_INTERVAL_SECONDS if is_headless() else INTERVAL_SECONDS
    return tqdm(items, description, mininterval=interval, maxinterval=interval, delay=interval, **options)

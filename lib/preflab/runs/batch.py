"""Where the kernels of a study's like runs meet, so that one of them trains for all.

The runner gives each a place in a folder of its own making. Each leaves its work there, and the first to find
all places filled does that work, up to each run's last checkpoint. Then each resumes from its own, so one
that the batch failed or never reached just trains by itself. The kernels take turns throughout.
"""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

PLACE_VARIABLE = "PREFLAB_BATCH_PLACE"
AWAITED = ".awaited"  # the suffix of an empty file for each kernel that is still to come
LEADING = ".leading"  # of one that stays behind if the batch takes its kernel down
POLL_SECONDS = 0.05

T = TypeVar("T")
_turn = ExitStack()  # held until the kernel ends


def join_batch(
    offer: Callable[[], T | None],
    do_all: Callable[[list[T]], None],
    save: Callable[[T, Path], None],
    load: Callable[[Path], T],
) -> None:
    """Returns when it is this run's turn, by when its checkpoint may have moved on."""
    if not (name := os.environ.pop(PLACE_VARIABLE, None)):
        return
    place, folder = Path(name), Path(name).parent
    with suppress(Exception):  # whatever cannot be handed over is done by its own run
        if work := offer():
            save(work, place.with_suffix(".partial"))
            place.with_suffix(".partial").replace(place.with_suffix(".work"))
            place.unlink()
        del work
    if place.exists():  # so the others wait for this run to end
        return
    while any(folder.glob(f"*{AWAITED}")):
        time.sleep(POLL_SECONDS)
    _turn.enter_context(FileLock(folder / "turn"))
    offers = [path.replace(path.with_suffix(".taken")) for path in sorted(folder.glob("*.work"))]
    if len(offers) > 1:
        print(f"Training {len(offers)} runs as one batch.")
        place.with_suffix(LEADING).touch()
        try:
            works = list(map(load, offers))
            for path in offers:
                path.unlink()
            do_all(works)
        except Exception as error:  # the run that caused it will meet it again
            print(f"The batch stopped, so each run goes on by itself. {error}")
        place.with_suffix(LEADING).unlink()

"""Runners that work on one study's folder at the same time.

They share a launch id, which lasts until the last of them leaves. Under it, each run is tried once.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from preflab.errors import InputError
from preflab.runner.plan import Sweep
from preflab.runner.summary import check_study_folder, open_study
from preflab.runs.folder import short_hash
from preflab.runs.lock import is_held, locked

RUNNERS = ".runners"  # a lock for each, named <plan>-<launch_id>-<runner>


@contextmanager
def claim_study(sweep: Sweep) -> Iterator[str]:
    """Claim the study's folder, and yield the launch id."""
    plan = short_hash([[run.name, run.job.stage.code_hash, run.job.parameters] for run in sweep.runs])
    runner = uuid.uuid4().hex[:12]
    check_study_folder(sweep)  # before the lock, which would leave a file
    with locked(sweep.folder, timeout=-1):
        check_study_folder(sweep)
        others = [path.name.split("-") for path in _living_runners(sweep.folder)]
        if others and others[0][0] != plan:
            raise InputError(
                f"Another preflab run is using {sweep.folder} with other parameters or code. "
                "Wait for it, or stop it."
            )
        launch_id = others[0][1] if others else runner
        open_study(sweep)
        (sweep.folder / RUNNERS).mkdir(exist_ok=True)
        presence = FileLock(sweep.folder / RUNNERS / f"{plan}-{launch_id}-{runner}")
        presence.acquire()
    try:
        yield launch_id
    finally:
        presence.release()


def _living_runners(folder: Path) -> Iterator[Path]:
    for path in (folder / RUNNERS).glob("*-*-*"):
        if is_held(path):
            yield path
        else:
            path.unlink(missing_ok=True)

"""Bringing one run of a study up to date, on whichever machine it was sent to."""

from collections.abc import Mapping
from pathlib import Path

from preflab.errors import InputError
from preflab.files import read_json, write_json
from preflab.runner.job import Outcome
from preflab.runner.lifeline import Lifeline
from preflab.runner.plan import PlannedRun
from preflab.runner.run_state import STAMP, RunStatus, find_stamp
from preflab.runs import folder as runs
from preflab.runs.lock import LOCK, FolderInUse, locked
from preflab.runs.publishing import free_place


def known_outcome(run: PlannedRun, launch_id: str) -> Outcome | None:
    """The outcome of a run that needs no kernel. This takes no lock, since `finished` is written last."""
    try:
        status = _outcome_or_status(run, launch_id)
    except (InputError, OSError):  # perhaps in mid-change. A second look, under the lock, will tell
        return None
    return status if isinstance(status, Outcome) else None


def bring_up_to_date(
    run: PlannedRun, launch_id: str, lifeline: Lifeline, environment: Mapping[str, str]
) -> Outcome:
    try:
        with locked(run.job.folder, timeout=0):
            status = _outcome_or_status(run, launch_id)
            if isinstance(status, Outcome):
                return status
            make_room(run, status)
            return run.job.execute(lifeline, environment, launch_id)
    except FolderInUse:
        return Outcome("busy")
    except (InputError, OSError) as error:
        return Outcome("failed", str(error))


def make_room(run: PlannedRun, status: RunStatus) -> None:
    """Ready the folder for a new attempt. The caller holds its lock."""
    if status.is_outdated:
        _set_aside(run.job.folder)
    elif status.state == "pending":
        runs.check_unused(run.job.folder)
    _write_sidecar(run)


def keep(run: PlannedRun) -> None:
    """Complete the bookkeeping of a finished run, which plain papermill may have made."""
    folder = run.job.folder
    _write_sidecar(run)
    if not (folder / STAMP).is_file() and (stamp := find_stamp(folder, runs.read_record(folder) or {})):
        write_json(folder / STAMP, stamp)


def _outcome_or_status(run: PlannedRun, launch_id: str) -> Outcome | RunStatus:
    attempt = runs.read_attempt(run.job.folder)
    if attempt.get("launch_id") == launch_id and "status" in attempt:
        return Outcome("shared" if attempt["status"] == "finished" else "failed", attempt["cause"])
    status = run.job.examine()
    if not status.is_current:
        return status
    keep(run)
    return Outcome("unchanged", status.reason)


def _write_sidecar(run: PlannedRun) -> None:
    path = run.job.folder / runs.SIDECAR
    sidecar = {"version": runs.VERSION, "run": run.name, "step": run.step, "varied": run.varied}
    if not path.is_file() or runs.canonical(read_json(path)) != runs.canonical(sidecar):
        write_json(path, sidecar)


def _set_aside(folder: Path) -> None:
    """Move all but the lock. With the results first and the record last, a kill leaves the run stale."""
    place = free_place(folder.parent, folder.name)
    place.mkdir(parents=True)
    order = {runs.RESULTS: -1, runs.RECORD: 1}
    for path in sorted(folder.iterdir(), key=lambda path: order.get(path.name, 0)):
        if path.name != LOCK:
            path.rename(place / path.name)

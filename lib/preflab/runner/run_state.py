"""What state a run folder is in, and why. Nothing here writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from preflab.errors import InputError, first_few
from preflab.files import read_json
from preflab.paths import existing, starting_points
from preflab.runner.catalog import Stage, read_stage
from preflab.runs import folder as runs
from preflab.runs.hashing import hash_inputs
from preflab.runs.reads import hash_package, hash_read

# Written after the executed notebook is saved: it ties a finished run.json to the code that made it.
STAMP = ".stamp.json"

State = Literal["finished", "running", "failed", "interrupted", "stale", "pending"]


@dataclass(frozen=True)
class RunStatus:
    state: State
    reason: str = ""
    is_outdated: bool = False  # the folder holds what the next attempt must not build on
    repeats: bool = False  # finished, but never skipped
    has_other_code: bool = False  # finished, and skipped unless the user asks otherwise

    @property
    def is_current(self) -> bool:
        return self.state == "finished" and not self.repeats


def examine(
    folder: Path, stage: Stage | None = None, parameters: Mapping[str, Any] | None = None
) -> RunStatus:
    """Without a stage, the folder is held only to its own record. Its lock is not looked at."""
    record = runs.read_record(folder)
    if record is None:
        return RunStatus("pending", "it has not started")
    if stage and record["stage"] != stage.name:
        return _outdated(f"it was a run of {record['stage']}")
    if stage and (changes := runs.differences(record, parameters or {}, stage.defaults)):
        return _outdated("; ".join(changes))
    if record.get("status") == "failed":
        return RunStatus("failed", runs.cause_of_failure(folder))
    if record.get("status") != "finished":
        return RunStatus("interrupted", "it was stopped before its end")
    if "watches" in record:
        return RunStatus("finished", f"labels may have come into {record['watches']} since", repeats=True)
    if stage:
        stamp = find_stamp(folder, record)
        if stamp is None:
            reason = "it has no executed notebook that shows which code made it"
            return RunStatus("stale", reason, is_outdated=(folder / STAMP).is_file())
        if stamp["code"] != stage.code_hash:
            return _outdated("the notebook's code changed")
    files = [runs.RESULTS, runs.REPORT_HTML, runs.REPORT_MARKDOWN, *record["artifacts"]]
    for name in [runs.NOTEBOOK, *files] if stage else files:
        if not (folder / name).exists():
            return _outdated(f"{name} is missing")
    starts = runs.starting_points_of(folder, record)
    starts = [*starting_points(), *starts] if stage else [*starts, *starting_points()]
    declared = [name for name in record["inputs"] if name in record["parameters"]]
    hashes = hash_inputs(record["parameters"], declared, starts)
    changed = [name for name in hashes if hashes[name] != record["inputs"][name]]
    if changed := changed or list(_changed(record.get("reads", {}), starts)):
        return _outdated(f"the input {' and '.join(changed[:3])} changed")
    if why := record.get("repeats"):
        return RunStatus("finished", why, repeats=True)
    modules = dict(record.get("code", {}))
    edited = ["preflab"] * (modules.pop("preflab", None) != hash_package())
    # Some libraries import modules from temporary files.
    if edited := edited + [name for name, exists in _changed(modules, starts).items() if exists]:
        return RunStatus("finished", f"made with other code: {first_few(edited)}", has_other_code=True)
    return RunStatus("finished")


def find_stamp(folder: Path, record: Mapping[str, Any]) -> dict[str, Any] | None:
    """The stamp of a finished run. Plain papermill leaves none, but its executed notebook says as much."""
    stamp = read_json(folder / STAMP) if (folder / STAMP).is_file() else None
    if stamp and stamp["started"] == record["started"]:
        return stamp
    try:
        executed = read_stage(folder / runs.NOTEBOOK)
        cells = [cell["metadata"]["papermill"] for cell in executed.notebook["cells"]]
    except (InputError, KeyError):
        return None
    if any(cell.get("status") != "completed" for cell in cells):
        return None
    times = (cells[0]["start_time"], record["started"], cells[-1]["end_time"])
    first, started, last = (datetime.fromisoformat(time.removesuffix("+00:00")) for time in times)
    if not first - timedelta(milliseconds=1) <= started <= last:  # the notebook is of another attempt
        return None
    return {"code": executed.code_hash, "started": record["started"]}


def _outdated(reason: str) -> RunStatus:
    return RunStatus("stale", reason, is_outdated=True)


def _changed(hashes: Mapping[str, str], starts: list[Path]) -> dict[str, bool]:
    """The paths that are not as they were, and whether each still exists."""
    now = {name: [hash_read(name, path) for path in existing(name, starts)[:1]] for name in hashes}
    return {name: bool(now[name]) for name, digest in hashes.items() if now[name] != [digest]}

"""One run of a stage in one folder: whether it is needed, and carrying it out."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from preflab.errors import InputError
from preflab.files import read_json, remove, write_json
from preflab.runner.catalog import Stage
from preflab.runner.console import show_bar, tell
from preflab.runner.lifeline import Lifeline
from preflab.runs import folder as runs
from preflab.runs.hashing import hash_inputs
from preflab.runs.parameters import to_json

LOCK = ".lock"
# Written after the executed notebook is saved: it ties a finished run.json to the code that made it.
STAMP = ".stamp.json"

State = Literal["new", "interrupted", "changed", "current"]


@dataclass(frozen=True)
class Outcome:
    status: Literal["finished", "unchanged", "failed", "blocked"]
    cause: str = ""

    @property
    def succeeded(self) -> bool:
        return self.status in ("finished", "unchanged")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another preflab run is using {folder}. Wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Job:
    name: str
    stage: Stage
    values: Mapping[str, Any]  # checked, and without the defaults
    folder: Path

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """As run.json will record them."""
        return to_json({**self.stage.defaults, **self.values, "output_dir": str(self.folder)})

    def state(self) -> State:
        record = runs.read_record(self.folder)
        if record is None:
            return "new"
        if record["stage"] != self.stage.name or runs.differences(
            record, self.parameters, self.stage.defaults
        ):
            return "changed"
        stamp = read_json(self.folder / STAMP) if (self.folder / STAMP).is_file() else None
        if record.get("status") != "finished" or stamp is None or "watches" in record:
            return "interrupted"
        files = [runs.NOTEBOOK, runs.RESULTS, runs.REPORT_HTML, runs.REPORT_MARKDOWN, *record["artifacts"]]
        is_current = (
            stamp == self._stamp(record)
            and all((self.folder / name).exists() for name in files)
            and record["inputs"] == hash_inputs(record["parameters"], record["inputs"])
        )
        return "current" if is_current else "changed"

    def execute(
        self, lifeline: Lifeline, environment: Mapping[str, str], shows_bars: bool = False
    ) -> Outcome:
        """Run the notebook in place. The caller holds the folder's lock, and has checked the folder."""
        from preflab.runner.kernel import execute_notebook  # slow to import, and a skipped run needs none

        tell(f"{self.name}: started")
        clock = time.monotonic()
        # The earlier run must not pass for this one, should the notebook fail before start_run.
        self._set_status("running")
        for leftover in (STAMP, runs.TRACEBACK, *runs.OUTPUTS):
            remove(self.folder / leftover)
        values = {**self.values, "output_dir": str(self.folder)}
        path, on_progress = self.folder / runs.NOTEBOOK, show_bar if shows_bars else None
        failure = execute_notebook(self.stage.notebook, values, path, lifeline, environment, on_progress)
        if lifeline.cut.is_set():
            return Outcome("failed", "Interrupted.")
        record = runs.read_record(self.folder) or {}
        if failure is None and record.get("status") == "finished":
            write_json(self.folder / STAMP, self._stamp(record))
            tell(f"{self.name}: finished in {time.monotonic() - clock:.0f} s")
            return Outcome("finished")
        cause = failure.cause if failure else "The notebook ended without a call to run.finish()."
        if not (self.folder / runs.TRACEBACK).exists():  # the kernel's own is fuller
            runs.write_text(self.folder / runs.TRACEBACK, failure.details if failure else f"{cause}\n")
        self._set_status("failed")
        tell(f"{self.name}: failed after {time.monotonic() - clock:.0f} s")
        return Outcome("failed", cause)

    def _stamp(self, record: Mapping[str, Any]) -> dict[str, Any]:
        return {"code": self.stage.code_hash, "started": record["started"]}

    def _set_status(self, status: str) -> None:
        blank = {"version": runs.VERSION, "stage": self.stage.name, "parameters": self.parameters}
        record = runs.read_record(self.folder) or blank
        if status == "running" and runs.differences(record, self.parameters, self.stage.defaults):
            record = blank
        if status == "running":
            record = {key: value for key, value in record.items() if key not in ("ended", "seconds")}
        write_json(self.folder / runs.RECORD, record | {"status": status})

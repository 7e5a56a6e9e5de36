"""One run of a stage in one folder, and carrying it out."""

import platform
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from preflab.files import remove, write_json
from preflab.runner.catalog import Stage
from preflab.runner.console import show_bar, tell
from preflab.runner.lifeline import Lifeline
from preflab.runner.run_state import ATTEMPT, STAMP, RunStatus, examine
from preflab.runs import folder as runs
from preflab.runs.parameters import to_json


@dataclass(frozen=True)
class Outcome:
    """`shared` is finished by another runner, and `busy` is still in its hands."""

    status: Literal["finished", "unchanged", "shared", "failed", "blocked", "missing", "busy"]
    cause: str = ""
    seconds: float = 0

    @property
    def succeeded(self) -> bool:
        return self.status in ("finished", "unchanged", "shared")

    def announce(self, name: str) -> None:
        if self.status == "finished":
            tell(f"{name}: finished in {self.seconds:.0f} s")
        elif self.status == "failed":
            tell(f"{name}: failed" + (f" after {self.seconds:.0f} s" if self.seconds else ""))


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

    def examine(self) -> RunStatus:
        return examine(self.folder, self.stage, self.parameters)

    def execute(
        self, lifeline: Lifeline, variables: Mapping[str, str], launch_id: str = "", shows_bars: bool = False
    ) -> Outcome:
        """Run the notebook in place. The caller holds the folder's lock, and has checked the folder."""
        from preflab.runner.kernel import execute_notebook  # slow to import, and a skipped run needs none

        tell(f"{self.name}: started")
        clock = time.monotonic()
        attempt = {"launch_id": launch_id, "host": platform.node(), "started": runs.now()}
        write_json(self.folder / ATTEMPT, attempt)
        # The earlier run must not pass for this one, should the notebook fail before start_run.
        self._set_status("running")
        remove(self.folder / STAMP)
        remove(self.folder / runs.TRACEBACK)
        runs.clear_outputs(self.folder)
        values = {**self.values, "output_dir": str(self.folder)}
        path, on_progress = self.folder / runs.NOTEBOOK, show_bar if shows_bars else None
        failure = execute_notebook(self.stage.notebook, values, path, lifeline, variables, on_progress)
        if lifeline.cut.is_set():
            return Outcome("failed", "Interrupted.")
        record = runs.read_record(self.folder) or {}
        if failure is None and record.get("status") == "finished":
            write_json(self.folder / STAMP, {"code": self.stage.code_hash, "started": record["started"]})
            outcome = Outcome("finished", seconds=time.monotonic() - clock)
        else:
            cause = failure.cause if failure else "The notebook ended without a call to run.finish()."
            if not (self.folder / runs.TRACEBACK).exists():  # the kernel's own is fuller
                runs.write_text(self.folder / runs.TRACEBACK, failure.details if failure else f"{cause}\n")
            self._set_status("failed")
            outcome = Outcome("failed", cause, time.monotonic() - clock)
        write_json(self.folder / ATTEMPT, attempt | {"status": outcome.status, "cause": outcome.cause})
        return outcome

    def _set_status(self, status: str) -> None:
        blank = {"version": runs.VERSION, "stage": self.stage.name, "parameters": self.parameters}
        record = runs.read_record(self.folder) or blank
        if status == "running" and runs.differences(record, self.parameters, self.stage.defaults):
            record = blank
        if status == "running":
            record = {key: value for key, value in record.items() if key not in ("ended", "seconds")}
        write_json(self.folder / runs.RECORD, record | {"status": status})

"""One run of a stage in one folder, and carrying it out."""

import platform
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from preflab.errors import InputError
from preflab.files import remove, write_json
from preflab.runner.catalog import Stage
from preflab.runner.console import show_bar, tell
from preflab.runner.launcher import IMPORTS_VARIABLE
from preflab.runner.lifeline import Lifeline
from preflab.runner.run_state import STAMP, RunStatus, examine
from preflab.runs import folder as runs
from preflab.runs.parameters import to_json


@dataclass(frozen=True)
class Outcome:
    """`shared` is finished by another runner, and `busy` is still in its hands.

    An `unchanged` run has a `cause` if other code made it.
    """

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
    redoes_other_code: bool = False

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """As run.json will record them."""
        return to_json({**self.stage.defaults, **self.values, "output_dir": str(self.folder)})

    def examine(self) -> RunStatus:
        status = examine(self.folder, self.stage, self.parameters)
        is_due = status.has_other_code and self.redoes_other_code
        return RunStatus("stale", status.reason, is_outdated=True) if is_due else status

    def check_folder(self) -> None:
        """Besides what the notebook itself refuses: the runner writes NOTEBOOK, which may be the user's."""
        record, path = (
            runs.check_folder(self.folder, self.stage.name, self.parameters, self.stage.defaults),
            self.folder / runs.NOTEBOOK,
        )
        if path.exists() and not (record and b'"papermill"' in path.read_bytes()):
            raise InputError(
                f"{path} was not made by this run, which would replace it. Choose another output folder."
            )

    def execute(
        self, lifeline: Lifeline, variables: Mapping[str, str], launch_id: str = "", shows_bars: bool = False
    ) -> Outcome:
        """Run the notebook in place. The caller holds the folder's lock, and has checked the folder."""
        from preflab.runner.kernel import execute_notebook  # slow to import, and a skipped run needs none

        tell(f"{self.name}: started")
        clock = time.monotonic()
        attempt = {"launch_id": launch_id, "host": platform.node(), "started": runs.now()}
        write_json(self.folder / runs.ATTEMPT, attempt)
        earlier = runs.read_record(self.folder) or {}
        # A finished run stands until the new one is whole.
        place = self.folder / runs.NEXT if earlier.get("status") == "finished" else self.folder
        self._set_status(place, "running")
        remove(place / runs.TRACEBACK)
        values = {**self.values, "output_dir": str(self.folder)}
        path, on_progress = place / runs.NOTEBOOK, show_bar if shows_bars else None
        variables = {**variables, IMPORTS_VARIABLE: self.stage.imports}
        failure = execute_notebook(self.stage.notebook, values, path, lifeline, variables, on_progress)
        record = runs.read_record(self.folder) or {}
        is_new = record.get("started") != earlier.get("started")
        if is_new and place != self.folder:
            with suppress(FileNotFoundError):
                path.replace(self.folder / runs.NOTEBOOK)
            remove(place)
            place = self.folder
        if lifeline.cut.is_set():
            return Outcome("failed", "Interrupted.")
        if failure is None and is_new and record["status"] == "finished":
            write_json(self.folder / STAMP, {"code": self.stage.code_hash, "started": record["started"]})
            outcome = Outcome("finished", seconds=time.monotonic() - clock)
        else:
            cause = failure.cause if failure else "The notebook ended without a call to run.finish()."
            outcome = Outcome("failed", cause, time.monotonic() - clock)
            with suppress(OSError):  # on a full disk, which the cause says
                self._set_status(place, "failed")
                if not (place / runs.TRACEBACK).exists():  # the kernel's own is fuller
                    runs.write_text(place / runs.TRACEBACK, failure.details if failure else f"{cause}\n")
        with suppress(OSError):
            write_json(
                self.folder / runs.ATTEMPT, attempt | {"status": outcome.status, "cause": outcome.cause}
            )
        return outcome

    def _set_status(self, place: Path, status: str) -> None:
        blank = {"version": runs.VERSION, "stage": self.stage.name, "parameters": self.parameters}
        record = runs.read_record(place) or blank
        if status == "running" and runs.differences(record, self.parameters, self.stage.defaults):
            record = blank
        if status == "running":
            record = {key: value for key, value in record.items() if key not in ("ended", "seconds")}
        write_json(place / runs.RECORD, record | {"status": status})

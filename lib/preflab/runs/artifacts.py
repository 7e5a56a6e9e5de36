"""Where a run writes: into its folder or, while a finished run stands there, beside that one."""

import csv
import time
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from preflab.errors import InputError, first_few, warn
from preflab.files import remove, write_json
from preflab.progress import is_headless
from preflab.runs import folder as runs
from preflab.runs import publishing


class Artifacts:
    """`place` is for this attempt's record, curves and artifacts."""

    def __init__(self, folder: Path, replaces: bool) -> None:
        self._folder, self._staged, self._started = folder, folder / runs.NEXT, time.time()
        self.place = self._staged if replaces else folder
        self._cell: Hashable = None
        self._writers: dict[str, Hashable] = {}  # by name, the cell that first asked for it
        self._redone: set[str] | None = None  # since this run finished

    @property
    def names(self) -> list[str]:
        return sorted(self._writers)

    def enter_cell(self, cell: Hashable) -> None:
        self._cell = cell
        if self._redone is not None:
            self._redone |= {name for name, writer in self._writers.items() if writer == cell}

    def path(self, name: str, fresh: bool) -> Path:
        relative = Path(name)
        if relative.anchor or ".." in relative.parts or relative.as_posix() in (".", *runs.OWN_FILES):
            raise InputError(f"{name!r} cannot name an artifact: use a new name inside the run folder.")
        self._writers.setdefault(name := relative.as_posix(), self._cell)
        path = self.place / name
        if name in (self._redone or ()):
            publishing.drop_links(self._folder)
            path = self._staged / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if fresh:
            remove(path)
        return path

    def check(self) -> Path:
        """Refuse to finish without an artifact. Returns the folder for the results and the report."""
        publishing.drop_links(self._folder)
        if missing := [name for name in self.names if not self._is_written(name)]:
            raise InputError(
                f"The run cannot finish: {', '.join(missing)} was not written in {self._folder}."
            )
        return self._staged

    def place_for_earlier(self, metrics: set[str]) -> Path | None:
        """Where to keep the finished run, if it has what this one lacks: cells may have been skipped."""
        if self.place == self._folder or is_headless() or not (self._folder / runs.RESULTS).is_file():
            return None
        with (self._folder / runs.RESULTS).open(encoding="utf-8", newline="") as file:
            had = {row.get("metric") or "" for row in csv.DictReader(file)}
        if not (
            lacking := sorted(had.union(self._earlier().get("artifacts", [])) - metrics - {"", *self.names})
        ):
            return None
        place = publishing.free_place(self._folder, "run")
        warn(
            f"This run lacks {first_few(lacking)}. Were cells skipped? The run before it is kept in {place}."
        )
        return place

    def publish(self, record: Mapping[str, Any], keep_in: Path | None) -> None:
        earlier = self._earlier()
        remove(self._staged / runs.TRACEBACK)
        write_json(self._staged / runs.RECORD, record)
        replaced = [name for name in self.names if (self._staged / name).exists()]
        if self.place != self._folder:
            dropped = [name for name in earlier.get("artifacts", []) if name not in self._writers]
            replaced += [*dropped, *publishing.curve_files(self._folder)]
        inside = [
            name for name in replaced if (self._folder / name).parent.resolve().is_relative_to(self._folder)
        ]
        publishing.publish(self._folder, earlier, inside, keep_in)
        self.place, self._redone = self._folder, set()

    def _earlier(self) -> dict[str, Any]:
        return runs.read_record(self._folder) or {}

    def _is_written(self, name: str) -> bool:
        if (self.place / name).exists() or (self._staged / name).exists():
            return True
        path = self._folder / name  # as it is if the notebook wrote it under `run.dir`
        return path.exists() and path.stat().st_mtime >= self._started

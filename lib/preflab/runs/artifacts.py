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
        self._cell: Hashable = None  # between cells, only a widget is at work
        self._writers: dict[str, Hashable] = {}  # by name, the cell that first asked for it
        self._redone: set[str] | None = None  # since this run finished

    @property
    def names(self) -> list[str]:
        return sorted(self._writers)

    def enter_cell(self, cell: Hashable) -> None:
        self._cell = cell
        if self._redone is not None and cell is not None:
            self._redone |= {name for name, writer in self._writers.items() if writer == cell}

    def path(self, name: str, fresh: bool) -> Path:
        relative = Path(name)
        if relative.anchor or ".." in relative.parts or relative.as_posix() in (".", *runs.OWN_FILES):
            raise InputError(f"{name!r} cannot name an artifact: use a new name inside the run folder.")
        name, path = relative.as_posix(), self.place / relative
        if self._redone is not None and name not in self._writers and self._cell is None:
            self._note_later(name)
        elif self._redone is not None and name in self._writers and (name in self._redone or fresh):
            publishing.drop_links(self._folder)
            self._redone.add(name)
            path = self._staged / name
        else:
            self._writers.setdefault(name, self._cell)
        path.parent.mkdir(parents=True, exist_ok=True)
        if fresh:
            remove(path)
        return path

    def _note_later(self, name: str) -> None:
        """What a widget adds to a finished run stays for as long as the run's inputs do."""
        record = self._earlier()
        write_json(self._folder / runs.RECORD, record | {"later": sorted({name, *record.get("later", [])})})

    def check(self) -> Path:
        """Refuse to finish without an artifact. Returns the folder for the results and the report."""
        publishing.drop_links(self._folder)
        if missing := [name for name in self.names if not self._is_written(name)]:
            raise InputError(
                f"The run cannot finish: {', '.join(missing)} was not written in {self._folder}."
            )
        return self._staged

    def place_for_earlier(self, record: Mapping[str, Any], metrics: set[str]) -> Path | None:
        """Where to keep the finished run, unless this one only repeats it."""
        earlier, place = self._earlier(), publishing.free_place(self._folder, "run")
        if earlier.get("status") != "finished":
            return None
        since = (self._folder / runs.RECORD).stat().st_mtime
        inside = (file for name in self._replaced(earlier) for file in (self._folder / name).rglob("*"))
        if added := [file.name for file in inside if file.is_file() and file.stat().st_mtime > since]:
            warn(f"{first_few(added)} came after the run before this one, and is kept with it in {place}.")
        elif lacking := self._lacking(earlier, metrics):
            warn(f"This run lacks {first_few(lacking)}. Were cells skipped? The last one is kept in {place}.")
        elif _has_other_inputs(earlier, record):
            print(f"An input has changed. The run before this one is kept in {place}.")
        else:
            return None
        return place

    def publish(self, record: Mapping[str, Any], keep_in: Path | None) -> None:
        earlier, own = (
            self._earlier(),
            {*runs.OUTPUTS, runs.NOTEBOOK, *(Path(x).parts[0] for x in self.names)},
        )
        for entry in self._staged.iterdir():  # left by an attempt that failed
            if entry.name == runs.TRACEBACK or (
                entry.name not in own and entry.stat().st_mtime < self._started - 1
            ):
                remove(entry)
        later, replaced = earlier.get("later", []), self._replaced(earlier)
        if _has_other_inputs(earlier, record):
            later, replaced = [], [*replaced, *later]
        write_json(self._staged / runs.RECORD, {**record, **({"later": later} if later else {})})
        publishing.publish(self._folder, earlier, replaced, keep_in)
        self.place, self._redone = self._folder, set()

    def _replaced(self, earlier: Mapping[str, Any]) -> list[str]:
        names = [name for name in self.names if (self._staged / name).exists()]
        if self.place != self._folder:
            names += [name for name in earlier.get("artifacts", []) if name not in self._writers]
            names += publishing.curve_files(self._folder)
        return [name for name in names if (self._folder / name).parent.resolve().is_relative_to(self._folder)]

    def _lacking(self, earlier: Mapping[str, Any], metrics: set[str]) -> list[str]:
        if self.place == self._folder or is_headless() or not (self._folder / runs.RESULTS).is_file():
            return []
        with (self._folder / runs.RESULTS).open(encoding="utf-8", newline="") as file:
            had = {row.get("metric") or "" for row in csv.DictReader(file)}
        return sorted(had.union(earlier.get("artifacts", [])) - metrics - {"", *self.names})

    def _earlier(self) -> dict[str, Any]:
        return runs.read_record(self._folder) or {}

    def _is_written(self, name: str) -> bool:
        if (self.place / name).exists() or (self._staged / name).exists():
            return True
        path = self._folder / name  # as it is if the notebook wrote it under `run.dir`
        return path.exists() and path.stat().st_mtime >= self._started


def _has_other_inputs(earlier: Mapping[str, Any], record: Mapping[str, Any]) -> bool:
    """Than the folder that people label into, which is meant to change."""
    old, new = (runs.input_hashes(own, "labels" if "watches" in record else "") for own in (earlier, record))
    return old != new

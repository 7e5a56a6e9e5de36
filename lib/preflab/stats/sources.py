"""Results, with the run behind each row, and the runs that gave none."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import InputError
from preflab.files import StrPath, one_or_many, read_json
from preflab.runs.folder import SIDECAR, STUDY_RECORD, read_record
from preflab.runs.results import read_with_sources, varied_columns
from preflab.stats.grouping import map_rows


@dataclass(frozen=True)
class Sources:
    """`origins` has the run folder or CSV file of each of `rows`; rows made in memory have none.

    Each of `unfinished` has the `run`, its `status`, and what is known of its rows' labels.
    """

    rows: pd.DataFrame
    origins: pd.Series | None = None
    unfinished: list[dict[str, Any]] = field(default_factory=list)

    def origins_of(self, is_chosen: pd.Series | np.ndarray) -> list[Path]:
        return [] if self.origins is None else list(map(Path, self.origins[is_chosen].unique()))

    def values_of(self, column: str) -> list[str]:
        """The values that `where` can keep, as text."""
        lacking = [run.get(column) for run in self.unfinished if column != "task"]
        return list(dict.fromkeys(map(_label, [*self.rows[column].unique(), *lacking])))

    def where(self, kept: Mapping[str, Collection[str]]) -> "Sources":
        """The rows and unfinished runs that have one of those values in each of those columns."""
        passes, unfinished = np.ones(len(self.rows), dtype=bool), self.unfinished
        for column, labels in kept.items():
            codes, values = pd.factorize(self.rows[column], use_na_sentinel=False)
            passes &= np.array([_label(value) in labels for value in values], dtype=bool)[codes]
            # An unfinished run may not have said what its task is, and then it stays.
            dropped = set(self.values_of(column)) - set(labels)
            unfinished = [run for run in unfinished if _label(run.get(column)) not in dropped]
        return Sources(self.rows[passes], None if self.origins is None else self.origins[passes], unfinished)


def _label(value: object) -> str:
    return "(none)" if value is None or value is pd.NA or value == "" else str(value)


def read_sources(paths: StrPath | Iterable[StrPath]) -> Sources:
    """As `read_results`, but a run that failed or never started is noted, and not refused."""
    readable, studies, unfinished = [], set(), {}
    for path in (Path(path).expanduser() for path in one_or_many(paths)):
        if (status := _status(path)) not in ("finished", None):
            unfinished[path.resolve()] = _describe(path, {"status": status})
            continue
        readable.append(path)
        if (path / STUDY_RECORD).is_file():
            studies.add(str(path))
            listed = read_json(path / STUDY_RECORD)["runs"]
            for entry in (entry for entry in listed if entry["status"] != "finished"):
                unfinished[(path / entry["run"]).resolve()] = _describe(path / entry["run"], entry)
    if unfinished and not readable:
        first = next(iter(unfinished.values()))
        raise InputError(
            f"None of the runs has finished: the status of {first['run']} is {first['status']!r}."
        )
    rows, sources = read_with_sources(readable)
    origins = pd.Series(sources)
    if studies:
        pairs = pd.DataFrame({"source": origins, "run": rows["run"]})
        origins = map_rows(lambda source, run: str(Path(source, run)) if source in studies else source, pairs)
    return Sources(rows, origins, list(unfinished.values()))


def _status(path: Path) -> str | None:
    if record := read_record(path):
        return record.get("status")
    return "not started" if (path / SIDECAR).is_file() else None


def _describe(folder: Path, entry: Mapping[str, Any]) -> dict[str, Any]:
    """A blocked run may have no folder, and then only its name tells its place in the grid."""
    place = (read_json(folder / SIDECAR) if (folder / SIDECAR).is_file() else {}) | dict(entry)
    _, *named = re.split(r"-(\w+)=", folder.name.removeprefix(place.get("step", folder.name)))
    varied = place.get("varied", dict(zip(named[::2], named[1::2], strict=True)))
    parameters = (read_record(folder) or {}).get("parameters", {})
    values = {"method": place.get("step", folder.name)} | varied | parameters
    seed = str(values.get("seed"))
    return varied_columns(varied) | {
        "run": folder.name,
        "status": entry["status"],
        "task": values["env"] if isinstance(values.get("env"), str) else None,
        "method": str(values["method"]),
        "seed": int(seed) if seed.isdecimal() else None,
    }

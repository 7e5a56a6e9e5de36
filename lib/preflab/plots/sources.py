"""The results to draw, with the run behind each row, and the runs that gave none."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import InputError
from preflab.files import StrPath, read_json
from preflab.runs.folder import SIDECAR, STUDY_RECORD, read_record
from preflab.runs.results import read_with_sources, varied_columns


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


def read_sources(paths: StrPath | Iterable[StrPath]) -> Sources:
    """As `read_results`, but a run that failed or never started is noted, and not refused."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    readable, studies, unfinished = [], set(), {}
    for path in (Path(path).expanduser() for path in given):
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
        codes = pairs.groupby(["source", "run"], sort=False, observed=True).ngroup().to_numpy()
        distinct = pairs.iloc[np.unique(codes, return_index=True)[1]].itertuples(index=False)
        folders = [str(Path(source, run)) if source in studies else source for source, run in distinct]
        origins = pd.Series(pd.Categorical(folders)[codes])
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
    values = (
        {"method": place.get("step", folder.name)}
        | varied
        | (read_record(folder) or {}).get("parameters", {})
    )
    seed = str(values.get("seed"))
    return varied_columns(varied) | {
        "run": folder.name,
        "status": entry["status"],
        "task": values["env"] if isinstance(values.get("env"), str) else None,
        "method": str(values["method"]),
        "seed": int(seed) if seed.isdecimal() else None,
    }

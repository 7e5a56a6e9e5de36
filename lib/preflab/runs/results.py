"""results.csv, which has the same columns in every stage."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflab.errors import InputError, InputWarning
from preflab.files import StrPath, check_version, find_artifact, read_json
from preflab.runs.folder import RESULTS, SIDECAR, STUDY_RECORD, VERSION

if TYPE_CHECKING:
    import pandas as pd

RESULT_COLUMNS = ("task", "method", "seed", "step", "unit", "metric", "value")


def read_results(paths: StrPath | Iterable[StrPath]) -> pd.DataFrame:
    """One frame from CSV files, run folders and study folders.

    `seed` and `step` are nullable integers and `value` is a float; all else is text, "" where empty.
    Runs of a study also have the column `run`, and one for each axis that the study varied.
    """
    import pandas as pd

    sources = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not sources:
        raise InputError("No results were given: the list of paths is empty.")
    unique = {Path(source).expanduser().resolve(): Path(source).expanduser() for source in sources}
    frames = [_read_one(source) for source in unique.values()]
    columns = list(dict.fromkeys(column for frame in frames for column in frame.columns))
    frames = [frame.reindex(columns=columns, fill_value="") for frame in frames]
    filled = {str(source): frame for source, frame in zip(unique.values(), frames, strict=True) if len(frame)}
    return _keep_apart(pd.concat(filled)) if filled else frames[0]


def _keep_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` is indexed by source. Two sources that give the same row are two experiments, not one."""
    sources = rows.index.get_level_values(0)
    rows = rows.reset_index(drop=True)
    if sources.nunique() == 1:
        return rows
    keys = rows.drop(columns="value")
    clashes = keys.duplicated() & ~keys.assign(source=sources).duplicated()
    if not clashes.any():
        return rows
    methods = rows.loc[clashes, "method"].unique()
    warnings.warn(
        f"Several runs have the method {methods[0]!r} and the same seed, so they are kept apart by their "
        "source. Give each run its own method.",
        InputWarning,
        stacklevel=3,
    )
    common = os.path.commonpath([Path(source).absolute() for source in sources.unique()])
    names = sources.map({source: os.path.relpath(source, common) for source in sources.unique()})
    return rows.assign(source=names.where(rows["method"].isin(methods), ""))


def write_results(frame: pd.DataFrame, path: Path) -> None:
    from preflab.data.tables import write_table

    write_table(frame.astype({"seed": "Int64", "step": "Int64", "value": float}), path)


def as_label(value: Any) -> str:
    """A varied value as the text of its column."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read_one(source: Path) -> pd.DataFrame:
    from preflab.data.tables import read_table, to_numbers

    path = _find_file(source)
    frame = read_table(path, required=list(RESULT_COLUMNS))
    _refuse_rows(frame, frame["metric"] == "", "metric", "must not be empty", path)
    numbers = {"value": to_numbers(frame, "value", path)}
    for column in ("seed", "step"):
        values = to_numbers(frame, column, path)
        is_whole = (values % 1 == 0) & (abs(values) < 2**63)
        _refuse_rows(frame, (frame[column] != "") & ~is_whole, column, "must be a whole number", path)
        numbers[column] = values
    frame = frame.assign(**numbers).astype({"seed": "Int64", "step": "Int64", "value": float})
    frame = frame[[*RESULT_COLUMNS, *(column for column in frame.columns if column not in RESULT_COLUMNS)]]
    return frame.assign(**_study_columns(source / SIDECAR)) if (source / SIDECAR).is_file() else frame


def _find_file(source: Path) -> Path:
    path = find_artifact(source, RESULTS)
    if not path.is_dir():
        return path
    if (path / RESULTS).is_file():
        return path / RESULTS
    if (path / STUDY_RECORD).is_file():
        raise InputError(f"The study in {path} has not finished. Run it again to resume it.")
    raise InputError(f"{path} is not the folder of a run or a study: it has no {RESULTS}.")


def _refuse_rows(frame: pd.DataFrame, is_bad: Any, column: str, rule: str, path: Path) -> None:
    if is_bad.any():
        line = frame.index[is_bad][0]
        raise InputError(f"{path}, line {line}: {column} {rule}, but is {frame.at[line, column][:40]!r}.")


def _study_columns(path: Path) -> dict[str, str]:
    sidecar = read_json(path)
    check_version(sidecar.get("version"), VERSION, path)
    columns = {"run": sidecar["run"]}
    for axis, value in sidecar["varied"].items():
        if axis not in ("seed", "method"):  # the run has written these itself
            name = axis.lower()
            columns[f"grid_{name}" if name in (*RESULT_COLUMNS, "run") else name] = as_label(value)
    return columns

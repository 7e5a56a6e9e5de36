"""results.csv, which has the same columns in every stage."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflab.errors import InputError, warn
from preflab.files import StrPath, check_version, find_artifact, one_or_many, read_json
from preflab.paths import find
from preflab.runs.folder import RESULTS, SIDECAR, STUDY_RECORD, VERSION
from preflab.runs.pooling import differing_settings

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

RESULT_COLUMNS = ("task", "method", "seed", "step", "unit", "metric", "value")


def read_results(paths: StrPath | Iterable[StrPath]) -> pd.DataFrame:
    """One frame from CSV files, run folders and study folders.

    `seed` and `step` are nullable integers and `value` is a float; all else is text, "" where empty.
    Runs of a study also have the column `run`, and one for each axis that the study varied.
    """
    return read_with_sources(paths)[0]


def read_with_sources(paths: StrPath | Iterable[StrPath]) -> tuple[pd.DataFrame, pd.CategoricalIndex]:
    """`read_results`, and the path that each row came from."""
    import numpy as np
    import pandas as pd

    given = list(map(find, one_or_many(paths)))
    if not given:
        raise InputError("No results were given: the list of paths is empty.")
    unique = {source.resolve(): source for source in given}
    tables = [_read_one(source) for source in unique.values()]
    sizes = [len(table["value"]) for table in tables]
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [table.pop(name, _repeated("", size)) for table, size in zip(tables, sizes, strict=True)]
        columns[name] = np.concatenate(parts)
    rows = pd.DataFrame(columns | {name: pd.array(columns[name], "Int64") for name in ("seed", "step")})
    codes = np.repeat(np.arange(len(sizes)), sizes)
    sources = pd.CategoricalIndex(pd.Categorical.from_codes(codes, list(map(str, unique.values()))))
    return _keep_apart(rows, sources.remove_unused_categories()), sources


def _keep_apart(rows: pd.DataFrame, sources: pd.CategoricalIndex) -> pd.DataFrame:
    """Runs of one method with other settings get a column for each, as if a study had varied them."""
    if sources.nunique() < 2:
        return rows
    differing = differing_settings(rows, sources)
    for (source, run), settings in differing.items():
        is_own = (sources == source) & (rows.get("run", "") == run)
        for column, label in varied_columns(settings).items():
            rows[column] = rows.get(column, "")
            rows.loc[is_own, column] = label
    rows = _tell_twins_apart(rows, sources)
    if differing and "run" not in rows:  # which marks the other columns as settings, not notes
        rows["run"] = sources.map(lambda source: Path(source).name).astype(object)
    return rows


def _tell_twins_apart(rows: pd.DataFrame, sources: pd.CategoricalIndex) -> pd.DataFrame:
    """Two sources that give the same row are two experiments, not one."""
    keys = rows.drop(columns="value")
    if not (clashes := keys.duplicated()).any():
        return rows
    clashes &= ~keys.assign(source=sources).duplicated()
    if not clashes.any():
        return rows
    methods = rows.loc[clashes, "method"].unique()
    warn(
        f"Several runs have the method {methods[0]!r} and the same seed, so they are kept apart by their "
        "source. Give each run its own method."
    )
    common = os.path.commonpath([Path(source).absolute() for source in sources.unique()])
    names = {source: os.path.relpath(source, common) for source in sources.unique()}
    return rows.assign(source=sources.astype(object).map(names).where(rows["method"].isin(methods), ""))


def write_results(frame: pd.DataFrame, path: Path) -> None:
    from preflab.data.tables import write_table

    write_table(frame.astype({"seed": "Int64", "step": "Int64", "value": float}), path)


def as_label(value: Any) -> str:
    """A varied value as the text of its column."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read_one(source: Path) -> dict[str, np.ndarray]:
    """Plain arrays by column, because a frame for each of a thousand runs is slow."""
    import numpy as np

    from preflab.data.tables import read_table, to_numbers

    path = _find_file(source)
    frame = read_table(path, required=list(RESULT_COLUMNS))
    table = {column: frame[column].to_numpy() for column in (*RESULT_COLUMNS, *frame.columns)}
    _refuse_rows(frame, table["metric"] == "", "metric", "must not be empty", path)
    table["value"] = to_numbers(frame, "value", path)
    for column in ("seed", "step"):
        values = to_numbers(frame, column, path)
        is_whole = (np.floor(values) == values) & (abs(values) < 2**63)
        _refuse_rows(frame, (table[column] != "") & ~is_whole, column, "must be a whole number", path)
        table[column] = values
    if (source / SIDECAR).is_file():
        sidecar = read_json(source / SIDECAR)
        check_version(sidecar.get("version"), VERSION, source / SIDECAR)
        labels = {"run": sidecar["run"], **varied_columns(sidecar["varied"])}
        table |= {column: _repeated(label, len(frame)) for column, label in labels.items()}
    return table


def _repeated(text: str, count: int) -> np.ndarray:
    import numpy as np

    return np.array([text], dtype=object).repeat(count)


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


def varied_columns(varied: Mapping[str, Any]) -> dict[str, str]:
    """A run's place in its study's grid, as cells of results.csv."""
    columns = {}
    for axis, value in varied.items():
        if axis not in ("seed", "method"):  # the run has written these itself
            name = axis.lower()
            columns[f"grid_{name}" if name in (*RESULT_COLUMNS, "run") else name] = as_label(value)
    return columns


def check_row(metric: str, value: Any, step: Any, unit: object) -> tuple[tuple[int | None, str, str], float]:
    if not isinstance(metric, str) or not metric.strip():
        raise InputError(f"A metric's name must be text, not {metric!r}.")
    try:
        number = float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"The value of {metric} must be one number, not {value!r:.60}.") from error
    return (whole_number("step", step, metric), "" if unit is None else str(unit), metric), number


def whole_number(name: str, value: Any, metric: str) -> int | None:
    if value is None or value == "":
        return None
    try:
        if float(value).is_integer():
            return int(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The {name} of {metric} must be a whole number, not {value!r:.60}.")

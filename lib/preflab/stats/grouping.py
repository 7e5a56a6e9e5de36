"""Choosing rows of results, and naming the groups that they fall into."""

import fnmatch
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from preflab.errors import InputError, check_choice, suggest, warn
from preflab.runs import RESULT_COLUMNS


def named_metrics(results: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """In a name that no metric has, * stands for any text."""
    known = list(results["metric"].unique())
    found = [[name] if name in known else fnmatch.filter(known, name) or [name] for name in names]
    return list(dict.fromkeys(metric for own in found for metric in own))


def select_metrics(results: pd.DataFrame, metrics: Sequence[str] | None = None) -> pd.DataFrame:
    """The rows of those metrics, in that order. Values that are not finite are dropped, with a warning."""
    for metric in (metrics := named_metrics(results, metrics or ())):
        check_choice("metric", metric, list(results["metric"].unique()))
    chosen = pd.concat([results[results["metric"] == m] for m in metrics]) if metrics else results
    is_finite = np.isfinite(chosen["value"])
    if not is_finite.any():
        raise InputError("The results hold no values to draw.")
    if not is_finite.all():
        warn(f"Left out: {(~is_finite).sum():,} of {len(chosen):,} values are empty or infinite.")
    return chosen[is_finite]


def check_columns(results: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in results.columns:
            raise InputError(f"The results have no column {column!r}. {suggest(column, results.columns)}")


def default_groups(results: pd.DataFrame) -> list[str]:
    """The method, and whatever a study varied but the seed, so that unlike runs are never pooled.

    In a table from elsewhere, other columns may be mere notes: they count only if rows repeat without them.
    """
    extra = [name for name in results.columns if name.strip() and name not in (*RESULT_COLUMNS, "run")]
    if extra and "run" not in results and not results.duplicated(list(RESULT_COLUMNS[:-1])).any():
        warn(f"Not grouped by: {', '.join(extra)}. Name such columns in group_by to tell groups apart.")
        extra = []
    return ["method", *extra]


def group_columns(results: pd.DataFrame, by: Sequence[str] = (), x: str | None = None) -> list[str]:
    """`by` or else the default, and `x`."""
    columns = list(dict.fromkeys([*(by or default_groups(results)), *([x] if x else [])]))
    check_columns(results, columns)
    return columns


def group_names(frame: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """A label for each row, such as "iql, noise=0.1"."""

    def name(*values: object) -> str:
        pairs = [(column, value) for column, value in zip(by, values, strict=True) if str(value)]
        return ", ".join(str(v) if column == "method" else f"{column}={v}" for column, v in pairs) or "all"

    return map_rows(name, frame[list(by)]) if by else pd.Series(name(), index=frame.index, dtype=object)


def map_rows(function: Callable[..., object], frame: pd.DataFrame) -> pd.Series:
    """`function(*row)` for each row, called only once for rows that are equal."""
    codes = frame.groupby(list(frame), sort=False, dropna=False, observed=True).ngroup().to_numpy()
    distinct = frame.iloc[np.unique(codes, return_index=True)[1]].itertuples(index=False, name=None)
    return pd.Series(np.array([function(*row) for row in distinct], dtype=object)[codes], frame.index)

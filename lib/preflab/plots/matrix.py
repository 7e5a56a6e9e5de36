"""Scores by two settings at once, such as agents by levels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError
from preflab.plots.statistics import MISSING, check_columns, number, score_cell
from preflab.plots.style import GREY, panels, styled


def _split(scores: pd.DataFrame, matrix: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The groups that have both settings, and the controls."""
    if len(matrix) != 2:
        raise InputError(f"matrix must name two columns, for its rows and its columns, not {list(matrix)}.")
    check_columns(scores, matrix)
    is_cell = (scores[list(matrix)].fillna("").astype(str) != "").all(axis=1)
    if scores[is_cell].duplicated(["task", "metric", *matrix]).any():
        raise InputError(
            f"matrix: groups differ in more than {' and '.join(matrix)}. Pool them with group_by."
        )
    return scores[is_cell], scores[~is_cell]


def _pivot(cells: pd.DataFrame, matrix: Sequence[str], values: str) -> pd.DataFrame:
    table = cells.pivot(index=matrix[0], columns=matrix[1], values=values)
    return table.reindex(index=_in_order(cells[matrix[0]]), columns=_in_order(cells[matrix[1]]))


def _in_order(values: pd.Series) -> list:
    """Numbers ascend, and names keep the order of the results."""
    are_numbers = pd.to_numeric(values, errors="coerce").notna().all()
    return sorted(values.unique(), key=float) if are_numbers else list(values.unique())


@styled
def plot_matrix(scores: pd.DataFrame, matrix: Sequence[str]) -> Figure:
    """The first metric of `final_scores`, with a panel for each task: its `share` if it has one."""
    metric, has_share = scores["metric"].iloc[0], "share" in scores
    cells, controls = _split(scores[scores["metric"] == metric], matrix)
    parts = list(cells.groupby("task", sort=False))
    if not parts:
        raise InputError(f"matrix: no result has both {' and '.join(matrix)}.")
    figure, axes = panels(len(parts), width=5.4, height=2 + 0.36 * cells[matrix[0]].nunique())
    for ax, (task, own) in zip(axes, parts, strict=True):
        table = _pivot(own, matrix, "share" if has_share else "mean")
        scale: dict = {"cmap": "PuOr", "vmin": -1.6, "vmax": 1.6} if has_share else {"cmap": "Blues"}
        ax.imshow(table.clip(-1, 1) if has_share else table, aspect="auto", alpha=0.7, **scale)
        is_missing = _pivot(own.assign(gap=own["mean"].isna()), matrix, "gap").eq(True).to_numpy()
        for row, column in np.argwhere(is_missing):
            ax.text(column, row, MISSING, color=GREY, fontsize=8, ha="center", va="center")
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            if np.isfinite(value):
                ax.text(
                    column, row, f"{value:z.2f}" if has_share else number(value), ha="center", va="center"
                )
        ax.set_xticks(range(table.shape[1]), [str(name) for name in table.columns])
        ax.set_yticks(range(table.shape[0]), [str(name) for name in table.index])
        beside = [
            f"{row.group} {f'{row.share:z.2f}' if has_share and row.n_seeds else number(row.mean)}"
            for row in controls[controls["task"] == task].itertuples()
        ]
        title = f"{task}: {'normalised ' * has_share}{metric}\n{'; '.join(beside[:4])}"
        ax.set(title=title.strip(), xlabel=matrix[1])
        ax.grid(visible=False)
    return figure


def matrix_table(scores: pd.DataFrame, matrix: Sequence[str], metric: str) -> pd.DataFrame:
    """One metric's means and intervals. The controls get a column of their own."""
    rows = scores[scores["metric"] == metric]
    texts = list(map(score_cell, rows.itertuples()))
    cells, controls = _split(rows.assign(cell=texts), matrix)
    tables = {}
    for task, own in cells.groupby("task", sort=False):
        table = _pivot(own, matrix, "cell").add_prefix(f"{matrix[1]} ")
        beside = controls[controls["task"] == task].set_index("group")["cell"]
        tables[task] = pd.concat([table, beside.to_frame("control")]) if len(beside) else table
    if not tables:
        return controls.set_index(["task", "group"])[["cell"]].rename(columns={"cell": metric})
    return pd.concat(tables, names=["task", matrix[0]]).fillna("").rename_axis(columns=None)

"""Scores by two settings at once, such as agents by levels."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError
from preflab.plots.findings import number, of_metric, score_cells
from preflab.plots.style import (
    GREY,
    axis_label,
    current,
    group_label,
    metric_name,
    name_of,
    panels,
    styled,
    task_label,
)
from preflab.stats.grouping import check_columns, group_names


def _split(scores: pd.DataFrame, matrix: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The groups that have both settings, and the controls."""
    if len(matrix) != 2:
        raise InputError(f"matrix must name two columns, for its rows and its columns, not {list(matrix)}.")
    check_columns(scores, matrix)
    is_cell = (scores[list(matrix)].fillna("").astype(str) != "").all(axis=1)
    if scores[is_cell].duplicated(["task", "metric", *matrix]).any():
        both = " and ".join(matrix)
        raise InputError(f"matrix: groups differ in more than {both}. Pool them with group_by.")
    return scores[is_cell], scores[~is_cell]


def columns_as_tasks(scores: pd.DataFrame, matrix: Sequence[str]) -> pd.DataFrame:
    """With one task and no control, the columns may be what is tested on, so they are not ranked together."""
    cells, controls = _split(scores, matrix)
    if len(controls) or cells["task"].nunique() > 1:
        return scores
    tasks = [name_of(f"{matrix[1]}={value}") for value in cells[matrix[1]]]
    return cells.assign(task=tasks, group=group_names(cells, matrix[:1]), has_gap=False)


def _pivot(cells: pd.DataFrame, matrix: Sequence[str], values: str) -> pd.DataFrame:
    table = cells.pivot(index=matrix[0], columns=matrix[1], values=values)
    return table.reindex(index=_in_order(cells[matrix[0]]), columns=_in_order(cells[matrix[1]]))


def _in_order(values: pd.Series) -> list:
    """Numbers ascend, and names keep the order of the results."""
    are_numbers = pd.to_numeric(values, errors="coerce").notna().all()
    return sorted(values.unique(), key=float) if are_numbers else list(values.unique())


@styled
def plot_matrix(scores: pd.DataFrame, matrix: Sequence[str]) -> Figure:
    """The first metric of `final_scores`, with a panel for each task: its `share` if it has a gap."""
    import seaborn as sns  # slow to import, and no other figure needs it

    metric = scores["metric"].iloc[0]
    cells, controls = _split(of_metric(scores), matrix)
    parts = list(cells.groupby("task", sort=False))
    if not parts:
        raise InputError(f"matrix: no result has both {' and '.join(matrix)}.")
    figure, axes = panels(len(parts), width=5.4, height=2 + 0.36 * cells[matrix[0]].nunique())
    for ax, (task, own) in zip(axes, parts, strict=True):
        has_share = "has_gap" in own and bool(own["has_gap"].eq(True).any())
        table = _pivot(own, matrix, "share" if has_share else "mean")
        # Left to seaborn, the limits of a task whose runs are all missing would raise a warning.
        low, high = (-1.6, 1.6) if has_share else (own["mean"].min(), own["mean"].max())
        scale = {"cmap": "PuOr" if has_share else "Blues", "vmin": low, "vmax": high}
        texts = table.map("{:z.2f}".format if has_share else number)
        down, across = ([group_label(str(name)) for name in names] for names in table.axes)
        sns.heatmap(
            table, annot=texts, fmt="", cbar=False, xticklabels=across, yticklabels=down, ax=ax, **scale
        )
        is_missing = _pivot(own.assign(gap=own["mean"].isna()), matrix, "gap").eq(True)
        for row, column in zip(*is_missing.to_numpy().nonzero(), strict=True):
            ax.text(column + 0.5, row + 0.5, "missing", color=GREY, fontsize=8, ha="center", va="center")
        beside = [
            f"{name_of(row.group)} {f'{row.share:z.2f}' if has_share and row.n_seeds else number(row.mean)}"
            for row in controls[controls["task"] == task].itertuples()
        ]
        title = (
            f"{task_label(task)}: {'normalised ' * has_share}{metric_name(metric)}\n{'; '.join(beside[:4])}"
        )
        ax.set(title=title.strip(), xlabel=axis_label(matrix[1]), ylabel="")
        ax.tick_params("y", labelrotation=0)
        ax.grid(visible=False)
    return figure


def matrix_table(scores: pd.DataFrame, matrix: Sequence[str], metric: str) -> pd.DataFrame:
    """One metric's means and intervals. The controls get a column of their own."""
    rows = of_metric(scores, metric)
    cells, controls = _split(rows.assign(cell=score_cells(rows)), matrix)
    tables, names = {}, current.names or {}
    for task, own in cells.groupby("task", sort=False):
        table = _pivot(own, matrix, "cell")
        table.columns = [names.get(f"{matrix[1]}={x}", f"{matrix[1]} {x}") for x in table.columns]
        beside = controls[controls["task"] == task].set_index("group")["cell"]
        tables[task] = pd.concat([table, beside.to_frame("control")]) if len(beside) else table
    if not tables:
        return controls.set_index(["task", "group"])[["cell"]].rename(columns={"cell": metric})
    return pd.concat(tables, names=["task", matrix[0]]).fillna("").rename_axis(columns=None)

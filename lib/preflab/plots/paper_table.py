"""Final scores as one LaTeX table, which needs no package but booktabs."""

import math
from typing import Any

import pandas as pd

from preflab.plots.export import latex
from preflab.plots.findings import count_seeds, of_metric
from preflab.plots.sentences import describe_intervals
from preflab.plots.style import axis_label, group_label, on_one_basis, task_label
from preflab.stats.scales import Better, direction_of

MAX_METRICS = 3


def paper_table(scores: pd.DataFrame, better: Better | None = None) -> str:
    """Groups by the first metrics or, with several tasks, by tasks in the first metric."""
    metrics, has_tasks = scores["metric"].unique()[:MAX_METRICS], scores["task"].nunique() > 1
    scores = on_one_basis(of_metric(scores) if has_tasks else scores[scores["metric"].isin(metrics)])
    cells = {}  # by row and column, each as its name and its identifier, since names may repeat
    for (task, metric), own in scores.groupby(["task", "metric"], sort=False):
        rows, size = list(own.itertuples()), own["mean"].abs().max()
        decimals = min(9, max(0, 2 - math.floor(math.log10(size)) - (0.1 <= size < 1))) if size > 0 else 2
        direction = direction_of(str(metric), better)
        across = (task_label(task), task) if has_tasks else (axis_label(str(metric)), metric)
        for row in rows:
            is_best = len(rows) > 1 and all(x is row or _is_ahead(row, x, direction) for x in rows)
            cells[(group_label(row.group), row.group), across] = _cell(row, decimals, is_best)
    down, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    if is_turned := has_tasks and len(columns) > len(down):
        down, columns, cells = columns, down, {key[::-1]: cell for key, cell in cells.items()}
    header = [
        "Task" if is_turned else "Method",
        *(rf"\multicolumn{{3}}{{c}}{{{latex(x)}}}" for x, _ in columns),
    ]
    body = [[latex(name[0]), *(cells.get((name, x), "& &") for x in columns)] for name in down]
    first, *rest = (" & ".join(line) + r" \\" for line in [header, *body])
    lines = [
        f"% {latex(axis_label(metrics[0]) + '. ') * has_tasks} {latex(describe_intervals(scores))}",
        "% Bold: the best, where its interval overlaps no other's.",
        r"\begin{tabular}{l" + r"r@{}l@{\enspace}l" * len(columns) + "}",
        *[r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}"],
    ]
    return "\n".join(lines) + "\n"


def _is_ahead(row: Any, other: Any, direction: int) -> bool:
    is_fair = direction and not getattr(row, "n_missing", 0)  # the seeds that failed may have been its worst
    return bool(is_fair) and (row.low > other.high if direction > 0 else row.high < other.low)


def _cell(row: Any, decimals: int, is_best: bool) -> str:
    """Three columns: before the decimal point, from it on, and the interval."""
    if math.isnan(row.mean):
        return r"\multicolumn{3}{c}{missing}"
    mean, low, high = (latex(f"{x:z,.{decimals}f}") for x in (row.mean, row.low, row.high))
    whole, point, fraction = mean.partition(".")
    parts = [
        rf"{{\bfseries\boldmath {part}}}" if is_best and part else part for part in (whole, point + fraction)
    ]
    note = "" if math.isnan(row.low) else f"[{low}, {high}]"
    note += f" ({count_seeds(row)} seeds)" if getattr(row, "n_missing", 0) else ""
    return " & ".join([*parts, note and rf"{{\scriptsize{note}}}"])

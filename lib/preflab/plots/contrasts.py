"""What one varied setting changed, with all else equal."""

import pandas as pd

from preflab.errors import InputError
from preflab.plots.statistics import check_columns, default_groups, group_names, number, summarize
from preflab.runs import RESULT_COLUMNS


def contrast_scores(results: pd.DataFrame, column: str, x: str | None = None) -> pd.DataFrame:
    """Each later value of `column` against its first, paired by seed and by every other setting.

    The differences are averaged within a seed, apart for each value of `x`; the interval is over seeds.
    """
    check_columns(results, [column])
    if column in RESULT_COLUMNS and column != "method":
        raise InputError(f"contrast takes method or a column that a study varied, not {column!r}.")
    final = results[results["step"].isna() & (results[column] != "")]
    values = list(final[column].unique())
    if len(values) < 2:
        raise InputError(f"contrast: the final results have only {values} in the column {column!r}.")
    others = ["task", "metric", "seed", *(name for name in default_groups(results) if name != column)]
    means = final.groupby([*others, column], sort=False, dropna=False)["value"].mean().unstack(column)
    differences = pd.concat(
        (means[value] - means[values[0]])
        .dropna()
        .reset_index(name="value")
        .assign(change=f"{value} - {values[0]}")
        for value in values[1:]
    )
    if differences.empty:
        raise InputError(f"contrast: no two runs share their seed and every setting but {column!r}.")
    by = ["change", *([x] if x else [])]
    scores = summarize(differences, by)
    if x:
        scores = scores.sort_values(x, key=lambda cells: pd.to_numeric(cells, errors="coerce"), kind="stable")
    scores["group"] = scores["change"] + (" at " + group_names(scores, [x]) if x else "")
    order = {metric: index for index, metric in enumerate(results["metric"].unique())}
    return scores.sort_values("metric", key=lambda cells: cells.map(order), kind="stable", ignore_index=True)


def describe_contrasts(scores: pd.DataFrame) -> str:
    """Which differences have an interval over seeds that leaves out zero."""
    sentences = []
    for (task, metric, change), rows in scores.groupby(["task", "metric", "change"], sort=False):
        clear = rows[(rows["over"] == "seeds") & ((rows["low"] > 0) | (rows["high"] < 0))]
        sizes = [
            f"{'+' * (row.mean > 0)}{number(row.mean)}{row.group.removeprefix(change)}"
            for row in clear.itertuples()
        ]
        rest = ", and otherwise within the seeds' noise" if len(clear) < len(rows) else ""
        verdict = " and ".join(sizes) + rest if sizes else "within the seeds' noise"
        where = f" on {task}" if scores["task"].nunique() > 1 else ""
        sentences.append(f"In {metric}{where}, the difference {change} is {verdict}.")
    return " ".join(sentences)

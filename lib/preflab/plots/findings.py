"""Scores and comparisons as tables for reading."""

from typing import Any

import numpy as np
import pandas as pd

from preflab.stats import Sources
from preflab.stats.mean_scores import Reference, check_reference


def number(value: float) -> str:
    if np.isnan(value):
        return "missing"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def with_interval(value: float, low: float, high: float) -> str:
    """Such as "0.5 (0.4 to 0.6)". A rounding error, as in a baseline's normalised mean, reads 0."""
    value = 0 if abs(value) < 1e-12 * (high - low) else value
    return number(value) + ("" if np.isnan(low) else f" ({number(low)} to {number(high)})")


def count_seeds(row: Any) -> str:
    """For a row of scores: "3", or "2 of 3" if one is missing."""
    return _out_of(row.n_seeds, row.n_seeds + getattr(row, "n_missing", 0))


def score_cell(row: Any) -> str:
    """A row of scores as one cell of a table."""
    is_short = row.n_seeds and getattr(row, "n_missing", 0)
    return with_interval(row.mean, row.low, row.high) + (f", {count_seeds(row)} seeds" if is_short else "")


def score_cells(rows: pd.DataFrame) -> list[str]:
    """Among intervals over seeds, any other says what it is over."""
    has_seeds = "seeds" in set(rows["over"])
    notes = [f", over {over}" * (has_seeds and over not in ("seeds", "")) for over in rows["over"]]
    return [score_cell(row) + note for row, note in zip(rows.itertuples(), notes, strict=True)]


def interval_text(row: Any) -> str:
    """For a row of scores: such as "0.4 to 0.6 over episodes"."""
    basis = "" if row.over == "seeds" else f" over {row.over}"
    return f"{number(row.low)} to {number(row.high)}{basis}" if row.over else ""


def of_metric(scores: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
    """The scores of one metric, by default the first."""
    return scores[scores["metric"] == (metric or scores["metric"].iloc[0])]


def score_table(scores: pd.DataFrame) -> pd.DataFrame:
    """`final_scores` for reading."""
    table = scores[["task", "metric", "group"]].rename(columns={"group": "method"})
    table["mean"] = scores["mean"].map(number)
    table["95% interval"] = list(map(interval_text, scores.itertuples()))
    table["seeds"] = scores["n_seeds"]
    table["by seed"] = [", ".join(number(mean) for _, mean in each[:10]) for each in scores["by_seed"]]
    if "n_missing" in scores and scores["n_missing"].any():
        table["seeds"] = list(map(count_seeds, scores.itertuples()))
    if "published" in scores:
        table["published"] = ["" if np.isnan(value) else number(value) for value in scores["published"]]
    if "has_gap" in scores and (has_gap := scores["has_gap"].eq(True)).any():
        table["share of the gap"] = scores["share"].map("{:z.0%}".format).where(has_gap, "")
    return table.drop(columns="task") if scores["task"].nunique() == 1 else table


def task_table(
    scores: pd.DataFrame, metric: str | None = None, reference: Reference | None = None
) -> pd.DataFrame:
    """One metric of `final_scores`: a row for each task, and a column for each group and reference."""
    rows = of_metric(scores, metric)
    cells = score_cells(rows)
    table = rows.assign(cell=cells).pivot(index="task", columns="group", values="cell")
    table = table.reindex(index=rows["task"].unique(), columns=rows["group"].unique())
    for name, values in check_reference(reference).items():
        table[name] = pd.Series({task: number(value) for task, value in values.items()}, dtype=object)
    return table.fillna("").rename_axis(columns=None)


def aggregate_table(aggregates: pd.DataFrame) -> pd.DataFrame:
    """`aggregate_scores` for reading."""
    return pd.DataFrame(
        {
            "method": row.group,
            "interquartile mean": with_interval(row.iqm, row.iqm_low, row.iqm_high),
            "mean": with_interval(row.mean, row.mean_low, row.mean_high),
            "tasks": _out_of(row.n_tasks, row.all_tasks),
            "runs": row.n_runs,
        }
        for row in aggregates.itertuples()
    )


def comparison_table(comparisons: pd.DataFrame, units: str = "episodes") -> pd.DataFrame:
    """`compare_groups` for reading."""
    rounded = comparisons.round({"probability": 2, "probability_low": 2, "probability_high": 2})
    table = pd.DataFrame(
        {
            f"{x.focus} against": x.group,
            "probability of improvement": with_interval(x.probability, x.probability_low, x.probability_high),
            f"difference in {x.metric}": with_interval(x.difference, x.difference_low, x.difference_high),
            "compared": f"{'paired ' * x.paired}{x.over.replace('episodes', units)}",
            "tasks": _out_of(x.n_tasks, x.all_tasks),
        }
        for x in rounded.itertuples()
    )
    return table.drop(columns="tasks") if comparisons["all_tasks"].max() == 1 else table


def missing_table(sources: Sources, missing: pd.DataFrame) -> pd.DataFrame:
    """The unfinished runs by name, and then a line for each group's other gaps."""
    lines = [(run["run"], run["status"]) for run in sources.unfinished]
    gaps = missing[~missing["cause"].isin([status for _, status in lines])]
    for (group, cause), own in gaps.groupby(["group", "cause"], sort=False):
        seeds = ", ".join(map(str, sorted(own["seed"].dropna().unique())))
        place = f"{_few(own['metric'], 'metrics')} on {_few(own['task'], 'tasks')}"
        who = f"{group}, seed{'s' * (',' in seeds)} {seeds}" if seeds else group
        lines.append((who, f"{cause} for {place}"))
    return pd.DataFrame(lines, columns=["missing", "why"])


def _few(names: pd.Series, plural: str) -> str:
    return ", ".join(names.unique()) if names.nunique() <= 3 else f"{names.nunique()} {plural}"


def _out_of(count: int, total: int) -> str:
    return f"{count} of {total}" if count < total else str(count)

"""Scores and comparisons for reading: as tables, and as the sentences with which a report states them."""

from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import check_choice
from preflab.stats import Sources
from preflab.stats.mean_scores import Reference, check_reference


def number(value: float) -> str:
    if np.isnan(value):
        return "missing"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def with_interval(value: float, low: float, high: float) -> str:
    """Such as "0.5 (0.4 to 0.6)"."""
    return number(value) + ("" if np.isnan(low) else f" ({number(low)} to {number(high)})")


def count_seeds(row: Any) -> str:
    """For a row of scores: "3", or "2 of 3" if one is missing."""
    return _out_of(row.n_seeds, row.n_seeds + getattr(row, "n_missing", 0))


def score_cell(row: Any) -> str:
    """A row of scores as one cell of a table."""
    is_short = row.n_seeds and getattr(row, "n_missing", 0)
    return with_interval(row.mean, row.low, row.high) + (f", {count_seeds(row)} seeds" if is_short else "")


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
    if "share" in scores:
        table["share of the gap"] = ["" if np.isnan(share) else f"{share:z.0%}" for share in scores["share"]]
    return table.drop(columns="task") if scores["task"].nunique() == 1 else table


def task_table(
    scores: pd.DataFrame, metric: str | None = None, reference: Reference | None = None
) -> pd.DataFrame:
    """One metric of `final_scores`: a row for each task, and a column for each group and reference."""
    rows = of_metric(scores, metric)
    cells = list(map(score_cell, rows.itertuples()))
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


def describe_scores(scores: pd.DataFrame, focus: str | None = None) -> str:
    """The first metric in a few sentences for each task: `focus`, or else the highest, beside the rest."""
    paragraphs, first = [], of_metric(scores)
    if focus is not None:
        check_choice("focus", focus, list(first["group"].unique()))
    for task, rows in first.dropna(subset="mean").groupby("task", sort=False):
        ranked = list(rows.sort_values("mean", ascending=False).itertuples())
        lead = next((row for row in ranked if row.group == focus), ranked[0])
        basis = f"{count_seeds(lead)} seed{'s' * (count_seeds(lead) != '1')}"
        basis += f"; 95% interval {interval_text(lead)}" if lead.over else ""
        mean = f"{number(lead.mean)} ({basis})"
        text = f"On {task}, {lead.group} has a mean {lead.metric} of {mean}."
        if lead.group != focus and len(ranked) > 1:
            text = f"On {task}, the highest mean {lead.metric} is {mean}: {lead.group}."
        if "share" in rows and {0, 1} <= set(rows["share"]) and lead.share not in (0, 1):
            start, end = (rows.loc[rows["share"] == share, "group"].iloc[0] for share in (0, 1))
            text += f" That closes {lead.share:.0%} of the gap from {start} to {end}."
        others = [f"{row.group} {number(row.mean)}" for row in ranked if row is not lead]
        if 0 < len(others) <= 8:
            text += f" Beside it: {'; '.join(others)}."
        paragraphs.append(text)
    return "\n\n".join(paragraphs)


def describe_tasks(scores: pd.DataFrame, focus: str | None = None) -> str:
    """The first metric over all tasks. Each group is set beside `focus` on the tasks that both have."""
    rows = of_metric(scores)
    if focus in set(rows["group"]) - set((rows := rows.dropna(subset="mean"))["group"]):
        focus = None  # all its runs are missing
    groups = {name: own.set_index("task") for name, own in rows.groupby("group", sort=False)}
    focus = max(groups, key=lambda name: groups[name]["mean"].mean()) if focus is None else focus
    check_choice("focus", focus, groups)
    lead, metric = groups.pop(focus), rows["metric"].iloc[0]
    text = f"Over {len(lead)} tasks, {focus} has a mean {metric} of {number(lead['mean'].mean())}."
    for name, own in groups.items():
        if own.index.difference(lead.index).size:
            text += f" Over {len(own)} tasks, {name} has {number(own['mean'].mean())}."
            continue
        rival = lead.loc[own.index]
        text += (
            f" On {len(own)} of these, {name} has {number(own['mean'].mean())} against "
            f"{number(rival['mean'].mean())}; its 95% interval lies wholly above that of {focus} on "
            f"{(own['low'] > rival['high']).sum()}, and wholly below on {(own['high'] < rival['low']).sum()}."
        )
    return text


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

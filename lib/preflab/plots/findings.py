"""The sentences with which a report states its scores."""

import pandas as pd

from preflab.errors import check_choice
from preflab.plots.score_tables import count_seeds, interval_text, number, of_metric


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

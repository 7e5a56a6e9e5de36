"""One metric on many tasks, beside figures from elsewhere."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from preflab.errors import InputError, check_choice
from preflab.plots.statistics import number, score_cell
from preflab.plots.style import GREY, color, group_order, marker, panels, styled

Reference = Mapping[str, Mapping[str, float]]  # by name, then by task
MAX_TASKS = 100


@styled
def plot_tasks(scores: pd.DataFrame, metric: str | None = None, reference: Reference | None = None) -> Figure:
    """`final_scores` of one metric, by default the first: a band for each task, with its groups."""
    order, rows = group_order(scores.dropna(subset="mean")["group"]), _of_metric(scores, metric)
    parts = [(task, own.dropna(subset="mean")) for task, own in rows.groupby("task", sort=False)]
    gaps = rows[rows["mean"].isna()].groupby("group").size()
    if len(parts) > MAX_TASKS:
        raise InputError(f"That figure would have {len(parts)} tasks; the limit is {MAX_TASKS}.")
    figure, (ax,) = panels(1, width=8.6, height=1.5 + 0.13 * (rows["mean"].count() + len(parts)))
    lines, middles, top = {}, [], 0
    for index, (task, own) in enumerate(parts):
        ax.axhspan(top, top + len(own) + 1, color=GREY, alpha=0.09 * (index % 2), linewidth=0)
        for y, row in enumerate(own.itertuples(), top + 1):
            shade = color(order[row.group])
            ax.plot([row.low, row.high], [y, y], color=shade, linewidth=4, alpha=0.35, solid_capstyle="butt")
            lines[row.group] = ax.plot(row.mean, y, marker(order[row.group]), color=shade, markersize=5)[0]
        for style, (name, values) in enumerate(_checked(reference).items()):
            if task in values:
                lines[name] = ax.plot(values[task], top + 1, "|x+1"[style % 4], color="black", ms=8)[0]
        middles.append(top + (len(own) + 1) / 2)
        top += len(own) + 1
    ax.set_yticks(middles, [str(task) for task, _ in parts])
    ax.set(xlabel=rows["metric"].iloc[0], ylim=(top, 0))
    ax.grid(visible=False, axis="y")
    lines |= {name: Line2D([], [], linestyle="") for name in gaps.index if name not in lines}
    names = [f"{name} (missing on {gaps[name]})" if name in gaps else name for name in lines]
    figure.legend(list(lines.values()), names, loc="outside upper center", ncols=2 if len(gaps) else 3)
    return figure


def task_table(
    scores: pd.DataFrame, metric: str | None = None, reference: Reference | None = None
) -> pd.DataFrame:
    """The same as a table: a row for each task, and a column for each group and reference."""
    rows = _of_metric(scores, metric)
    cells = list(map(score_cell, rows.itertuples()))
    table = rows.assign(cell=cells).pivot(index="task", columns="group", values="cell")
    table = table.reindex(index=rows["task"].unique(), columns=rows["group"].unique())
    for name, values in _checked(reference).items():
        table[name] = pd.Series({task: number(value) for task, value in values.items()}, dtype=object)
    return table.fillna("").rename_axis(columns=None)


def describe_tasks(scores: pd.DataFrame, focus: str | None = None) -> str:
    """The first metric over all tasks. Each group is set beside `focus` on the tasks that both have."""
    rows = _of_metric(scores, None)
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


def add_published(scores: pd.DataFrame, published: Reference) -> pd.DataFrame:
    """`final_scores` with a paper's value of the first metric, for the groups and tasks that have one."""
    known, main = _checked(published), scores["metric"].iloc[0]
    values = [
        known.get(row.group, {}).get(row.task) if row.metric == main else None for row in scores.itertuples()
    ]
    return scores.assign(published=pd.Series(values, index=scores.index, dtype=float))


def _of_metric(scores: pd.DataFrame, metric: str | None) -> pd.DataFrame:
    return scores[scores["metric"] == (metric or scores["metric"].iloc[0])]


def _checked(reference: Reference | None) -> Reference:
    for name, values in (reference or {}).items():
        if not isinstance(values, Mapping) or not all(isinstance(x, int | float) for x in values.values()):
            raise InputError(f"reference {name!r} must give a number for each task, as {{task: number}}.")
    return reference or {}

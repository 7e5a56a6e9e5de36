"""Figures of final scores. They draw the intervals of `preflab.stats`, and compute none."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from preflab.errors import InputError, check_choice
from preflab.plots.findings import count_seeds, number, of_metric
from preflab.plots.style import (
    GREY,
    add_legend,
    axis_label,
    color,
    current,
    group_label,
    group_order,
    label_rows,
    marker,
    name_of,
    on_one_basis,
    panels,
    panels_on_a_page,
    styled,
    task_label,
)
from preflab.stats.mean_scores import Reference, check_reference

MAX_TASKS = 100
_CENTRED: dict = {"ha": "center", "va": "center"}


def _wrapped(name: str, width: int = 22) -> str:
    """On paper, a long name would leave its panel no room. A setting stays on the line of its value."""
    lines = textwrap.fill(name.replace(" = ", "\0=\0"), width, break_long_words=False)
    return lines.replace("\0", " ") if current.width else name


def _draw_interval(
    ax: Axes, y: int, value: float, low: float, high: float, index: int, size: int = 7
) -> Line2D:
    ax.plot([low, high], [y, y], color=color(index), linewidth=size - 1, alpha=0.3, solid_capstyle="butt")
    return ax.plot(value, y, marker(index), color=color(index), markersize=size)[0]


def _draw_forest(ax: Axes, rows: pd.DataFrame, columns: list[str], order: dict[str, int]) -> None:
    """A line for each group. `columns` hold its value and the two ends of its interval."""
    for y, (name, value, low, high) in enumerate(rows[["group", *columns]].itertuples(index=False)):
        if np.isnan(value):  # in the middle of the line, and at no value
            ax.annotate("missing", (0.5, y), xycoords=("axes fraction", "data"), color=GREY, **_CENTRED)
        else:
            _draw_interval(ax, y, value, low, high, order[name])
    label_rows(ax, list(map(group_label, rows["group"])))


def _panel_height(scores: pd.DataFrame) -> float:
    return 1.1 + 0.4 * int(scores.groupby(["task", "metric"]).size().max())


def split_into_pages(scores: pd.DataFrame) -> list[pd.DataFrame]:
    """Parts of `final_scores`, such that `plot_scores` of each fits on a page."""
    pages = scores.groupby(["task", "metric"], sort=False).ngroup() // panels_on_a_page(_panel_height(scores))
    return [own for _, own in scores.groupby(pages)]


@styled
def plot_scores(scores: pd.DataFrame, metrics: Sequence[str] | None = None) -> Figure:
    """`final_scores`: a panel for each task and metric, with the mean, its interval and each seed."""
    order = group_order(scores.dropna(subset="mean")["group"])
    scores = on_one_basis(scores if metrics is None else scores[scores["metric"].isin(metrics)])
    scores = scores.assign(row=scores.groupby(["metric", "group"], sort=False).ngroup())  # alike in all tasks
    parts = [(key, own.sort_values("row")) for key, own in scores.groupby(["task", "metric"], sort=False)]
    figure, axes = panels(len(parts), width=4.8, height=_panel_height(scores))
    for ax, ((task, metric), rows) in zip(axes, parts, strict=True):
        _draw_forest(ax, rows, ["mean", "low", "high"], order)
        names = []
        for y, row in enumerate(rows.itertuples()):
            lacks = f"\n{count_seeds(row)} seeds" if getattr(row, "n_missing", 0) else ""
            names.append(_wrapped(group_label(row.group)) + lacks)
            if not np.isnan(row.mean):
                seeds = [mean for _, mean in row.by_seed]
                ax.plot(seeds, [y + 0.22] * len(seeds), "|", color="black", markersize=6)
                ax.plot(getattr(row, "published", np.nan), y, "x", color="black", markersize=7)
                ax.annotate(number(row.mean), (row.mean, y), (0, 6), textcoords="offset points", ha="center")
        label_rows(ax, names, headroom=0.8)
        ax.set(title=_wrapped(task_label(task), 26), xlabel=axis_label(metric))
        ax.margins(x=0.1)
        ax.locator_params("x", nbins=4)
    return figure


@styled
def plot_tasks(scores: pd.DataFrame, metric: str | None = None, reference: Reference | None = None) -> Figure:
    """`final_scores` of one metric, by default the first: a band for each task, with its groups."""
    order, rows = group_order(scores.dropna(subset="mean")["group"]), on_one_basis(of_metric(scores, metric))
    parts = [(task, own.dropna(subset="mean")) for task, own in rows.groupby("task", sort=False)]
    gaps = rows[rows["mean"].isna()].groupby("group").size()
    if len(parts) > MAX_TASKS:
        raise InputError(f"That figure would have {len(parts)} tasks; the limit is {MAX_TASKS}.")
    figure, (ax,) = panels(1, width=8.6, height=1.5 + 0.13 * (rows["mean"].count() + len(parts)))
    lines, middles, top = {}, [], 0
    for index, (task, own) in enumerate(parts):
        ax.axhspan(top, top + len(own) + 1, color=GREY, alpha=0.09 * (index % 2), linewidth=0)
        for y, row in enumerate(own.itertuples(), top + 1):
            lines[row.group] = _draw_interval(ax, y, row.mean, row.low, row.high, order[row.group], size=5)
        for style, (name, values) in enumerate(check_reference(reference).items()):
            if task in values:
                lines[name] = ax.plot(values[task], top + 1, "|x+1"[style % 4], color="black", ms=8)[0]
        middles.append(top + (len(own) + 1) / 2)
        top += len(own) + 1
    ax.set_yticks(middles, [task_label(task) for task, _ in parts])
    ax.set(xlabel=axis_label(rows["metric"].iloc[0]), ylim=(top, 0))
    ax.grid(visible=False, axis="y")
    lines |= {name: Line2D([], [], linestyle="") for name in gaps.index if name not in lines}
    notes = {name: f" (missing on {count})" for name, count in gaps.items()}
    add_legend(figure, {group_label(name) + notes.get(name, ""): line for name, line in lines.items()})
    return figure


@styled
def plot_versus(scores: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """`final_scores`: a point for each group, with both 95% intervals. `metrics` are x and one or more y.

    The groups of one method share a colour, and a line joins them.
    """
    if len(metrics) < 2 or len(set(metrics)) < len(metrics):
        raise InputError(f"versus must name two metrics or more, not {list(metrics)}.")
    for metric in metrics:
        check_choice("versus", metric, scores["metric"].unique().tolist())
    scores = on_one_basis(scores[scores["metric"].isin(metrics)])
    scores = scores.assign(method=scores.get("method", scores["group"]))
    shades, groups = group_order(scores.dropna(subset="mean")["method"]), scores.drop_duplicates("group")
    shapes = dict(zip(groups["group"], groups.groupby("method").cumcount(), strict=True))
    across, up = scores[scores["metric"] == metrics[0]], scores[scores["metric"].isin(metrics[1:])]
    parts = list(across.merge(up, on=["task", "group", "method"]).groupby(["task", "metric_y"], sort=False))
    if not parts:
        raise InputError(f"versus: no group has both {metrics[0]} and {metrics[1]}.")
    figure, axes = panels(len(parts), width=5.2, height=3.8)
    points = {}
    for ax, ((task, metric), rows) in zip(axes, parts, strict=True):
        for row in rows.itertuples():
            if pd.isna(row.mean_x + row.mean_y):
                points[f"{group_label(row.group)} (missing on {task})"] = ax.plot([], [], linestyle="")[0]
                continue
            shade, shape = color(shades[row.method]), marker(shades[row.method] + shapes[row.group])
            ax.plot([row.low_x, row.high_x], [row.mean_y] * 2, color=shade, alpha=0.6)
            ax.plot([row.mean_x] * 2, [row.low_y, row.high_y], color=shade, alpha=0.6)
            points[group_label(row.group)] = ax.plot(row.mean_x, row.mean_y, shape, color=shade, ms=6)[0]
        for method, own in rows.dropna(subset=["mean_x", "mean_y"]).sort_values("mean_x").groupby("method"):
            ax.plot(own["mean_x"], own["mean_y"], ":", color=color(shades[str(method)]))
        if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
            ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
        ax.set(title=task_label(task), xlabel=axis_label(metrics[0]), ylabel=axis_label(str(metric)))
    add_legend(figure, points)
    return figure


@styled
def plot_aggregates(aggregates: pd.DataFrame, profiles: pd.DataFrame, groups: Iterable[str] = ()) -> Figure:
    """Interquartile means beside performance profiles. `groups` are those of other figures, for colours."""
    order, metric = group_order([*aggregates["group"], *groups]), axis_label(aggregates["metric"].iloc[0])
    figure, (left, right) = panels(2, width=4.8, height=max(3, 1.1 + 0.4 * len(aggregates)))
    _draw_forest(left, aggregates, ["iqm", "iqm_low", "iqm_high"], order)
    left.set(title="Interquartile mean", xlabel=metric)
    for name, curve in profiles.groupby("group", sort=False):
        shade, x = color(order[name]), curve["threshold"]
        right.fill_between(x, curve["low"], curve["high"], color=shade, alpha=0.13, linewidth=0)
        right.plot(x, curve["share"], color=shade, marker=marker(order[name]), markevery=0.2, markersize=5)
    right.set(title="Performance profile", xlabel=metric, ylabel="Share of runs above", ylim=(-0.03, 1.03))
    return figure


@styled
def plot_improvement(comparisons: pd.DataFrame, groups: Iterable[str] = ()) -> Figure:
    """The probabilities of `compare_groups`. `groups` are those of other figures, for colours."""
    if comparisons.empty:
        raise InputError("There is no second group to compare with.")
    focus = comparisons["focus"].iloc[0]
    figure, (ax,) = panels(1, height=1 + 0.4 * len(comparisons))
    order = group_order([focus, *comparisons["group"], *groups])
    columns = ["probability", "probability_low", "probability_high"]
    _draw_forest(ax, on_one_basis(comparisons, columns[1:]), columns, order)
    ax.axvline(0.5, color=GREY, linewidth=1, zorder=1)
    ax.set(xlabel=_wrapped(f"Probability that {name_of(focus)} scores higher", 34), xlim=(-0.03, 1.03))
    return figure

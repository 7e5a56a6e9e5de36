"""Figures of any results.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from preflab.errors import InputError
from preflab.plots.statistics import count_seeds, default_groups, group_names, number, summarize
from preflab.plots.style import color, group_order, mark_missing, marker, panels, styled


@styled
def plot_scores(scores: pd.DataFrame, metrics: Sequence[str] | None = None) -> Figure:
    """`final_scores`: a panel for each task and metric, with the mean, its interval and each seed."""
    order = group_order(scores.dropna(subset="mean")["group"])
    scores = scores if metrics is None else scores[scores["metric"].isin(metrics)]
    parts = list(scores.groupby(["task", "metric"], sort=False))
    figure, axes = panels(len(parts), width=4.8, height=1.1 + 0.48 * max(len(rows) for _, rows in parts))
    for ax, ((task, metric), rows) in zip(axes, parts, strict=True):
        for y, row in enumerate(rows.itertuples()):
            if np.isnan(row.mean):
                mark_missing(ax, y)
                continue
            shade = color(order[row.group])
            ax.plot([row.low, row.high], [y, y], color=shade, linewidth=7, alpha=0.3, solid_capstyle="butt")
            levels = [level for _, level in row.by_seed]
            ax.plot(levels, [y + 0.22] * len(levels), "|", color="black", markersize=6)
            ax.plot(row.mean, y, marker(order[row.group]), color=shade, markersize=8)
            ax.plot(getattr(row, "published", np.nan), y, "x", color="black", markersize=7)
            ax.annotate(number(row.mean), (row.mean, y), (0, 8), textcoords="offset points", ha="center")
        names = [
            row.group + (f"\n{count_seeds(row)} seeds" if getattr(row, "n_missing", 0) else "")
            for row in rows.itertuples()
        ]
        ax.set_yticks(range(len(rows)), names)
        ax.set(title=task, xlabel=metric, ylim=(len(rows) - 0.5, -0.8))
        ax.grid(visible=False, axis="y")
    return figure


@styled
def plot_curves(results: pd.DataFrame, by: Sequence[str] = (), x: str = "step") -> Figure:
    """Means with 95% bands against `step`, or the final values against a column that a study varied.

    A group that has no number in that column, such as a control, is drawn as a level line.
    """
    by = [column for column in by or default_groups(results) if column != x]
    curves = summarize(results[results["step"].notna() == (x == "step")], [*by, x])
    curves["position"] = pd.to_numeric(curves[x], errors="coerce").astype(float)
    if curves["position"].isna().all():
        raise InputError(f"x: the results have no numbers in the column {x!r}.")
    curves["group"] = group_names(curves, by).where(curves["position"].notna(), group_names(curves, [*by, x]))
    # With the groups that have no curve, so that colours match those of the scores.
    order = group_order(pd.concat([curves["group"], group_names(results.drop_duplicates(by or "task"), by)]))
    parts = list(curves.groupby(["task", "metric"], sort=False))
    figure, axes = panels(len(parts), width=4.8, height=3.9)
    lines, has_tasks = {}, curves["task"].nunique() > 1
    for ax, ((task, metric), rows) in zip(axes, parts, strict=True):
        ticks = np.unique(rows["position"].dropna())
        for name, curve in rows.sort_values("position").groupby("group", sort=False):
            if x != "step" and curve["position"].notna().all():  # a missing point breaks the line
                gaps = pd.DataFrame({"position": np.setdiff1d(ticks, curve["position"])})
                curve = curve.merge(gaps, how="outer", on="position", sort=True)
            lines[name] = _draw_curve(ax, curve, order[name])
        ax.set(title=task if has_tasks else metric, xlabel=x, ylabel=metric if has_tasks else "")
        if x != "step" and 1 < len(ticks) <= 10:
            ax.set_xscale("log" if 0 < ticks[0] <= ticks[-1] / 10 else "linear")
            ax.set_xticks(ticks, [number(tick) for tick in ticks])
            ax.minorticks_off()
    names = sorted(lines, key=order.__getitem__)
    n_columns = max(1, min(4, int(figure.get_figwidth() * 11 / (max(map(len, names)) + 8))))
    figure.legend([lines[name] for name in names], names, loc="outside lower center", ncols=n_columns)
    return figure


def _draw_curve(ax: Axes, curve: pd.DataFrame, index: int) -> Line2D:
    shade, x = color(index), curve["position"]
    if x.isna().all():
        ax.axhspan(curve["low"].iloc[0], curve["high"].iloc[0], color=shade, alpha=0.07, linewidth=0)
        return ax.axhline(curve["mean"].mean(), color=shade, linestyle=["--", ":", "-."][index % 3])
    ax.fill_between(x, curve["low"], curve["high"], color=shade, alpha=0.13, linewidth=0)
    every = 1 if curve["mean"].hasnans else -(-len(x) // 10)  # a point between two gaps has no line
    return ax.plot(x, curve["mean"], color=shade, marker=marker(index), markevery=every, ms=5)[0]


@styled
def plot_learning(
    curve: pd.DataFrame, final: float, threshold: float | None, optimum: float | None
) -> Figure:
    """One policy's returns in training, and its final mean, beside what the game asks and allows."""
    figure = plot_curves(curve)
    (ax,) = figure.axes
    figure.legends.clear()
    ax.plot(
        curve["step"].max(), final, "*", color=color(1), markersize=13, label=f"final test, {number(final)}"
    )
    for name, level, line in [("threshold", threshold, "--"), ("optimal play", optimum, ":")]:
        if level is not None:
            ax.axhline(level, color="black", linestyle=line, linewidth=1, label=f"{name}, {number(level)}")
    figure.legend(loc="outside lower center", ncols=3)
    return figure

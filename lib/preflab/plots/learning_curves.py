"""Results against the step of training, or against a setting that a study varied."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from preflab.errors import InputError
from preflab.plots.findings import number
from preflab.plots.style import (
    add_legend,
    axis_label,
    color,
    group_label,
    group_order,
    marker,
    on_one_basis,
    panels,
    styled,
    task_label,
)
from preflab.stats.grouping import check_columns, default_groups, group_names
from preflab.stats.mean_scores import summarize
from preflab.stats.scales import Ranges

# Each panel's title, and its metrics with their names in the legend.
_TUNING_PANELS = {
    "Loss": {"loss": ""},
    "Margin of chosen over rejected": {"margin": ""},
    "Accuracy": {"accuracy": ""},
    "Log-probability of a reply": {"chosen_logp": "chosen, ", "rejected_logp": "rejected, "},
    "Reward": {"reward": ""},
    "KL from the starting model, per token": {"kl": ""},
    "Value head's squared error": {"value_loss": ""},
    "Tokens in a reply": {"reply_length": ""},
    "Share of replies cut short": {"unfinished_rate": ""},
}


@styled
def plot_curves(
    results: pd.DataFrame,
    by: Sequence[str] = (),
    x: str = "step",
    *,
    step_units: str | pd.Series = "steps",
    ranges: Ranges | None = None,
) -> Figure:
    """Means with 95% bands against `step`, or the final values against a column that a study varied.

    A group that has no number in that column, such as a control, is drawn as a level line. `step_units`
    says what the steps count, for all rows or for each. Curves in different units never share a panel.
    """
    by = [column for column in by or default_groups(results) if column != x]
    chosen = results.assign(_axis=step_units if x == "step" else x)[results["step"].notna() == (x == "step")]
    chosen = _at_shared_steps(chosen, [*by, "_axis"]) if x == "step" and len(chosen) else chosen
    curves = on_one_basis(summarize(chosen, [*by, "_axis", x], ranges=ranges))
    curves["position"] = pd.to_numeric(curves[x], errors="coerce").astype(float)
    if curves["position"].isna().all():
        raise InputError(f"x: the results have no numbers in the column {x!r}.")
    curves["group"] = group_names(curves, by).where(curves["position"].notna(), group_names(curves, [*by, x]))
    # With the groups that have no curve, so that colours match those of the scores.
    order = group_order(pd.concat([curves["group"], group_names(results.drop_duplicates(by or "task"), by)]))
    parts = list(curves.groupby(["task", "metric", "_axis"], sort=False))
    figure, axes = panels(len(parts), width=4.8, height=3.2)
    hues = curves["group"].drop_duplicates().to_frame().assign(hue=lambda own: own["group"].map(order))
    ranks = dict(zip(hues["group"], hues.groupby("hue").cumcount(), strict=True))
    lines, has_tasks = {}, curves["task"].nunique() > 1
    for ax, ((task, metric, axis), rows) in zip(axes, parts, strict=True):
        ticks = np.unique(rows["position"].dropna())
        for name, curve in rows.sort_values("position").groupby("group", sort=False):
            if x != "step" and curve["position"].notna().all():  # a missing point breaks the line
                gaps = pd.DataFrame({"position": np.setdiff1d(ticks, curve["position"])})
                curve = curve.merge(gaps, how="outer", on="position", sort=True)
            lines[name] = _draw_curve(ax, curve, order[name], ranks[name])
        ax.set(title=task_label(task) * has_tasks, xlabel=axis_label(axis), ylabel=axis_label(metric))
        ax.locator_params("x", nbins=5)
        if x != "step" and 1 < len(ticks) <= 10:
            ax.set_xscale("log" if 0 < ticks[0] <= ticks[-1] / 10 else "linear")
            ax.set_xticks(ticks, [number(tick) for tick in ticks])
            ax.minorticks_off()
    add_legend(figure, {group_label(name): lines[name] for name in sorted(lines, key=order.__getitem__)})
    return figure


def _at_shared_steps(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Seeds that are scored when an episode ends differ a little in their steps, and meet at the mean."""
    check_columns(rows, by)
    curve = rows.groupby(list(dict.fromkeys(["task", "metric", *by])), sort=False, dropna=False).ngroup()
    all_points = rows[["seed", "step"]].assign(curve=curve)
    points = all_points.drop_duplicates()
    points = points.assign(place=points.groupby(["curve", "seed"], dropna=False)["step"].rank())
    places = points.groupby(["curve", "place"])["step"].agg(["min", "max", "mean", "size"])
    is_apart = ~(places["max"] >= places["min"].groupby("curve").shift(-1)).fillna(False)
    is_alike = is_apart.groupby("curve").all() & (places["size"].groupby("curve").nunique() == 1)
    points = points.join(places["mean"], on=["curve", "place"])
    points["mean"] = points["mean"].where(points["curve"].map(is_alike), points["step"])
    return rows.assign(step=all_points.merge(points, how="left")["mean"].to_numpy(float))


def _draw_curve(ax: Axes, curve: pd.DataFrame, index: int, rank: int) -> Line2D:
    """`rank` tells apart the groups of one colour."""
    shade, x = color(index), curve["position"]
    if x.isna().all():
        ax.axhspan(curve["low"].iloc[0], curve["high"].iloc[0], color=shade, alpha=0.07, linewidth=0)
        return ax.axhline(curve["mean"].mean(), color=shade, linestyle=["--", ":", "-."][(index + rank) % 3])
    ax.fill_between(x, curve["low"], curve["high"], color=shade, alpha=0.13, linewidth=0)
    every = 1 if curve["mean"].hasnans else -(-len(x) // 10)  # a point between two gaps has no line
    return ax.plot(x, curve["mean"], color=shade, marker=marker(index + rank), markevery=every, ms=5)[0]


@styled
def plot_learning(
    curve: pd.DataFrame, final: float, threshold: float | None, optimum: float | None
) -> Figure:
    """One policy's returns in training, and its final mean, beside what the game asks and allows."""
    figure = plot_curves(curve, step_units="environment steps")
    (ax,) = figure.axes
    figure.legends.clear()
    ax.plot(curve["step"].max(), final, "*", color=color(1), ms=13, label=f"final test, {number(final)}")
    for name, level, line in [("threshold", threshold, "--"), ("optimal play", optimum, ":")]:
        if level is not None:
            ax.axhline(level, color="black", linestyle=line, linewidth=1, label=f"{name}, {number(level)}")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled
def plot_tuning(curves: pd.DataFrame) -> Figure:
    """Lines for the training batches and marks for the held-out prompts, from what `Tuner.fit` returns."""
    by_metric = dict(iter(curves.groupby("metric")))
    shown = {title: own for title, own in _TUNING_PANELS.items() if f"train_{next(iter(own))}" in by_metric}
    figure, axes = panels(len(shown))
    for ax, (title, names) in zip(axes, shown.items(), strict=True):
        for index, (metric, name) in enumerate(names.items()):
            rows = by_metric[f"train_{metric}"]
            ax.plot(rows["step"], rows["value"], color=color(index), alpha=0.7, label=f"{name}training")
            if (rows := by_metric.get(f"heldout_{metric}")) is not None:
                style = {"color": color(index), "markeredgecolor": "black", "label": f"{name}held out"}
                ax.plot(rows["step"], rows["value"], marker(index), **style)  # type: ignore[arg-type]
        ax.set(title=title, xlabel="update")
        ax.locator_params("x", integer=True)
        ax.legend(fontsize=8)
    return figure

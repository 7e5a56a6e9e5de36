"""Figures of advice dialogues."""

import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError
from preflab.plots.statistics import final_scores, select_metrics
from preflab.plots.style import GREY, color, marker, panels, styled


@styled
def plot_utilities(utilities: dict[str, float]) -> Figure:
    """A bar for each way of choosing, on the scale of true utility."""
    figure, (ax,) = panels(1, height=0.9 + 0.4 * len(utilities))
    names = [name.removesuffix("_utility") for name in utilities]
    ax.bar_label(ax.barh(names, list(utilities.values()), color=color(0)), fmt="%.3f", padding=3)
    ax.axvline(0, color=GREY)
    ax.set(xlabel="mean true utility", xlim=(-1.2, 1.2))
    ax.invert_yaxis()
    ax.grid(visible=False, axis="y")
    return figure


@styled
def plot_satisfaction(results: pd.DataFrame, optimal_utility: float | None = None) -> Figure:
    """Each method's final satisfaction against its true utility, with 95% intervals."""
    scores = final_scores(select_metrics(results, ["true_utility", "satisfaction"]))
    if scores.empty:
        raise InputError("The results hold no final true_utility and satisfaction.")
    tasks = scores.groupby("task", sort=False)
    figure, axes = panels(len(tasks), width=6, height=4.4)
    groups = list(scores["group"].unique())
    for ax, (task, rows) in zip(axes, tasks, strict=True):
        ax.plot([-1, 1], [-1, 1], color=GREY, linestyle=":", label="rated as it is worth")
        if optimal_utility is not None:
            ax.axvline(optimal_utility, color=GREY, linestyle="--", label="best possible utility")
        for name, own in rows.groupby("group", sort=False):
            if len(own) == 2:
                (x, y), (xerr, yerr) = own["mean"], (own["high"] - own["mean"]).fillna(0)
                index = groups.index(name)
                ax.errorbar(x, y, yerr, xerr, marker(index), color=color(index), label=name, markersize=8)
        ax.set(title=task, xlabel="true utility", ylabel="satisfaction right after the chat")
        ax.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.1))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure

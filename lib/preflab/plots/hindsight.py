"""Figures of advice dialogues."""

import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError
from preflab.plots.scores import plot_versus
from preflab.plots.style import GREY, draw_bars, styled
from preflab.stats import final_scores, select_metrics


@styled
def plot_utilities(utilities: dict[str, float]) -> Figure:
    """A bar for each way of choosing, on the scale of true utility."""
    values = {name.removesuffix("_utility"): value for name, value in utilities.items()}
    figure = draw_bars(values, "mean true utility", "%.3f")
    figure.axes[0].axvline(0, color=GREY)
    figure.axes[0].set_xlim(-1.2, 1.2)
    return figure


@styled
def plot_satisfaction(results: pd.DataFrame, optimal_utility: float | None = None) -> Figure:
    """Each method's final satisfaction against its true utility, with 95% intervals."""
    scores = final_scores(select_metrics(results, ["true_utility", "satisfaction"]))
    if scores.empty:
        raise InputError("The results hold no final true_utility and satisfaction.")
    figure = plot_versus(scores, ["true_utility", "satisfaction"])
    for ax in figure.axes:
        ax.plot([-1, 1], [-1, 1], color=GREY, linestyle=":", label="rated as it is worth")
        if optimal_utility is not None:
            ax.axvline(optimal_utility, color=GREY, linestyle="--", label="best possible utility")
        ax.set(xlabel="true utility", ylabel="satisfaction right after the chat")
        ax.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.1))
        ax.legend()
    return figure

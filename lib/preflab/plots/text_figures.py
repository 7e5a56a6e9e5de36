"""Figures of a language model's replies, and of how they fare."""

import pandas as pd
from matplotlib.figure import Figure

from preflab.plots.style import GREY, color, label_rows, panels, styled


@styled
def plot_replies(table: pd.DataFrame) -> Figure:
    """Their lengths and, where they have a reward, how it goes with length."""
    figure, (lengths, *others) = panels(1 + ("reward" in table))
    parts = [table.loc[table["is_cut_off"] == is_cut, "n_tokens"] for is_cut in (False, True)]
    lengths.hist(parts, bins=20, stacked=True, color=[color(0), color(3)], label=["ended", "cut short"])
    lengths.set(xlabel="tokens in the reply", ylabel="replies")
    lengths.locator_params("y", integer=True)
    lengths.legend()
    for ax in others:
        ax.plot(table["n_tokens"], table["reward"], ".", alpha=0.5)
        ax.set(xlabel="tokens in the reply", ylabel="reward")
    return figure


@styled
def plot_shares(table: pd.DataFrame, xlabel: str) -> Figure:
    """A row's `value` between its `low` and `high`, and a dashed line at its `chance`."""
    figure, (ax,) = panels(1, height=1.0 + 0.45 * len(table))
    rows = range(len(table))
    ax.vlines(table["chance"], [x - 0.4 for x in rows], [x + 0.4 for x in rows], GREY, "--", label="chance")
    ax.hlines(rows, table["low"], table["high"], color(0), label="95% interval")
    ax.plot(table["value"], rows, "o", color=color(0))
    ax.set(xlabel=xlabel, xlim=(-0.02, 1.02))
    label_rows(ax, list(table["meaning"]))
    figure.legend(loc="outside upper right", ncols=2)
    return figure

"""Figures of a curriculum for program synthesis, from the logs of its search and its training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.plots.style import COLORS, GREY, color, panels, styled
from preflab.synthesis.language import KINDS

_KIND_COLORS = [COLORS[2], COLORS[5], *COLORS[3:5], COLORS[0], COLORS[6], GREY, COLORS[1]]
MAX_COLUMNS = 24
MAX_DOUBLINGS = 6


@styled
def plot_progress(log: pd.DataFrame, xlabel: str) -> Figure:
    """The grade on the reward's tasks, and the kinds of result, at each step; or else the reward alone."""
    if "score" not in log:
        figure, (ax,) = panels(1)
        ax.plot(log["step"], log["reward"], ".", color=color(0), alpha=0.15, markersize=3)
        ax.plot(*log[["step", "reward"]].groupby(_columns(len(log))).mean().to_numpy().T, color=color(1))
        ax.set(xlabel=xlabel, ylabel="reward")
        return figure
    figure, (grades, kinds) = panels(2, width=5)
    smooth = log[["step", "score", "solved", *KINDS]].groupby(_columns(len(log))).mean()
    for index, metric in enumerate(["score", "solved"]):
        grades.plot(log["step"], log[metric], ".", color=color(index), alpha=0.3)
        grades.plot(smooth["step"], smooth[metric], color=color(index), label=metric)
    grades.set(title="The reward's tasks", xlabel=xlabel, ylim=(0, None))
    grades.legend()
    shares = smooth[list(KINDS)].div(smooth[list(KINDS)].sum(axis=1), axis=0)
    kinds.stackplot(smooth["step"], shares.T, labels=KINDS, colors=_KIND_COLORS)
    kinds.set(title="Results of the best attempts", xlabel=xlabel, ylabel="share of examples", ylim=(0, 1))
    kinds.margins(x=0)
    kinds.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, reverse=True)
    return figure


@styled
def plot_weights(log: pd.DataFrame, rules: Sequence[str], xlabel: str) -> Figure:
    """Each rule's weight over the steps, as doublings above the geometric mean of the rules in use."""
    log = log.dropna(subset="weights")
    weights = np.array(log["weights"].tolist())
    logs = pd.DataFrame(np.log2(np.where(weights > 0, weights, np.nan)))
    doublings = logs.sub(logs.mean(axis=1), axis=0).fillna(-MAX_DOUBLINGS).groupby(_columns(len(log))).mean()
    figure, (ax,) = panels(1, height=1 + 0.16 * len(rules))
    limit = np.clip(np.abs(doublings.to_numpy()).max(), 1, MAX_DOUBLINGS)
    extent = (0, log["step"].max(), len(rules) - 0.5, -0.5)
    image = ax.imshow(doublings.T, "PuOr_r", vmin=-limit, vmax=limit, aspect="auto", extent=extent)
    ax.set_yticks(range(len(rules)), rules, fontsize=8)
    ax.set(title="Rule weights", xlabel=xlabel)
    ax.grid(False)
    figure.colorbar(image, label="doublings above the typical rule", shrink=0.5)
    return figure


def _columns(n_steps: int) -> np.ndarray:
    """Neighbouring steps share a column, since one step is mostly exploration."""
    return np.arange(n_steps) * min(n_steps, MAX_COLUMNS) // n_steps

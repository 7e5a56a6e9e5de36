"""Figures of episodes and of the segments that a query shows."""

import numpy as np
from gymnasium import spaces
from matplotlib.figure import Figure

from preflab.data import Episodes, Query
from preflab.data.episodes.episode import action_in_words
from preflab.data.episodes.trees import features
from preflab.data.labels.locator import Locator
from preflab.errors import InputError
from preflab.plots.style import color, marker, panels, styled

MOST_ACTIONS = 12  # that are written out


@styled
def plot_returns(episodes: Episodes) -> Figure:
    """The spread of returns, and return against length, by actor."""
    if episodes.rewards is None:
        raise InputError(f"{episodes.name} has no rewards, and so no returns to draw.")
    returns = np.add.reduceat(episodes.rewards, episodes.first_rows)
    actors = np.array([episode.actor or "unknown" for episode in episodes])
    figure, (spread, by_length) = panels(2)
    bins = np.histogram_bin_edges(returns, 30).tolist()
    for index, actor in enumerate(np.unique(actors)):
        own = actors == actor
        spread.hist(returns[own], bins, color=color(index), alpha=0.75)
        dots = (episodes.lengths[own], returns[own], marker(index))
        by_length.plot(*dots, color=color(index), ms=3.5, alpha=0.7, label=actor)
    spread.set(xlabel="return", ylabel="episodes")
    by_length.set(xlabel="length", ylabel="return")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@styled
def plot_segments(episodes: Episodes, query: Query) -> Figure:
    """The first few observations over each of a query's segments. Where they are text, the actions."""
    locator = Locator(episodes)
    segments = locator.rows(query)
    figure, axes = panels(len(segments), height=2.8)
    for ax, rows, side in zip(axes, segments, ["left", "right"], strict=False):
        total = "" if episodes.rewards is None else f": true return {episodes.rewards[rows].sum():.1f}"
        ax.set(title=side + total)
        if isinstance(episodes.observation_space, spaces.Text):
            said = [action_in_words(episodes[i], x)[:40] for i, own in locator.by_episode(rows) for x in own]
            shown = said[:MOST_ACTIONS] + ["..."] * (len(said) > MOST_ACTIONS)
            ax.text(0.5, 1, "\n".join(shown), ha="center", va="top", parse_math=False)
            ax.set_axis_off()
            continue
        indices = np.unique(locator.episode_of(rows))
        parts = [features(episodes.observation_space, episodes[int(i)].observations)[:-1] for i in indices]
        values = np.concatenate(parts)[rows - episodes.first_rows[indices[0]], :4]
        ax.plot(values)
        ax.set(xlabel="step")
        if side == "right":
            ax.sharey(axes[0])
            ax.autoscale()
    if lines := axes[0].get_lines():
        figure.legend(
            lines, [f"observation {i}" for i in range(len(lines))], loc="outside lower center", ncols=4
        )
    return figure

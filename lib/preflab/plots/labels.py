"""Figures of labels and of those who gave them."""

from collections import Counter

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.data import Labels
from preflab.plots.style import GREY, color, panels, styled

MAX_ANNOTATORS = 40
_ORDER = {"left": 1, "tie": 2, "right": 3, "skip": 4}


@styled
def plot_label_counts(labels: Labels) -> Figure:
    """How often each answer was given. Marks and boxes are counted by how many there were."""
    counts = Counter(
        f"{len(v)} marked" if isinstance(v := label.value, tuple) else str(v) for label in labels
    )
    answers = sorted(counts, key=lambda answer: (_ORDER.get(answer, 0), len(answer), answer))
    figure, (ax,) = panels(1, height=0.9 + 0.35 * len(answers))
    ax.bar_label(ax.barh(answers, [counts[answer] for answer in answers], color=color(0)), padding=3)
    ax.set(xlabel="labels")
    ax.invert_yaxis()
    ax.grid(visible=False, axis="y")
    return figure


@styled
def plot_annotators(annotators: pd.DataFrame) -> Figure:
    """The measured columns of `LabelQuality.annotators`, for the most active annotators."""
    shown = annotators.nlargest(MAX_ANNOTATORS, "n_labels")
    titles = {
        "n_labels": "labels",
        "gold_accuracy": "accuracy on gold",
        "agreement": "agreement with others",
        "left_share": "chose the left side",
        "median_seconds": "median seconds",
    }
    columns = [column for column in titles if shown[column].notna().any()]
    figure = Figure(figsize=(max(6.8, 1.2 + 2 * len(columns)), 1 + 0.32 * len(shown)), layout="constrained")
    axes = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    shades = np.where(shown["excluded"] == "", color(0), color(3)).tolist()
    for ax, column in zip(axes, columns, strict=True):
        ax.barh(range(len(shown)), shown[column].fillna(0), color=shades)
        ax.set(xlabel=titles[column], xlim=(0, None if column in ("n_labels", "median_seconds") else 1))
        ax.grid(visible=False, axis="y")
        if column == "left_share":
            ax.axvline(0.5, color=GREY, linestyle="--")
    names = [name[:30] + (" (excluded)" if why else "") for name, why in shown["excluded"].items()]
    axes[0].set_yticks(range(len(shown)), names)
    axes[0].invert_yaxis()
    return figure

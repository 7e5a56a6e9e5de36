"""Figures of labels and of those who gave them."""

from collections import Counter

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.data import Labels
from preflab.plots.style import GREY, color, draw_bars, label_rows, marker, panels, styled

MAX_ANNOTATORS = 40
_ORDER = {"left": 1, "tie": 2, "right": 3, "skip": 4}


@styled
def plot_label_counts(labels: Labels) -> Figure:
    """How often each answer was given. Marks and boxes are counted by how many there were."""
    values = [label.value for label in labels]
    counts = Counter(f"{len(value)} marked" if isinstance(value, tuple) else str(value) for value in values)
    answers = sorted(counts, key=lambda answer: (_ORDER.get(answer, 0), len(answer), answer))
    return draw_bars({answer: counts[answer] for answer in answers}, "labels")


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
    names = [
        name[:30] + (" (model)" if source == "model" else "") + (" (excluded)" if why else "")
        for name, source, why in shown[["source", "excluded"]].itertuples()
    ]
    label_rows(axes[0], names)
    return figure


@styled
def plot_judge(orders: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """The `orders` and `table` of `assess_judge`: each pair's two readings, and any accuracies."""
    accuracies = table[table.index.str.endswith("_accuracy")]
    figure, (ax, *others) = panels(2 if len(accuracies) else 1, width=4.8, height=3.6)
    ax.axline((0, 0), slope=1, color=GREY, linestyle="--")
    for index, answer in enumerate(_ORDER):
        if len(own := orders[orders["label"] == answer]):
            dots = (own["shown_first"], own["shown_second"], marker(index))
            ax.plot(*dots, color=color(index), ms=4, alpha=0.7, label=answer)
    ax.set(title="probability that left is better", xlabel="shown first", ylabel="shown second")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    figure.legend(loc="outside lower left", ncols=4)
    for ax in others:
        names = accuracies.index.str.removesuffix("_accuracy").str.replace("_", " ")
        names = names.str.replace(r"^(hindsight )?(people|given|true)$", r"\1judge \2", regex=True)
        names = names.str.replace(r"(judge|longer) ", r"\1 against ", regex=True).tolist()
        shades = [color(0) if "judge" in name else GREY for name in names]
        ax.hlines(names, accuracies["low"], accuracies["high"], colors=shades)
        ax.scatter(accuracies["value"], names, color=shades)
        ax.set(title="accuracy, with 95% intervals", xlim=(-0.03, 1.03), ylim=(len(names) - 0.5, -0.5))
    return figure

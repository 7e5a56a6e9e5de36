"""Figures of a fine-tuning."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from preflab.plots.style import color, marker, panels, styled

# Each panel's title, and its metrics with their names in the legend.
_PANELS = {
    "Loss": {"loss": ""},
    "Margin of chosen over rejected": {"margin": ""},
    "Accuracy": {"accuracy": ""},
    "Log-probability of a reply": {"chosen_logp": "chosen, ", "rejected_logp": "rejected, "},
    "Reward": {"reward": ""},
    "KL from the starting model, per token": {"kl": ""},
    "Tokens in a reply": {"reply_length": ""},
    "Share of replies cut short": {"unfinished_rate": ""},
}


@styled
def plot_tuning(curves: pd.DataFrame) -> Figure:
    """Lines for the training batches and marks for the held-out prompts, from what `Tuner.fit` returns."""
    by_metric = dict(iter(curves.groupby("metric")))
    shown = {title: names for title, names in _PANELS.items() if f"train_{next(iter(names))}" in by_metric}
    figure, axes = panels(len(shown))
    for ax, (title, names) in zip(axes, shown.items(), strict=True):
        for index, (metric, name) in enumerate(names.items()):
            rows = by_metric[f"train_{metric}"]
            ax.plot(rows["step"], rows["value"], color=color(index), alpha=0.7, label=f"{name}training")
            if (rows := by_metric.get(f"heldout_{metric}")) is not None:
                style = {"color": color(index), "markeredgecolor": "black", "label": f"{name}held out"}
                ax.plot(rows["step"], rows["value"], marker(index), **style)  # type: ignore[arg-type]
        ax.set(title=title, xlabel="update")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(fontsize=8)
    return figure

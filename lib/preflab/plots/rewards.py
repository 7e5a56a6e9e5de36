"""Figures of a reward model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.plots.style import GREY, color, marker, panels, styled

if TYPE_CHECKING:  # it would load torch
    from preflab.rewards import HeldOut
    from preflab.rewards.text_training import TextHeldOut

MAX_POINTS = 20_000


@styled
def plot_heldout(heldout: "HeldOut", losses: Sequence[float]) -> Figure:
    """The training loss, calibration, and whether the members disagree where the ensemble is wrong."""
    figure, (training, calibration, doubt) = panels(3, width=3.5)
    training.plot(range(1, len(losses) + 1), losses, "o" if len(losses) == 1 else "-")
    training.set(title="Training", xlabel="epoch", ylabel="loss", ylim=(0, None))

    pairs = pd.DataFrame({"chance": heldout.probabilities, "won": heldout.left_won})
    bins = pairs.groupby(np.minimum(heldout.probabilities * 10, 9).astype(int))
    calibration.plot([0, 1], [0, 1], "--", color=GREY)
    calibration.scatter("chance", "won", 12 + 400 * bins.size() / len(pairs), data=bins.mean(), clip_on=False)
    calibration.set_title("Calibration")
    calibration.set(xlabel="predicted chance that left wins", ylabel="share that left won")

    edges = np.linspace(0, max(heldout.disagreement.max(), 0.05), 13).tolist()
    for shade, name, is_shown in [(0, "right", heldout.is_correct), (3, "wrong", ~heldout.is_correct)]:
        values, count = heldout.disagreement[is_shown], is_shown.sum()
        shares = np.ones(count) / count
        doubt.hist(values, edges, weights=shares, color=color(shade), alpha=0.6, label=f"{name} ({count})")
    doubt.set(title="Disagreement", xlabel="members' standard deviation", ylabel="share of pairs")
    doubt.legend()
    return figure


@styled
def plot_learned_against_true(learned: np.ndarray, true: np.ndarray) -> Figure:
    """Each step's rewards, and the same without the most extreme hundredth on either side."""
    every = -(-len(true) // MAX_POINTS)
    learned, true = learned[::every], true[::every]
    low, high = np.quantile(true, [0.01, 0.99])
    figure, axes = panels(2)
    views = [("All steps", np.isfinite(true)), ("The middle 98%", (low <= true) & (true <= high))]
    for ax, (title, shown) in zip(axes, views, strict=True):
        ax.plot(true[shown], learned[shown], ".", alpha=0.25, ms=3)
        ax.set(title=title, xlabel="true reward", ylabel="learned reward")
    return figure


@styled
def plot_saliency(images: np.ndarray, slopes: np.ndarray) -> Figure:
    """Images in grey, each tinted where its reward depends on it most."""
    figure, axes = panels(len(images), width=2.6, height=2.6)
    for ax, image, slope in zip(axes, images, slopes, strict=True):
        ax.imshow(image, cmap="gray")
        opacity = 0.9 * slope / (slope.max() or 1)
        ax.imshow(np.ones_like(slope), cmap="autumn_r", vmin=0, vmax=1.5, alpha=opacity)
        ax.set_axis_off()
    return figure


@styled
def plot_text_reward(heldout: "TextHeldOut | None", losses: Sequence[float]) -> Figure:
    """The training loss, each held-out reply's reward against its length, and calibration."""
    figure, axes = panels(3 if heldout else 1, width=3.5)
    axes[0].plot(range(1, len(losses) + 1), losses)
    axes[0].set(title="Training", xlabel="update", ylabel="loss", ylim=(0, None))
    if heldout:
        for side, name in enumerate(["chosen", "rejected"]):
            lengths, rewards = heldout.lengths[:MAX_POINTS, side], heldout.rewards[:MAX_POINTS, side]
            axes[1].plot(lengths, rewards, marker(side), alpha=0.5, ms=4, label=name)
        axes[1].set(title="Length bias", xlabel="tokens in the reply", ylabel="reward")
        axes[1].legend()
        bins = heldout.calibration
        axes[2].plot([0.5, 1], [0.5, 1], "--", color=GREY)
        axes[2].scatter(
            "confidence", "accuracy", 12 + 400 * bins["n"] / bins["n"].sum(), data=bins, clip_on=False
        )
        axes[2].set(title="Calibration", xlabel="confidence", ylabel="accuracy")
    return figure

"""Labelled pairs of segments."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from preflab.data import Episodes, Label, Labels
from preflab.data.labels.spans import Spans, locate
from preflab.data.text.chats import name_modes, pick_revealed
from preflab.errors import InputError, warn

TARGETS = {"left": 1.0, "tie": 0.5, "right": 0.0}


class Comparisons(Spans):
    """A target is 1 where the left segment won, 0 where the right one did, and 0.5 for a tie."""

    @classmethod
    def of(cls, episodes: Episodes, labels: Labels, revealed: str | None = None) -> Self:
        """With `revealed`, only the labels that were given knowing that."""
        labels = knowing(labels, revealed)
        reasons = ["skipped" if label.value == "skip" else label.feedback_type for label in labels]
        own = [label for label, reason in zip(labels, reasons, strict=True) if reason == "comparative"]
        if all(label.value == "tie" for label in own):
            found = f"all {len(own):,} comparisons are ties" if own else "there are no comparisons"
            raise InputError(f"No reward can be learned from {labels.name}: {found}.")
        left_out = Counter(reason for reason in reasons if reason != "comparative")
        return replace(cls.of_labels(episodes, labels, own), left_out=dict(left_out))

    @classmethod
    def of_labels(cls, episodes: Episodes, labels: Labels, own: Sequence[Label]) -> Self:
        return cls.of_rows(episodes, locate(episodes, labels, own, 2), [TARGETS[str(x.value)] for x in own])

    @property
    def is_decisive(self) -> np.ndarray:
        return self.targets != 0.5

    def as_pairs(self) -> Self:
        """Those that a test can score."""
        return self.select(self.is_decisive)

    def describe(self) -> str:
        text = f"There are {len(self):,} comparisons, {(~self.is_decisive).sum():,} of them ties."
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        return f"{text} Labels left out: {left_out}." if left_out else text

    def check_apart_from(self, training: Self) -> None:
        """Refuse test pairs that show an episode which training pairs show too."""
        check_apart([self], [training])

    def leads(self, rewards: np.ndarray) -> np.ndarray:
        """The left segment's sum less the right one's, from a reward for each row of the dataset."""
        totals = np.insert(rewards[self.rows].cumsum(axis=0, dtype=np.float64), 0, 0, axis=0)
        sums = totals[self.stops] - totals[self.starts]
        return sums[:, 0] - sums[:, 1]


def knowing(labels: Labels, revealed: str | None) -> Labels:
    """The labels that were given with that hindsight; without it, all."""
    modes = sorted({label.revealed for label in labels})
    if revealed is not None:
        revealed = pick_revealed(revealed, modes, labels.name)
        return labels.with_labels(label for label in labels if label.revealed == revealed)
    if len(modes) > 1:
        message = f"{labels.name} has several kinds of feedback, which are pooled. Set revealed to one of"
        warn(f"{message}: {name_modes(modes)}.")
    return labels


def check_apart(test: Sequence[Spans], training: Sequence[Spans]) -> None:
    tested, trained = (
        {part.episodes.fingerprint(index) for part in parts for index in part.shown_episodes().tolist()}
        for parts in (test, training)
    )
    if shared := tested & trained:
        raise InputError(f"test_labels share {len(shared):,} episodes with labels, so they are not held out.")

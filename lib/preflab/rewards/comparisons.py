"""Labelled pairs as rows of a dataset, ready for a loss."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from preflab.data import Episodes, Labels
from preflab.data.locate import Locator
from preflab.data.text_pairs import name_modes, pick_revealed, revealed_values
from preflab.errors import InputError, InputWarning

TARGETS = {"left": 1.0, "tie": 0.5, "right": 0.0}


@dataclass(frozen=True)
class Comparisons:
    """Each pair's two segments are the spans [starts, stops) of `rows`, which lists each step once."""

    episodes: Episodes
    rows: np.ndarray
    starts: np.ndarray  # (pairs, 2)
    stops: np.ndarray  # (pairs, 2)
    targets: np.ndarray  # 1 where the left one won, 0 where the right one did, 0.5 for a tie
    folds: np.ndarray  # (pairs, folds): whether the pair has a step in that fold
    left_out: dict[str, int] = field(default_factory=dict)  # labels that are no usable comparison

    @classmethod
    def of(cls, episodes: Episodes, labels: Labels, revealed: str | None = None) -> Self:
        """With `revealed`, only the labels that were given knowing that."""
        modes = revealed_values(labels)
        if revealed is not None:
            revealed = pick_revealed(revealed, modes, labels.name)
            labels = labels.with_labels(label for label in labels if label.revealed == revealed)
        elif len(modes) > 1:
            message = f"{labels.name} has several kinds of feedback, which are pooled. Set revealed to one of"
            warnings.warn(f"{message}: {name_modes(modes)}.", InputWarning, stacklevel=2)
        locator = Locator(episodes, f"The labels in {labels.name}")
        segments, offsets, targets = [], [], []
        left_out: Counter[str] = Counter()
        for label in labels:
            if label.feedback_type != "comparative" or label.value == "skip":
                left_out["skipped" if label.value == "skip" else label.feedback_type] += 1
                continue
            query = labels.queries.get(label.query_id)
            if query is None or len(query.items) != 2:
                raise InputError(
                    f"{labels.name} does not say which two segments query {label.query_id} compares."
                )
            segments += locator.rows(query)
            # qlearning indexing jumps over rows, so its segments are spans only of a list of their own.
            offsets += [episodes.n_steps * (query.indexing == "qlearning")] * 2
            targets.append(TARGETS[str(label.value)])
        if all(target == 0.5 for target in targets):
            found = f"all {len(targets):,} comparisons are ties" if targets else "there are no comparisons"
            raise InputError(f"No reward can be learned from {labels.name}: {found}.")
        is_used = np.zeros(2 * episodes.n_steps, dtype=bool)
        folds = np.zeros((len(targets), episodes.folds.max() + 1), dtype=bool)
        row_folds = np.repeat(episodes.folds, episodes.lengths)
        for index, (rows, offset) in enumerate(zip(segments, offsets, strict=True)):
            is_used[rows + offset] = True
            folds[index // 2, row_folds[rows]] = True
        used = np.flatnonzero(is_used)
        starts = np.searchsorted(used, np.add([rows[0] for rows in segments], offsets)).reshape(-1, 2)
        stops = starts + np.reshape([len(rows) for rows in segments], (-1, 2))
        return cls(episodes, used % episodes.n_steps, starts, stops, np.array(targets), folds, dict(left_out))

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def is_decisive(self) -> np.ndarray:
        return self.targets != 0.5

    def describe(self) -> str:
        text = f"There are {len(self):,} comparisons, {(~self.is_decisive).sum():,} of them ties."
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        return f"{text} Labels left out: {left_out}." if left_out else text

    def check_apart_from(self, training: Self) -> None:
        """Refuse test pairs that show an episode which training pairs show too."""
        if shared := self._fingerprints() & training._fingerprints():
            raise InputError(
                f"test_labels share {len(shared):,} episodes with labels, so they are not held out."
            )

    def _fingerprints(self) -> set[str]:
        shown = np.unique(Locator(self.episodes).episode_of(self.rows))
        return {self.episodes[index].fingerprint for index in shown.tolist()}

    def select(self, pairs: np.ndarray) -> Self:
        """Some of the pairs, with `rows` cut down to the steps that they show."""
        starts, stops = self.starts[pairs], self.stops[pairs]
        kept = np.unique(_spans(starts.ravel(), stops.ravel()))
        new_starts = np.searchsorted(kept, starts)
        return replace(
            self,
            rows=self.rows[kept],
            starts=new_starts,
            stops=new_starts + stops - starts,
            targets=self.targets[pairs],
            folds=self.folds[pairs],
        )

    def leads(self, rewards: np.ndarray) -> np.ndarray:
        """The left segment's sum less the right one's, from a reward for each row of the dataset."""
        totals = np.insert(rewards[self.rows].cumsum(axis=0, dtype=np.float64), 0, 0, axis=0)
        sums = totals[self.stops] - totals[self.starts]
        return sums[:, 0] - sums[:, 1]


def _spans(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The ranges [start, stop), end to end."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)

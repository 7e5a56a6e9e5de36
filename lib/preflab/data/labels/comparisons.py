"""Labelled segments, and pairs of them, as rows of a dataset that are ready for a loss."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from preflab.data import Episodes, Label, Labels
from preflab.data.labels.locator import Locator
from preflab.data.text.chats import check_pooling, pick_revealed
from preflab.errors import InputError, counted, omissions, there_are

TARGETS = {"left": 1.0, "tie": 0.5, "right": 0.0}


@dataclass(frozen=True)
class Spans:
    """Each item's segments are the spans [starts, stops) of `rows`, which lists each step once."""

    episodes: Episodes
    rows: np.ndarray
    starts: np.ndarray  # (items, segments)
    stops: np.ndarray  # (items, segments)
    targets: np.ndarray  # (items, ...)
    folds: np.ndarray  # (items, folds): whether the item has a step in that fold
    left_out: dict[str, int] = field(default_factory=dict)  # labels that could not be used

    @classmethod
    def of_rows(cls, episodes: Episodes, items: Sequence[Sequence[np.ndarray]], targets: Any) -> Self:
        """From the rows of each item's segments."""
        segments, n_steps = [rows for item in items for rows in item], episodes.n_steps
        # qlearning indexing jumps over rows, so such segments are spans only of a list of their own.
        offsets = [n_steps * int(rows[-1] - rows[0] >= len(rows)) for rows in segments]
        is_used = np.zeros(2 * n_steps, dtype=bool)
        folds = np.zeros((len(items), episodes.folds.max() + 1), dtype=bool)
        row_folds = np.repeat(episodes.folds.astype(np.int8), episodes.lengths)
        for index, (rows, offset) in enumerate(zip(segments, offsets, strict=True)):
            is_used[rows + offset] = True
            folds[index // len(items[0]), row_folds[rows]] = True
        used = np.flatnonzero(is_used)
        firsts = np.add([rows[0] for rows in segments], offsets)
        starts = np.searchsorted(used, firsts).reshape(len(items), -1)
        stops = starts + np.reshape([len(rows) for rows in segments], starts.shape)
        return cls(episodes, used % n_steps, starts, stops, np.asarray(targets), folds)

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, pairs: np.ndarray) -> Self:
        """Some of the items, with `rows` cut down to the steps that they show."""
        starts, stops = self.starts[pairs], self.stops[pairs]
        kept = distinct(_ranges(starts.ravel(), stops.ravel()))
        firsts, targets, folds = np.searchsorted(kept, starts), self.targets[pairs], self.folds[pairs]
        ends = firsts + stops - starts
        return replace(self, rows=self.rows[kept], starts=firsts, stops=ends, targets=targets, folds=folds)

    def written_out(self) -> tuple[Self, np.ndarray]:
        """The same, where segments share no steps; and each step's place in its segment."""
        lengths, places = (self.stops - self.starts).ravel(), _ranges(self.starts.ravel(), self.stops.ravel())
        stops = lengths.cumsum().reshape(self.stops.shape)
        apart = replace(self, rows=self.rows[places], starts=stops - (self.stops - self.starts), stops=stops)
        return apart, places - np.repeat(self.starts.ravel(), lengths)

    def shown_episodes(self) -> np.ndarray:
        return np.unique(Locator(self.episodes).episode_of(self.rows))


def locate(episodes: Episodes, labels: Labels, own: Iterable[Label], n_items: int) -> list[list[np.ndarray]]:
    """For each of `own`, the rows of its query's segments."""
    locator, found = Locator(episodes, f"The labels in {labels.name}"), []
    for label in own:
        query = labels.queries.get(label.query_id)
        if query is None or len(query.items) != n_items:
            what = "two segments query {} compares" if n_items == 2 else "segment query {} shows"
            raise InputError(f"{labels.name} does not say which {what.format(label.query_id)}.")
        found.append(locator.rows(query))
    return found


def distinct(rows: np.ndarray) -> np.ndarray:
    """Each once, in order. Without the counts, NumPy would hash them, which takes several times as long."""
    return np.unique(rows, return_counts=True)[0]


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The ranges [start, stop), end to end."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)


class Comparisons(Spans):
    """A target is 1 where the left segment won, 0 where the right one did, and 0.5 for a tie."""

    @classmethod
    def of(cls, episodes: Episodes, labels: Labels, revealed: str | None = None) -> Self:
        """With `revealed`, only the labels that were given knowing that."""
        labels = knowing(labels, revealed)
        reasons = ["skipped" if label.value == "skip" else label.feedback_type for label in labels]
        own = [label for label, reason in zip(labels, reasons, strict=True) if reason == "comparative"]
        if all(label.value == "tie" for label in own):
            found = f"all comparisons are ties ({len(own):,})" if own else "there are no comparisons"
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
        text = f"{counted(len(self), 'comparison')}, with {counted((~self.is_decisive).sum(), 'tie')}"
        return f"{there_are(text)}.{omissions(self.left_out)}"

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
    if revealed is None:
        check_pooling(modes, labels.name, "Set revealed to one of them.")
        return labels
    revealed = pick_revealed(revealed, modes, labels.name)
    return labels.with_labels(label for label in labels if label.revealed == revealed)


def check_apart(test: Sequence[Spans], training: Sequence[Spans]) -> None:
    tested, trained = (
        {part.episodes.fingerprint(index) for part in parts for index in part.shown_episodes().tolist()}
        for parts in (test, training)
    )
    if shared := tested & trained:
        overlap = counted(len(shared), "episode")
        raise InputError(f"test_labels share {overlap} with labels, so they are not held out.")

"""Labelled segments as rows of a dataset, ready for a loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from preflab.data import Episodes, Label, Labels
from preflab.data.labels.locator import Locator
from preflab.errors import InputError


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
        starts = np.searchsorted(used, np.add([rows[0] for rows in segments], offsets)).reshape(
            len(items), -1
        )
        stops = starts + np.reshape([len(rows) for rows in segments], starts.shape)
        return cls(episodes, used % n_steps, starts, stops, np.asarray(targets), folds)

    def __len__(self) -> int:
        return len(self.targets)

    def select(self, pairs: np.ndarray) -> Self:
        """Some of the items, with `rows` cut down to the steps that they show."""
        starts, stops = self.starts[pairs], self.stops[pairs]
        kept = np.unique(_ranges(starts.ravel(), stops.ravel()))
        new_starts = np.searchsorted(kept, starts)
        return replace(
            self,
            rows=self.rows[kept],
            starts=new_starts,
            stops=new_starts + stops - starts,
            targets=self.targets[pairs],
            folds=self.folds[pairs],
        )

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


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The ranges [start, stop), end to end."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)

"""Finding the steps of a dataset that a query points at, and refusing the wrong dataset."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from preflab.data.episodes.episode import Episodes
from preflab.data.labels.label import Query, Segment
from preflab.errors import InputError, warn


class Locator:
    """Turns segments into rows of `episodes`. `source` names the queries' file in messages."""

    def __init__(self, episodes: Episodes, source: str = "the queries") -> None:
        self.episodes = episodes
        self.source = source
        self._checked_tasks: set[str] = set()

    def rows(self, query: Query) -> list[np.ndarray]:
        """For each of the query's segments, its rows in order."""
        segments = [item for item in query.items if isinstance(item, Segment)]
        if len(segments) < len(query.items):
            raise InputError(f"{self.source}: query {query.id} is about text, not about steps of a dataset.")
        if query.indexing == "episode":
            return [self._episode_rows(query, segment) for segment in segments]
        self._check_order()
        self._check_task(query.task)
        view = self.view(query.indexing)
        for segment in segments:
            self._check_bounds(query, segment, len(view), f"rows in {query.indexing} indexing")
        return [view[segment.start : segment.start + segment.length] for segment in segments]

    def following(self, query: Query, n_steps: int) -> list[np.ndarray]:
        """For each segment, the `n_steps` rows after it: fewer, or none, where its episode ends."""
        last_rows = np.array([rows[-1] for rows in self.rows(query)])
        indices = self.episode_of(last_rows)
        ends = self.episodes.first_rows[indices] + self.episodes.lengths[indices]
        return [np.arange(last + 1, end)[:n_steps] for last, end in zip(last_rows, ends, strict=True)]

    def check(self, queries: Iterable[Query]) -> None:
        """Refuse queries that are not about this dataset."""
        for query in queries:
            self.rows(query)

    def view(self, indexing: str) -> np.ndarray:
        """The rows that an imported indexing counts."""
        return self._qlearning_rows if indexing == "qlearning" else self._all_rows

    def episode_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.episodes.first_rows, rows, side="right") - 1

    def by_episode(self, rows: np.ndarray) -> Iterator[tuple[int, list[int]]]:
        """Each episode that `rows` touch, with its steps among them. Imported segments may touch several."""
        owners = self.episode_of(rows)
        for index in np.unique(owners).tolist():
            yield index, (rows[owners == index] - self.episodes.first_rows[index]).tolist()

    def find(self, segment: Segment) -> int | None:
        """The episode with the segment's fingerprint, wherever it lies now."""
        episodes, index = self.episodes, segment.episode
        in_range = index is not None and 0 <= index < len(episodes)
        if index is None or not in_range or episodes.fingerprint(index) != segment.fingerprint:
            return self._by_fingerprint.get(segment.fingerprint or "")
        return index

    def _episode_rows(self, query: Query, segment: Segment) -> np.ndarray:
        episodes, index = self.episodes, self.find(segment)
        if index is None:
            raise InputError(
                f"{self.source} belong to another dataset: query {query.id} is about an episode with "
                f"fingerprint {segment.fingerprint}, and {episodes.name} has no such episode."
            )
        self._check_bounds(query, segment, episodes.lengths[index], f"steps in episode {index}")
        return episodes.first_rows[index] + segment.start + np.arange(segment.length)

    def _check_bounds(self, query: Query, segment: Segment, size: int, unit: str) -> None:
        end = segment.start + segment.length
        if not 0 <= segment.start < end <= size:
            raise InputError(
                f"{self.source} point past the end of {self.episodes.name}: query {query.id} needs "
                f"{segment.start:,} to {end:,}, and there are {size:,} {unit}."
            )

    def _check_order(self) -> None:
        self.episodes.check_whole("A label that counts rows")
        if self.episodes.row_order == "rearranged" and "" not in self._checked_tasks:
            self._checked_tasks.add("")
            warn(
                f"{self.source} count rows, and {self.episodes.name} was joined or picked from other data. "
                "Unless they were made after that, they point at the wrong steps."
            )

    def _check_task(self, task: str | None) -> None:
        """Imported labels have no fingerprint, so the task in their file names is all there is to check."""
        if task is None or task in self._checked_tasks:
            return
        episodes, family = self.episodes, _letters(task.split("-")[0])
        is_recognised = family in _letters(episodes.task)
        if not is_recognised and episodes.env is not None:
            raise InputError(
                f"{self.source} belong to another dataset: they were made for {task}, "
                f"and {episodes.name} holds episodes of {episodes.env.name}."
            )
        self._checked_tasks.add(task)
        if not is_recognised and family not in _letters(episodes.name):
            warn(f"{self.source} were made for {task}, and nothing shows that {episodes.name} is that data.")

    @cached_property
    def _by_fingerprint(self) -> dict[str, int]:
        return {self.episodes.fingerprint(index): index for index in range(len(self.episodes))}

    @cached_property
    def _all_rows(self) -> np.ndarray:
        return np.arange(self.episodes.n_steps)

    @cached_property
    def _qlearning_rows(self) -> np.ndarray:
        # An end that no flag marked is one whose timeout row is gone already.
        timeouts = np.concatenate([x.truncations & ("end_inferred" not in x.infos) for x in self.episodes])
        return np.flatnonzero(~timeouts[:-1])


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())

"""A reward model's inputs for the labelled steps alone, so that a dataset's size costs a fit nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from preflab.data import Episode, Episodes
from preflab.data.labels.comparisons import Spans, distinct
from preflab.data.labels.locator import Locator
from preflab.nn.devices import upload
from preflab.nn.encoders import allocate


class StepTable:
    """`inputs` gives an episode's parts of `Steps`, and `history` is the model's.

    Vectors are kept on the device. Images stay bytes on disk.
    """

    def __init__(
        self,
        episodes: Episodes,
        rows: np.ndarray,
        inputs: Callable[[Episode], list[np.ndarray]],
        history: int | None,
        device: torch.device | str = "cpu",
    ) -> None:
        self._history, self._locator, self._first_rows = history, Locator(episodes), episodes.first_rows
        self._rows = self._with_history(distinct(rows))
        indices, firsts = np.unique(self._locator.episode_of(self._rows), return_index=True)
        for index, start, stop in zip(indices.tolist(), firsts, [*firsts[1:], len(self._rows)], strict=True):
            parts = inputs(episodes[index])
            if start == 0:
                self._arrays = [allocate(len(self._rows), part) for part in parts]
            for array, part in zip(self._arrays, parts, strict=True):
                array[start:stop] = part[self._rows[start:stop] - self._first_rows[index]]
        self._vectors = torch.from_numpy(self._arrays[0]).to(device)
        self.images = self._arrays[2] if len(self._arrays) > 2 else None

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._arrays[0][np.searchsorted(self._rows, rows)]

    def take(self, rows: np.ndarray) -> list[Any]:
        places = np.searchsorted(self._rows, rows)
        vectors = self._vectors.index_select(0, upload(places, self._vectors.device))
        return [vectors, *(array.take(places, axis=0) for array in self._arrays[1:])]

    def read(self, batch: Spans) -> tuple[list[Any], np.ndarray | slice, Spans]:
        """The inputs that score a batch, which of them are its rows, and the batch with those rows."""
        if self._history is None:
            batch, places = batch.written_out()
            vectors, ages, *images = self.take(batch.rows)
            # An imported segment may run into another episode, where a new chunk must start.
            return [vectors, np.minimum(ages, places), *images], slice(None), batch
        rows = self._with_history(batch.rows)
        is_as_given = np.array_equal(rows, batch.rows)
        return self.take(rows), slice(None) if is_as_given else np.searchsorted(rows, batch.rows), batch

    def _with_history(self, rows: np.ndarray) -> np.ndarray:
        """Each once, in order."""
        if not self._history:
            return rows if (np.diff(rows) > 0).all() else distinct(rows)
        firsts = self._first_rows[self._locator.episode_of(rows)]
        return distinct(np.maximum(rows[:, None] - np.arange(self._history + 1), firsts[:, None]))

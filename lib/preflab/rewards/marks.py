"""Labels on single segments: ratings, keypoints and boxes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from preflab.data import Episodes, Label, Labels
from preflab.data.labels.comparisons import Comparisons, Spans, locate
from preflab.errors import InputError
from preflab.nn.encoders import SIDE


class Ratings(Spans):
    """A target is the rank of a segment's rating, from 0, among the ratings that anybody gave."""

    @classmethod
    def of_labels(cls, episodes: Episodes, labels: Labels, own: Sequence[Label]) -> Self:
        ranks = np.unique(np.array([label.value for label in own]), return_inverse=True)[1]
        return cls.of_rows(episodes, locate(episodes, labels, own, 1), ranks)

    def as_pairs(self) -> Comparisons:
        """Each item beside one with a lower rating, drawn at random, and on a random side."""
        rng, order = np.random.default_rng(0), np.argsort(self.targets, kind="stable")
        n_lower = np.searchsorted(self.targets[order], self.targets)
        higher = np.flatnonzero(n_lower)
        pairs = np.column_stack([higher, order[rng.integers(n_lower[higher])]])
        is_left = rng.random(len(pairs)) < 0.5
        pairs = np.where(is_left[:, None], pairs, pairs[:, ::-1])
        starts, stops, folds = self.starts[pairs, 0], self.stops[pairs, 0], self.folds[pairs].any(axis=1)
        return Comparisons(self.episodes, self.rows, starts, stops, is_left.astype(float), folds)


class Keypoints(Ratings):
    """Each step of each segment is an item: 1 if it led to a marked frame, and otherwise 0."""

    @classmethod
    def of_labels(cls, episodes: Episodes, labels: Labels, own: Sequence[Label]) -> Self:
        steps, marks = [], []
        for label, (rows,) in zip(own, locate(episodes, labels, own, 1), strict=True):
            frames = _checked_frames(np.array(label.value, dtype=int), len(rows), label, labels)
            steps += list(rows[:, None, None])
            marks += np.isin(np.arange(len(rows)), np.maximum(frames - 1, 0)).astype(int).tolist()
        return cls.of_rows(episodes, steps, marks)


class Boxes(Spans):
    """Each frame with boxes is an item, whose target says which of its 84 by 84 pixels they cover."""

    @classmethod
    def of_labels(cls, episodes: Episodes, labels: Labels, own: Sequence[Label]) -> Self:
        masks: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((SIDE, SIDE), dtype=bool))
        for label, (rows,) in zip(own, locate(episodes, labels, own, 1), strict=True):
            boxes: Any = label.value
            _checked_frames(np.array([box.frame for box in boxes]), len(rows), label, labels)
            for box in boxes:
                row = rows[min(box.frame, len(rows) - 1)]
                masks[row][_pixels(box.y, box.height), _pixels(box.x, box.width)] = True
        return cls.of_rows(episodes, [[np.array([row])] for row in masks], list(masks.values()))


def _pixels(start: float, size: float) -> slice:
    return slice(max(0, int(start * SIDE)), int(np.ceil((start + size) * SIDE)))


def _checked_frames(frames: np.ndarray, n_steps: int, label: Label, labels: Labels) -> np.ndarray:
    if (frames > n_steps).any():
        raise InputError(
            f"{labels.name} marks frame {frames.max()} of query {label.query_id}, whose last is {n_steps}."
        )
    return frames

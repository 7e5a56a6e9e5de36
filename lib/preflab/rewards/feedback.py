"""All that a reward can learn from a set of labels, sorted by what was asked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from preflab.data import Episodes, Label, Labels
from preflab.data.labels.comparisons import Comparisons, Spans, check_apart, knowing, locate
from preflab.errors import InputError, counted, omissions, there_are, warn
from preflab.nn.encoders import SIDE
from preflab.rewards.reward_config import RewardConfig
from preflab.rewards.step_reward import OVERALL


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


KINDS: dict[str, Any] = {
    "comparative": Comparisons,
    "attribute": Comparisons,
    "evaluative": Ratings,
    "keypoint": Keypoints,
    "visual": Boxes,
}


class Question(NamedTuple):
    feedback_type: str
    text: str = ""
    scale: int | None = None  # of ratings, where the labels have several

    @property
    def head(self) -> str:
        """The reward model's output that its answers train."""
        return self.text or OVERALL if self.feedback_type == "attribute" else OVERALL

    def __str__(self) -> str:
        details = ", ".join(filter(None, [self.text, f"1 to {self.scale}" if self.scale else ""]))
        return f"{self.feedback_type} ({details})" if details else self.feedback_type


@dataclass(frozen=True)
class Feedback:
    """Labels of any types as rows of their episodes, by question. Those that teach nothing are counted."""

    episodes: Episodes
    parts: dict[Question, Spans]
    n_labels: dict[Question, int] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, episodes: Episodes, labels: Labels, revealed: str | None = None) -> Self:
        """With `revealed`, only the labels that were given knowing that."""
        labels, left_out = knowing(labels, revealed), Counter[str]()
        groups: dict[Question, list[Label]] = defaultdict(list)
        scales = {x.scale for x in labels if x.feedback_type == "evaluative" and x.value != "skip"}
        for label in labels:
            if label.value == "skip":
                left_out["skipped"] += 1
            else:
                has_own_text = label.feedback_type in ("attribute", "evaluative")
                scale = label.scale if label.feedback_type == "evaluative" and len(scales) > 1 else None
                groups[Question(label.feedback_type, label.question * has_own_text, scale)].append(label)
        parts = {}
        for question, own in groups.items():
            if question.feedback_type != "visual" or any(label.value for label in own):
                part = KINDS[question.feedback_type].of_labels(episodes, labels, own)
                if isinstance(part, Boxes) or len(part.as_pairs()):
                    parts[question] = part
                    continue
            alike = "ties" if question.feedback_type in ("comparative", "attribute") else "alike"
            left_out[f"{question}, all {alike}"] = len(own)
        feedback = cls(
            episodes, parts, {question: len(groups[question]) for question in parts}, dict(left_out)
        )
        if not feedback.pairs():
            cause = "boxes say where to look, but not what is good" if parts else "none prefers anything"
            raise InputError(f"No reward can be learned from {labels.name}: {cause}.{omissions(left_out)}")
        return feedback

    @classmethod
    def wrap(cls, given: "Feedback | Comparisons") -> "Feedback":
        return given if isinstance(given, Feedback) else cls(given.episodes, {Question("comparative"): given})

    @property
    def heads(self) -> list[str]:
        """A reward model needs an output for each."""
        return list(dict.fromkeys(q.head for q in self.parts if q.feedback_type != "visual"))

    def pairs(self) -> dict[Question, Comparisons]:
        """The labels as decisive pairs, which a test can score."""
        found = {q: part.as_pairs() for q, part in self.parts.items() if hasattr(part, "as_pairs")}
        return {question: pairs for question, pairs in found.items() if len(pairs)}

    def used_by(self, config: RewardConfig) -> Self:
        """Without the types whose weight is 0, and without boxes where no image is read."""
        parts = {q: part for q, part in self.parts.items() if config.feedback_weights.get(q.feedback_type, 1)}
        if config.modality_for(self.episodes.observation_space) != "pixels" and Question("visual") in parts:
            del parts[Question("visual")]
            warn("Boxes are left out: only structure 'cnn' learns from them.")
        used = replace(self, parts=parts, n_labels={q: n for q, n in self.n_labels.items() if q in parts})
        if not used.pairs():
            raise InputError("No reward can be learned: no label with a weight above 0 prefers anything.")
        has_pairs = any(isinstance(part, Comparisons) for part in parts.values())
        if config.loss != RewardConfig.loss and not has_pairs:
            raise InputError("loss is for comparisons, and there are none. Ratings have a loss of their own.")
        return used

    def within(self, fold: int) -> Self:
        return self._select(lambda folds: folds[:, fold] & (folds.sum(axis=1) == 1))

    def outside(self, fold: int) -> Self:
        return self._select(lambda folds: ~folds[:, fold])

    def check_apart_from(self, training: Self) -> None:
        """Refuse test labels that show an episode which training labels show too."""
        check_apart(list(self.parts.values()), list(training.parts.values()))

    def describe(self) -> str:
        counts = [
            counted(self.n_labels.get(question, len(part)), f"{question} label")
            + (f", with {counted((~part.is_decisive).sum(), 'tie')}" if isinstance(part, Comparisons) else "")
            for question, part in self.parts.items()
        ]
        return f"{there_are('; '.join(counts))}.{omissions(self.left_out)}"

    def _select(self, is_kept: Callable[[np.ndarray], np.ndarray]) -> Self:
        parts = {question: part.select(is_kept(part.folds)) for question, part in self.parts.items()}
        counts = {q: round(n * len(parts[q]) / len(self.parts[q])) for q, n in self.n_labels.items()}
        return replace(self, parts=parts, n_labels=counts)

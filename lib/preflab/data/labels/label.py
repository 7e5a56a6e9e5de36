"""Feedback in memory: what is asked, what was answered, a set of answers, and what makes them valid."""

import hashlib
import time as clock
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

if TYPE_CHECKING:
    import pandas as pd
import math
from typing import get_args

from preflab.errors import InputError, counted

Choice = Literal["left", "right", "tie", "skip"]
FeedbackType = Literal["comparative", "attribute", "evaluative", "keypoint", "visual"]
Source = Literal["person", "script", "model", "unknown"]
# What a segment's `start` counts: steps of its episode, rows of the whole dataset, or the rows that
# D4RL's qlearning_dataset keeps (all but timeout rows and the last).
Indexing = Literal["episode", "raw", "qlearning"]
# Reading stops at the first type that fits, which takes a quarter off the time to open a large store.
_FIRST_FIT = Field(union_mode="left_to_right")
CHOICES = get_args(Choice)
# Boxes are drawn in pixels and divided, so they may miss an edge by a rounding error.
_SLACK = 1e-6


@dataclass(frozen=True, slots=True, kw_only=True)
class Segment:
    """Steps [start, start + length). Imported segments have no episode and no fingerprint."""

    start: int
    length: int
    episode: int | None = None
    fingerprint: str | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """One turn of a chat. `role` is such as "system", "user", "assistant" or "tool"."""

    role: str
    content: str


@dataclass(frozen=True, slots=True)
class Dialogue:
    """A chat to judge. A reply pair is two dialogues that differ in their last message."""

    messages: tuple[Message, ...]


def n_shared_messages(left: Sequence[Message], right: Sequence[Message]) -> int:
    """The length of two chats' common opening, which leaves each its last message."""
    count = 0
    while count < min(len(left), len(right)) - 1 and left[count] == right[count]:
        count += 1
    return count


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """One thing to judge, or two to compare. `left` always means the first item."""

    id: str
    items: tuple[Annotated[Segment | Dialogue, _FIRST_FIT], ...]
    indexing: Indexing = "episode"
    task: str | None = None  # for imported segments: the dataset that their files name

    @classmethod
    def of(cls, *items: Segment | Dialogue) -> Self:
        """A query whose id follows from its content, so that all who ask it agree on the id."""
        content = [
            (item.fingerprint, item.start, item.length)
            if isinstance(item, Segment)
            else (tuple((message.role, message.content) for message in item.messages),)
            for item in items
        ]
        # The letter keeps a spreadsheet from taking the id for a number.
        return cls(id="q" + hashlib.sha256(ascii(content).encode()).hexdigest()[:15], items=items)


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle on one frame of a segment, in fractions of the frame from its top left."""

    frame: int
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Label:
    """One answer.

    By feedback type, `value` is a choice (comparative, attribute), a rating from 1 to `scale`
    (evaluative), frames counted from the segment's start (keypoint) or boxes (visual). "skip" suits
    every type, and None retracts the earlier label with the same key.
    """

    query_id: str
    annotator: str
    value: Annotated[Choice | int | tuple[int, ...] | tuple[Box, ...] | None, _FIRST_FIT]
    source: Source
    feedback_type: FeedbackType = "comparative"
    question: str = ""
    revealed: str = ""  # what hindsight showed beyond the items
    time: float = field(default_factory=clock.time)  # seconds since 1970; 0 where unknown
    scale: int | None = None
    probability: float | None = None  # that the first item is the better
    swapped: bool | None = None  # the first item was shown on the right; `value` is already unswapped
    duration: float | None = None  # seconds
    note: str = ""

    @property
    def key(self) -> tuple[str, ...]:
        # With the type, or marking a segment's keypoints would replace its rating.
        return self.query_id, self.annotator, self.feedback_type, self.question, self.revealed

    @property
    def rated_out_of(self) -> int | None:
        """The scale, if this is a rating that states one. Ratings on two scales cannot be compared."""
        return self.scale if isinstance(self.value, int) else None


def revealed_steps(n_steps: int) -> str:
    """`Label.revealed` for an answer given after seeing that many further steps, or the episode's end."""
    return f"next {n_steps} steps" if n_steps else ""


class Labels:
    """The labels in force, and the queries that are known, answered or not."""

    def __init__(
        self,
        labels: Iterable[Label] = (),
        queries: Iterable[Query] = (),
        *,
        name: str = "the labels",
        notes: Sequence[str] = (),
    ) -> None:
        """Of labels with one key, the last counts."""
        latest = {label.key: label for label in labels}
        self._labels = [label for label in latest.values() if label.value is not None]
        self.queries = {query.id: query for query in queries}
        self.name = name  # for messages: the path that they came from
        self.notes = list(notes)  # what reading skipped, for the report

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels)

    def __repr__(self) -> str:
        return f"Labels({counted(len(self), 'label')}, {counted(len(self.queries), 'query', 'queries')})"

    def with_labels(self, labels: Iterable[Label]) -> "Labels":
        """Other labels on the same queries."""
        return Labels(labels, self.queries.values(), name=self.name, notes=self.notes)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each label, starting with `query_id`, `annotator` and `label`."""
        import pandas as pd

        names = [item.name for item in fields(Label)]
        rows = [[getattr(label, name) for name in names] for label in self]
        return pd.DataFrame(rows, columns=names).rename(columns={"value": "label"})


def find_fault(record: Label | Query) -> str | None:
    """What is wrong with the record, in words, or None."""
    return _label_fault(record) if isinstance(record, Label) else _query_fault(record)


def check_annotator(annotator: object) -> None:
    if not isinstance(annotator, str) or not annotator.strip():
        raise InputError(f"annotator must be a name, not {annotator!r}.")


def _label_fault(label: Label) -> str | None:
    if not label.query_id or not label.annotator:
        return "a label needs a query_id and an annotator"
    if not math.isfinite(label.time):
        return f"time is {label.time}"
    if label.probability is not None and not 0 <= label.probability <= 1:
        return f"probability must be between 0 and 1, not {label.probability}"
    if label.duration is not None and not math.isfinite(label.duration):
        return f"duration is {label.duration}"
    value, kind = label.value, label.feedback_type
    if value is None or value == "skip":
        return None
    if kind in ("comparative", "attribute"):
        valid, expected = value in CHOICES, "left, right, tie or skip"
    elif kind == "evaluative":
        valid = isinstance(value, int) and 1 <= value <= (math.inf if label.scale is None else label.scale)
        expected = f"a rating from 1 to {label.scale or 'the scale'}"
    elif kind == "keypoint":
        valid = isinstance(value, tuple) and all(isinstance(frame, int) and frame >= 0 for frame in value)
        expected = "a list of frames"
    else:
        valid = isinstance(value, tuple) and all(map(_is_box, value))
        expected = "a list of boxes, in fractions of the frame"
    return None if valid else f"{kind} feedback must be {expected}, not {repr(value)[:80]}"


def _is_box(box: object) -> bool:
    return (
        isinstance(box, Box)
        and box.frame >= 0
        and all(-_SLACK <= side <= 1 + _SLACK for side in (box.x, box.y, box.width, box.height))
    )


def _query_fault(query: Query) -> str | None:
    if not query.id or len(query.items) not in (1, 2):
        return "a query needs an id, and one or two items"
    for item in query.items:
        if isinstance(item, Segment) and (item.start < 0 or item.length < 1):
            return f"query {query.id} has a segment of {item.length} steps from step {item.start}"
    return None

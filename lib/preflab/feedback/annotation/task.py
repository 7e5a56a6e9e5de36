"""What people are asked to do, and which answers fit."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, get_args

from preflab.data.labels.label import Box, Choice, FeedbackType, Label, Query, Segment
from preflab.errors import InputError, check_choice, check_range

MAX_SCALE = 10  # one digit key for each rating
MAX_QUESTIONS = 20
MAX_HINDSIGHT = 1000
# Fractions that are added up in the page can pass the frame's edge by a rounding error.
EDGE = 1 + 1e-6


@dataclass(frozen=True)
class Example:
    """A query with its right answer, shown before the work starts."""

    query: Query
    value: Any
    explanation: str = ""


@dataclass(frozen=True)
class LabelingTask:
    """A value is as in `Label`; for attribute feedback it maps each question to a choice.

    Gold queries must be in the folder, and any that `gold_rate` leaves over come last. Examples are never
    asked, and show no hindsight. With hindsight, a query counts once both answers are in, and keypoints and
    boxes must lie within the original segment.
    """

    feedback_type: FeedbackType = "comparative"
    questions: Sequence[str] = ()  # several for attribute feedback; otherwise at most one
    scale: int = 5  # ratings run from 1 to this
    instructions: str = ""
    examples: Sequence[Example] = ()
    overlap: int = 1  # annotators wanted for each query
    overlap_share: float = 1.0  # the share of queries that get that overlap; the rest get one annotator
    gold: Mapping[str, Any] = field(default_factory=dict)  # query id -> its right value
    gold_rate: float = 0.1  # the share of what a person sees that is gold, while gold lasts
    hindsight: int = 0  # after each answer, show up to this many following steps and ask again
    # Of the folder's queries, ask these and gold. None: all.
    only: Container[Query] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_choice("feedback_type", self.feedback_type, get_args(FeedbackType))
        if not isinstance(self.scale, Integral) or not isinstance(self.overlap, Integral):
            raise InputError(f"scale and overlap must be whole, not {self.scale!r} and {self.overlap!r}.")
        check_range(2, MAX_SCALE, scale=self.scale)
        check_range(1, overlap=self.overlap)
        if not _is_within(self.hindsight, 0, MAX_HINDSIGHT):
            raise InputError(
                f"hindsight must be a whole number of steps from 0 to {MAX_HINDSIGHT:,}, "
                f"not {self.hindsight!r}."
            )
        check_range(0, 1, overlap_share=self.overlap_share, gold_rate=self.gold_rate)
        self._check_questions()
        self.check_hindsight(example.query for example in self.examples)
        for number, example in enumerate(self.examples, 1):
            if not self.suits(example.query):
                raise InputError(f"examples: number {number} does not suit {self.feedback_type} feedback.")
            try:
                self.split(example.query, example.value)
            except InputError as error:
                raise InputError(f"examples: number {number}: {error}") from error

    @property
    def is_pairwise(self) -> bool:
        return self.feedback_type in ("comparative", "attribute")

    @property
    def asked(self) -> tuple[str, ...]:
        """The `question` of each label that one answer makes."""
        return tuple(self.questions) or ("",)

    def check_hindsight(self, queries: Iterable[Query]) -> None:
        for query in queries if self.hindsight else ():
            if _is_dialogue(query):
                raise InputError(
                    f"hindsight shows the steps that follow a segment, and query {query.id} is a dialogue. "
                    "Set hindsight to 0."
                )

    def is_on_scale(self, label: Label) -> bool:
        return label.rated_out_of in (None, self.scale)

    def wants(self, query: Query) -> bool:
        return self.only is None or query.id in self.gold or query in self.only

    def suits(self, query: Query) -> bool:
        if self.hindsight and _is_dialogue(query):
            return False
        if self.feedback_type in ("keypoint", "visual"):
            return len(query.items) == 1 and isinstance(query.items[0], Segment)
        return len(query.items) == (2 if self.is_pairwise else 1)

    def split(self, query: Query, value: Any) -> dict[str, Any]:
        """Check an answer, and give the label's value for each question."""
        if value == "skip":
            return dict.fromkeys(self.asked, "skip")
        if self.feedback_type != "attribute":
            return {self.asked[0]: self._checked(query, value)}
        if not isinstance(value, Mapping) or set(value) != set(self.asked):
            raise InputError(f"An answer needs a choice for each of {list(self.asked)}, not {value!r}.")
        return {question: self._checked(query, value[question]) for question in self.asked}

    def _checked(self, query: Query, value: Any) -> Any:
        if self.is_pairwise:
            if value not in get_args(Choice):
                raise InputError(f"A choice is left, right, tie or skip, not {value!r}.")
            return value
        if self.feedback_type == "evaluative":
            if not _is_within(value, 1, self.scale):
                raise InputError(f"A rating is a whole number from 1 to {self.scale}, not {value!r}.")
            return int(value)
        (segment,) = query.items
        last = segment.length if isinstance(segment, Segment) else 0
        is_list = isinstance(value, list | tuple)
        if self.feedback_type == "keypoint":
            if not is_list or not all(_is_within(frame, 0, last) for frame in value):
                raise InputError(f"Keypoints are a list of frames from 0 to {last}, not {value!r}.")
            return tuple(sorted({int(frame) for frame in value}))
        if not is_list or not all(_is_box(box, last) for box in value):
            raise InputError(f"Boxes must be a list of Box, each inside one of frames 0 to {last}.")
        return tuple(sorted(value, key=lambda box: box.frame))

    def _check_questions(self) -> None:
        questions = self.questions
        if isinstance(questions, str) or not all(isinstance(q, str) and q.strip() for q in questions):
            raise InputError(f"questions must be a list of texts, not {questions!r}.")
        if len(set(questions)) < len(questions):
            raise InputError(f"questions must differ from one another: {list(questions)}.")
        fewest, most = (1, MAX_QUESTIONS) if self.feedback_type == "attribute" else (0, 1)
        if not fewest <= len(questions) <= most:
            raise InputError(
                f"questions: {self.feedback_type} feedback takes {fewest} to {most}, not {len(questions)}."
            )


def _is_dialogue(query: Query) -> bool:
    return not all(isinstance(item, Segment) for item in query.items)


def _is_within(value: Any, low: int, high: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


def _is_box(box: Any, last_frame: int) -> bool:
    return (
        isinstance(box, Box)
        and _is_within(box.frame, 0, last_frame)
        and 0 <= box.x < box.x + box.width <= EDGE
        and 0 <= box.y < box.y + box.height <= EDGE
    )

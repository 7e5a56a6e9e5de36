"""One annotator at work: what is on screen, and the labels that answers make."""

import statistics
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from preflab.data import Label, LabelReader, LabelWriter, Query
from preflab.data.labels.label import check_annotator, revealed_steps
from preflab.data.labels.label_store import gc_paused
from preflab.errors import InputError, check_range
from preflab.feedback.annotation.batches import Batches
from preflab.feedback.annotation.latest_answers import LatestAnswers
from preflab.feedback.annotation.query_order import LOOKAHEAD, QueryOrder, draw
from preflab.feedback.annotation.task import LabelingTask
from preflab.files import StrPath
from preflab.paths import locate

MAX_NOTE_LENGTH = 2000
PACE_WINDOW = 20
CORRECTION_GAP_SECONDS = 0.001
FIXED = "A first answer cannot be changed once what followed has been shown."
OTHER_SIDE = {"left": "right", "right": "left"}


@dataclass(frozen=True, kw_only=True)
class Showing:
    """A query as the annotator sees it: in `value`, left and right are the sides of the screen."""

    query: Query
    swapped: bool = False
    hindsight: int = 0  # how many following steps are shown too
    mode: Literal["ask", "review", "example"] = "ask"
    number: int = 0  # among the examples or the earlier answers, from 1
    value: Any = None  # the earlier answer, the example's, or the one just undone
    note: str = ""  # the earlier note, or the example's explanation


class Session:
    """Everything is rebuilt from `folder`, so a new session carries on where the last one stopped.

    `current` is what to show, or None when nothing is left. `turn` changes whenever another is shown.
    """

    def __init__(self, folder: StrPath, annotator: str, task: LabelingTask = LabelingTask()) -> None:  # noqa: B008
        check_annotator(annotator)
        self.folder, self.annotator, self.task = locate(folder), annotator, task
        if not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder of queries.")
        self.current: Showing | None = None
        self.turn = 0
        self._latest = LatestAnswers(annotator, task)
        self._reader = LabelReader(self.folder, on_label=self._latest.remember)
        self._writer = LabelWriter(self.folder)
        self._batches, self._query_order = Batches(self.folder), QueryOrder(annotator, task)
        self._queries: dict[str, Query] = {}
        self._unsuited: dict[str, Query] = {}
        self._examples = {example.query.id for example in task.examples}
        self._obstacles: dict[str, str] = {}  # by query id
        # The ids that this annotator finished, in the order of their first answers, and when each answer
        # that stands was given.
        self._history: dict[str, float] = {}
        with gc_paused():
            self._read()
        task.check_hindsight(self._unsuited.values())
        if unknown := set(task.gold) - set(self._queries):
            raise InputError(
                f"gold names {min(unknown)!r}, and {self.folder} has no such query "
                f"for {task.feedback_type} feedback."
            )
        if task.examples and not self._history:
            self.show_examples()
        else:
            self._ask()

    @property
    def n_answered(self) -> int:
        return len(self._history)

    @property
    def n_remaining(self) -> int:
        return len(self._query_order)

    @property
    def pace(self) -> float | None:
        """The median seconds of the latest answers."""
        durations = map(self._latest.duration, islice(reversed(self._history), PACE_WINDOW))
        known = [duration for duration in durations if duration is not None]
        return statistics.median(known) if known else None

    @property
    def notes(self) -> list[str]:
        """What was left out, for the annotator to see."""
        unsuited = f"Not asked, as unsuited to {self.task.feedback_type} feedback: {len(self._unsuited):,}."
        ruled_out = [
            f"Not asked, as {cause}: {count:,}. To answer them anew, use another labels folder."
            for cause, count in Counter(self._obstacles.values()).items()
        ]
        return [*self._reader.notes, *([unsuited] if self._unsuited else []), *ruled_out]

    @property
    def can_undo(self) -> bool:
        """Not while the latest answer is the first of two."""
        current = self.current
        if self._history and current and current.mode == "ask" and current.hindsight:
            return max(self._history.values()) > self._latest.last_written(current.query.id)
        return bool(self._history)

    def upcoming(self) -> list[Showing]:
        """What will be shown next, if nobody else answers it first."""
        current = self.current
        n_seen = current.number if current and current.mode == "example" else len(self.task.examples)
        examples = [self._example(index) for index in range(n_seen, len(self.task.examples))]
        planned = [self._showing(query_id) for query_id in self._query_order.plan(self.n_answered)]
        return [*examples, *planned[bool(current and current.mode == "ask") :]][:LOOKAHEAD]

    def refresh(self) -> None:
        """Take in what others have written. What is on screen stays."""
        self._read()
        if self.current is None and self.n_remaining:
            self._ask()

    def add(self, queries: Iterable[Query]) -> None:
        """Store more queries, to be asked next. The one on screen stays: its answer may be half given."""
        unique = {query.id: query for query in queries}
        if not unique:
            return
        self.task.check_hindsight(unique.values())
        self._read()
        self._writer.add(queries=[query for query in unique.values() if query.id not in self._queries])
        self._batches.add(self.annotator, list(unique))
        self._read()
        self._query_order.replan()
        if self.current is None:
            self._ask()

    def answer(self, turn: int, value: Any, *, note: str = "", duration: float | None = None) -> bool:
        """Store an answer, in the screen's sides, and move on. False: `turn` is over, and nothing happened.

        If storing fails, the error is raised and the same query stays.
        """
        current = self.current
        if turn != self.turn or current is None or current.mode == "example":
            return False
        self._store(current, value, note, duration)
        self._ask()
        return True

    def edit(self, value: Any, note: str) -> None:
        """Correct the answer under review, and stay on it, unless that opens a second look."""
        current = self.current
        if current is None or current.mode != "review":
            return
        earlier = self._latest.own(current.query.id, current.hindsight)
        self._store(current, value, note, earlier[0].duration if earlier else None)
        if current.query.id in self._history:
            self.current = replace(self._showing(current.query.id), mode="review", number=current.number)
        else:
            self._ask()

    def undo(self) -> None:
        """Take back the answer under review, or else the latest.

        What it corrected is then shown, and stands again. If it corrected nothing, its query is asked again.
        """
        self._read()
        if not self.can_undo:
            return
        current, history = self.current, self._history
        is_review = current and current.mode == "review"
        query_id = (
            current.query.id if current and is_review else max(reversed(history), key=history.__getitem__)
        )
        undone = self._showing(query_id)
        own = self._latest.own(query_id, undone.hindsight)
        earlier = [version for label in own for version in self._latest.versions(label)[-2:-1]]
        retractions = self._labels(undone, dict.fromkeys(self.task.asked))
        self._write(undone, [*retractions, *filter(self.task.is_on_scale, earlier)])
        if query_id in history:
            self._review(list(history).index(query_id))
        else:
            self._query_order.put_first(query_id)
            self._show(undone)

    def back(self) -> None:
        """Show the answer or example before this one."""
        current = self.current
        if current and current.mode == "example":
            self._show(self._example(max(current.number - 2, 0)))
        elif self._history:
            self._review(max(current.number - 2, 0) if current and current.number else self.n_answered - 1)

    def forward(self) -> None:
        """Show the next answer or example, and after the last, the query that waits."""
        current = self.current
        if current and current.mode == "example" and current.number < len(self.task.examples):
            self._show(self._example(current.number))
        elif current and current.mode == "review" and current.number < self.n_answered:
            self._review(current.number)
        else:
            self.resume()

    def resume(self) -> None:
        """Show the query that waits."""
        if self.current and self.current.mode != "ask":
            self._ask()

    def show_examples(self) -> None:
        if self.task.examples:
            self._show(self._example(0))

    def _show(self, showing: Showing | None) -> None:
        self.current = showing
        self.turn += 1

    def _ask(self) -> None:
        plan = self._query_order.plan(self.n_answered)
        self._show(self._showing(plan[0]) if plan else None)

    def _review(self, index: int) -> None:
        index = min(index, self.n_answered - 1)  # another window may have retracted answers
        self._show(replace(self._showing(list(self._history)[index]), mode="review", number=index + 1))

    def _example(self, index: int) -> Showing:
        example = self.task.examples[index]
        value, note = example.value, example.explanation
        return Showing(query=example.query, mode="example", number=index + 1, value=value, note=note)

    def _showing(self, query_id: str) -> Showing:
        swapped = self.task.is_pairwise and draw("side", self.annotator, query_id) < 0.5
        hindsight = self._latest.hindsight(query_id)
        labels = self._latest.own(query_id, hindsight)
        value: Any = labels[0].value if labels else None
        if self.task.feedback_type == "attribute" and any(label.value != "skip" for label in labels):
            value = {label.question: label.value for label in labels}
        return Showing(
            query=self._queries[query_id],
            swapped=swapped,
            hindsight=hindsight,
            value=_swap(value) if swapped else value,
            note=labels[0].note if labels else "",
        )

    def _store(self, showing: Showing, value: Any, note: str, duration: float | None) -> None:
        check_range(0, MAX_NOTE_LENGTH, **{"A note's length": len(note)})
        check_range(0, duration=duration)
        labels = self._labels(
            showing,
            self.task.split(showing.query, _swap(value) if showing.swapped else value),
            scale=self.task.scale if self.task.feedback_type == "evaluative" else None,
            swapped=showing.swapped if self.task.is_pairwise else None,
            duration=duration,
            note=note,
        )
        self._write(showing, labels)
        if self._latest.hindsight(showing.query.id) != showing.hindsight:
            self._query_order.put_first(showing.query.id)

    def _labels(self, showing: Showing, values: Mapping[str, Any], **details: Any) -> list[Label]:
        return [
            Label(
                query_id=showing.query.id,
                annotator=self.annotator,
                value=value,
                question=question,
                revealed=revealed_steps(showing.hindsight),
                source="person",
                feedback_type=self.task.feedback_type,
                **details,
            )
            for question, value in values.items()
        ]

    def _write(self, showing: Showing, labels: list[Label]) -> None:
        self._read()
        query_id = showing.query.id
        if cause := self._obstacles.get(query_id):  # in another window
            self._ask()
            raise InputError(f"Some queries cannot be answered, as {cause}.")
        if not showing.hindsight:
            fixed = self._latest.fixed(query_id)
            labels = [label for label in labels if label.question not in fixed]
            if not labels:
                self._ask()  # another window may have given the first answer
                raise InputError(FIXED)
        # The latest label counts, and the one that this corrects may come from a clock that is ahead.
        now = max(time.time(), self._latest.last_written(query_id) + CORRECTION_GAP_SECONDS)
        gap = CORRECTION_GAP_SECONDS if labels[0].value is None else 0  # to what an undo brings back
        labels = [replace(label, time=now if label.value is None else now + gap) for label in labels]
        self._writer.add(labels=labels)
        for label in labels:
            self._latest.remember(label)
        self._take(labels)

    def _read(self) -> None:
        records = self._reader.read()
        if self.turn:  # labels found on opening do not show who is at work now
            for name in {record.annotator for record in records if isinstance(record, Label)}:
                self._query_order.hear_from(name)
        self._take(records)
        for number, annotator, query_ids in self._batches.read():
            self._query_order.add_batch(number, query_ids, is_own=annotator == self.annotator)

    def _take(self, records: Iterable[Query | Label]) -> None:
        changed: dict[str, None] = {}  # in the order of the files, which is that of memory and so faster
        for record in records:
            if isinstance(record, Query):
                if not self.task.wants(record):
                    continue
                if self.task.suits(record):
                    self._queries[record.id] = record
                    changed[record.id] = None
                else:
                    self._unsuited[record.id] = record
            elif self._latest.take(record):
                changed[record.query_id] = None
        answered = []
        for query_id in changed:
            if query_id not in self._queries or query_id in self._examples:
                continue
            if cause := self._latest.obstacle(query_id):
                self._obstacles[query_id] = cause
                self._query_order.update(query_id, {self.annotator: False})
                self._history.pop(query_id, None)
                continue
            self._obstacles.pop(query_id, None)
            answers, hindsight = self._latest.finished(query_id), self._latest.hindsight(query_id)
            self._query_order.update(query_id, answers, is_begun=hindsight > 0)
            if self.annotator in answers:
                versions = self._latest.versions(self._latest.own(query_id, hindsight)[0])
                answered.append((versions[0].time, query_id, versions[-1].time))
            else:
                self._history.pop(query_id, None)
        self._history |= {query_id: given for _, query_id, given in sorted(answered)}


def _swap(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {question: _swap(choice) for question, choice in value.items()}
    return OTHER_SIDE.get(value, value) if isinstance(value, str) else value

"""People's latest labels for one task, and how far each person is with a query. It reads no files."""

import re
from dataclasses import replace

from preflab.data.labels.label import Label, revealed_steps
from preflab.feedback.annotation.task import LabelingTask


class LatestAnswers:
    """`hindsight` tells a query's two answers apart: 0 for the first, the task's number for the second."""

    def __init__(self, annotator: str, task: LabelingTask) -> None:
        self._annotator, self._task, self._asked = annotator, task, task.asked
        # query id -> annotator, question, revealed
        self._labels: dict[str, dict[tuple[str, str, str], Label]] = {}
        self._lines: dict[tuple[str, ...], list[Label]] = {}  # by key: all that the annotator wrote

    def remember(self, label: Label) -> None:
        """Take any line of the store, in force or not, for `versions`."""
        if label.annotator == self._annotator and label not in (
            lines := self._lines.setdefault(label.key, [])
        ):
            lines.append(label)

    def versions(self, label: Label) -> list[Label]:
        """The answer that the annotator's `label` corrects in the end, and each correction that stands.

        Undoing a correction writes a retraction, and then the version before it again.
        """
        standing: list[Label] = []
        before: list[Label] = []
        for line in sorted(self._lines.get(label.key, ()), key=lambda line: line.time):
            if line.value is None:
                standing, before = [], standing[:-1]
            elif before and replace(line, time=before[-1].time) == before[-1]:
                standing, before = before, []
            else:
                standing, before = [*standing, line], []
        return standing or [label]

    def take(self, label: Label) -> bool:
        """Returns whether it changed anything."""
        is_ours = label.feedback_type == self._task.feedback_type and label.question in self._asked
        if not is_ours or label.source != "person":
            return False
        known = self._labels.setdefault(label.query_id, {})
        key = (label.annotator, label.question, label.revealed)
        if key in known and (label.time < known[key].time or label == known[key]):
            return False
        known[key] = label
        return True

    def own(self, query_id: str, hindsight: int = 0) -> list[Label]:
        known, revealed = self._labels.get(query_id, {}), revealed_steps(hindsight)
        labels = [known.get((self._annotator, question, revealed)) for question in self._asked]
        return [
            label for label in labels if label and label.value is not None and self._task.is_on_scale(label)
        ]

    def obstacle(self, query_id: str) -> str:
        """Why the annotator's earlier work rules out an answer to this task, or ""."""
        known = self._labels.get(query_id, {}).values()
        own, steps = [label for label in known if label.annotator == self._annotator], self._task.hindsight
        if not own:
            return ""
        if any(x.revealed in ("", revealed_steps(steps)) and not self._task.is_on_scale(x) for x in own):
            return "you rated them on another scale"  # a new rating would replace that one
        seen = [int(number) for label in own for number in re.findall(r"\d+", label.revealed)]
        if steps and max(seen, default=0) > steps and not self.own(query_id, steps):
            return "you saw them with a longer hindsight"
        return ""

    def last_written(self, query_id: str) -> float:
        """The time of the annotator's latest label or retraction."""
        known = self._labels.get(query_id, {})
        return max((label.time for key, label in known.items() if key[0] == self._annotator), default=0)

    def duration(self, query_id: str) -> float | None:
        """The seconds that the annotator's answers to it took together."""
        answers = [self.own(query_id, hindsight) for hindsight in {0, self.hindsight(query_id)}]
        known = [labels[0].duration for labels in answers if labels and labels[0].duration is not None]
        return sum(known) if known else None

    def hindsight(self, query_id: str) -> int:
        """How many following steps the annotator may see: none before a first answer, or after a skip."""
        steps = self._task.hindsight
        return steps if steps and self._answers(query_id, 0).get(self._annotator) else 0

    def fixed(self, query_id: str) -> set[str]:
        """The questions whose first answer must stay, since the annotator has seen what followed."""
        if self.hindsight(query_id):
            return set(self._asked)
        known = self._labels.get(query_id, {})
        seen = {question for name, question, revealed in known if revealed and name == self._annotator}
        return seen & {label.question for label in self.own(query_id) if label.value != "skip"}

    def finished(self, query_id: str) -> dict[str, bool]:
        """Who has nothing left to answer, and whether they skipped nothing."""
        first = self._answers(query_id, 0)
        if not self._task.hindsight:
            return first
        second = self._answers(query_id, self._task.hindsight)
        return {name: full and second[name] for name, full in first.items() if name in second or not full}

    def _answers(self, query_id: str, hindsight: int) -> dict[str, bool]:
        """Who has answered every question, and whether with more than a skip."""
        revealed, n_asked = revealed_steps(hindsight), len(self._asked)
        known = filter(self._task.is_on_scale, self._labels.get(query_id, {}).values())
        labels = [label for label in known if label.revealed == revealed and label.value is not None]
        if n_asked == 1:
            return {label.annotator: label.value != "skip" for label in labels}
        skips: dict[str, list[bool]] = {}
        for label in labels:
            skips.setdefault(label.annotator, []).append(label.value == "skip")
        return {name: not all(given) for name, given in skips.items() if len(given) == n_asked}

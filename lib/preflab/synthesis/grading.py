"""Grading a model's attempts at tasks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from preflab.synthesis.language import KINDS, Function, Kind, Language, ProgramError, same_value
from preflab.synthesis.tasks import Example, Task, one_line

POINTS = Counter({"SUCCESS": 10, "BAD": 2, "RUNTIMEERROR": 1})  # for each example, as in the original
BONUS = 100  # for each task with all of them right


@dataclass(frozen=True)
class Answer:
    """The attempt that stands for a task: the first of those with the most shown examples right."""

    task: Task
    attempt: str
    kinds: list[Kind]  # one for each shown example
    fits_prompt: bool  # the original's "fully correct"
    solved: bool  # right on the hidden examples too


@dataclass(frozen=True)
class Grade:
    answers: list[Answer]

    @property
    def kinds(self) -> list[Kind]:
        return [kind for answer in self.answers for kind in answer.kinds]

    @property
    def points(self) -> int:
        return sum(POINTS[kind] for kind in self.kinds) + BONUS * sum(x.fits_prompt for x in self.answers)

    @property
    def most_points(self) -> int:
        return POINTS["SUCCESS"] * len(self.kinds) + BONUS * len(self.answers)

    @property
    def score(self) -> float:
        return self.points / self.most_points

    def summary(self) -> dict[str, float]:
        """The shares of tasks, and the count of each kind of result."""
        counts = Counter(self.kinds)
        return {
            "score": self.score,
            "solved": float(np.mean([answer.solved for answer in self.answers])),
            "fits_prompt": float(np.mean([answer.fits_prompt for answer in self.answers])),
            **{kind: counts[kind] for kind in KINDS},
        }

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "task": x.task.id,
                "example": str(x.task.examples[0]),
                "program": one_line(x.task.program),
                "attempt": one_line(x.attempt),
                "results": " ".join(x.kinds),
                "fits_prompt": x.fits_prompt,
                "solved": x.solved,
            }
            for x in self.answers
        )

    def samples(self, count: int = 3) -> pd.DataFrame:
        """The first tasks, as `plots` sets them side by side for several methods."""
        return pd.DataFrame(
            {
                "case": f"{x.task.examples[0]}\n{one_line(x.task.program)}",
                "reply": one_line(x.attempt),
                "outcome": "solved" if x.solved else "fits the prompt only" if x.fits_prompt else "wrong",
            }
            for x in self.answers[:count]
        )


class Grader:
    def __init__(self, language: Language, n_shown: int) -> None:
        self._language, self._n_shown = language, n_shown
        self._compiled = lru_cache(maxsize=20_000)(self._compile)
        # A search meets the same attempts again and again. Tasks are kept, so that their ids stay theirs.
        self._tasks: dict[int, Task] = {}
        self._on_shown = lru_cache(maxsize=200_000)(
            lambda key, source: self.results(source, self._tasks[key].shown(n_shown))
        )

    def grade(self, tasks: Sequence[Task], attempts: Sequence[Sequence[str]]) -> Grade:
        return Grade([self._answer(task, own) for task, own in zip(tasks, attempts, strict=True)])

    def results(self, source: str, examples: Sequence[Example]) -> list[Kind]:
        function = self._compiled(source)
        return [function if isinstance(function, str) else _result(function, x) for x in examples]

    def shortest_solution(self, task: Task, attempts: Sequence[str]) -> str | None:
        for attempt in sorted(dict.fromkeys(attempts), key=len):
            if all(self.results(attempt, [example]) == ["SUCCESS"] for example in task.examples):
                return attempt
        return None

    def _answer(self, task: Task, attempts: Sequence[str]) -> Answer:
        shown = task.shown(self._n_shown)
        self._tasks[id(task)] = task
        results = {attempt: self._on_shown(id(task), attempt) for attempt in dict.fromkeys(attempts)}
        best = max(results, key=lambda attempt: results[attempt].count("SUCCESS"))
        fits = set(results[best]) == {"SUCCESS"}
        solved = fits and set(self.results(best, task.examples[len(shown) :])) == {"SUCCESS"}
        return Answer(task, best, results[best], fits, solved)

    def _compile(self, source: str) -> Function | Kind:
        try:
            return self._language.compile(self._language.read(source))
        except ProgramError as error:
            return error.kind


def _result(function: Function, example: Example) -> Kind:
    try:
        return "SUCCESS" if same_value(function(example.inputs), example.output) else "BAD"
    except ProgramError as error:
        return error.kind

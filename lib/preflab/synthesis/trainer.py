"""A model with its tasks: teach it under some weights, and grade it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from preflab.errors import check_range
from preflab.seeds import derive_seed
from preflab.synthesis.grading import Grade, Grader
from preflab.synthesis.holdout import Behaviours, TaskSets
from preflab.synthesis.prompts import write_pair
from preflab.synthesis.sampling import useful_programs
from preflab.synthesis.student import Student
from preflab.synthesis.tasks import Task


class StudentTrainer:
    """Prompts show `n_shown` examples. No program that does what a held-out task asks is ever taught."""

    def __init__(
        self, student: Student, tasks: TaskSets, *, n_shown: int = 3, num_attempts: int = 16
    ) -> None:
        check_range(1, 100, n_shown=n_shown)
        check_range(1, 1000, num_attempts=num_attempts)
        self.student, self.tasks, self.language = student, tasks, student.language
        self.n_shown, self.num_attempts = n_shown, num_attempts
        self.barred: Counter[bool] = Counter()  # of the useful programs that were drawn
        self._grader = Grader(self.language, n_shown)
        held_out = Behaviours(self.language, tasks.reward + tasks.test)

        @lru_cache(maxsize=100_000)
        def is_held_out(program: Any) -> bool:
            return held_out.holds(program, self.language.compile(program))

        self._is_held_out = is_held_out

    def lesson(self, weights: np.ndarray, count: int, seed: int) -> list[tuple[str, str]]:
        """Prompts and programs to train on."""

        def is_barred(program: Any, _: Any) -> bool:
            self.barred[answer := self._is_held_out(program)] += 1
            return answer

        drawn = useful_programs(self.language, weights, seed, max(2, self.n_shown), is_barred)
        style = self.student.config.prompt_format
        return [write_pair(self.language, x, own[: self.n_shown], style) for x, own in islice(drawn, count)]

    def teach(
        self, weights: np.ndarray, count: int, learning_rate: Callable[[float], float], seed: int
    ) -> float:
        """Train on `count` new programs, and return the loss."""
        return self.student.train(self.lesson(weights, count, seed), learning_rate, seed)

    def settle(self, count: int) -> None:
        """Show the optimiser gradients, and change no weight. A fresh one's first steps are mostly noise."""
        seed = derive_seed(self.student.config.seed, "settle")
        self.teach(np.ones(len(self.language.rules)), count, lambda _: 0, seed)

    def grade(self, tasks: Sequence[Task], num_attempts: int | None = None) -> Grade:
        """Always with the same luck, so that two grades differ only as the model does."""
        prompts = [self.student.prompt(task.shown(self.n_shown)) for task in tasks]
        seed = derive_seed(self.student.config.seed, "attempts")
        attempts = self.student.attempt(prompts, num_attempts or self.num_attempts, seed)
        return self._grader.grade(tasks, attempts)

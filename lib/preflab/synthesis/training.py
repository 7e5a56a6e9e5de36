"""A model with its tasks: teaching it under fixed weights or a policy's, and grading it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import check_range
from preflab.nn.checkpoints import ResumableLoop
from preflab.seeds import derive_seed
from preflab.synthesis.grading import Grade, Grader
from preflab.synthesis.holdout import Behaviours, TaskSets
from preflab.synthesis.sampling import Weights, read_weights, useful_programs
from preflab.synthesis.step_log import Log, Recorder
from preflab.synthesis.student import Student
from preflab.synthesis.tasks import Task, write_pair

RISE = 0.05  # the share of a course over which the learning rate rises; it falls over the second half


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
        return self._grader.grade(tasks, self._attempt(tasks, num_attempts or self.num_attempts))

    def solve(self, tasks: Sequence[Task], num_attempts: int) -> list[str | None]:
        """For each task, the shortest attempt that gives all its examples, the hidden ones too."""
        pairs = zip(tasks, self._attempt(tasks, num_attempts), strict=True)
        return [self._grader.shortest_solution(task, attempts) for task, attempts in pairs]

    def _attempt(self, tasks: Sequence[Task], count: int) -> list[list[str]]:
        prompts = [self.student.prompt(task.shown(self.n_shown)) for task in tasks]
        return self.student.attempt(prompts, count, derive_seed(self.student.config.seed, "attempts"))


def train_student(
    classroom: StudentTrainer,
    weights: Weights | Callable[[Grade, float], np.ndarray],
    n_programs: int,
    *,
    n_rounds: int = 8,
    learning_rate: float = 0.003,
    seed: int = 0,
    name: str = "train",
    checkpoint: Path | None = None,
    record: Recorder | None = None,
) -> pd.DataFrame:
    """Train on `n_programs`, and return a row for the start and each round: its grade, loss and weights.

    `weights` may be a function of the last grade, on the reward's tasks, and of the share that is done.
    One with `state_dict` is checkpointed too.
    """
    check_range(1, 10**9, n_programs=n_programs, n_rounds=n_rounds)
    check_range(0, 1, learning_rate=learning_rate)
    trainer = classroom  # the argument keeps its name of version 1
    parts: dict[str, Any] = {"curriculum": weights} if hasattr(weights, "state_dict") else {}
    n_rounds = min(n_rounds, n_programs)
    loop = ResumableLoop(checkpoint, learner=trainer.student.state, **parts)
    log, grade = Log(name, record, loop.history), trainer.grade(trainer.tasks.reward)
    if not log.rows:
        log.add(0, **grade.summary())
    stops = [n_programs * (index + 1) // n_rounds for index in range(n_rounds)]
    for start, stop in loop.rounds(stops, "programs", seed, every=1):
        index = stops.index(stop)
        given = weights(grade, index / n_rounds) if callable(weights) else weights
        own = read_weights(trainer.language, given)

        def rate(share: float, index: int = index) -> float:
            done = (index + share) / n_rounds
            return learning_rate * min(0.1 + done / RISE, 1, 2 * (1 - done))

        loss = trainer.teach(own, stop - start, rate, derive_seed(seed, name, index))
        grade = trainer.grade(trainer.tasks.reward)
        log.add(stop, **grade.summary(), loss=loss, weights=own)
    return log.to_frame()

"""A curriculum from the model's own successes, as DreamCoder refits its grammar (Ellis et al., 2021)."""

import time
from typing import Any

import numpy as np

from preflab.errors import check_range
from preflab.seeds import derive_seed
from preflab.synthesis.grading import Grade
from preflab.synthesis.rule_uses import N_PROGRAMS, N_ROUNDS, count_uses, draw_uses, match_uses
from preflab.synthesis.training import StudentTrainer

N_PRIOR_PROGRAMS = 2  # uniform ones, so that a first lucky find does not become the whole curriculum


class Bootstrap:
    """As `weights` of `train_student`, it looks for programs before each round, and fits the weights to them.

    A program is found when an attempt gives all of a reward task's examples. A task's own is never read.
    """

    def __init__(self, trainer: StudentTrainer, n_attempts: int = 128) -> None:
        check_range(1, 1000, n_bootstrap_attempts=n_attempts)
        self._trainer, self._n_attempts = trainer, n_attempts
        self._language, self._seed = trainer.language, derive_seed(trainer.student.config.seed, "bootstrap")
        self.found: dict[int, str] = {}  # by the task's place among the reward's
        self.costs = {"search_programs": 0, "search_attempts": 0, "search_seconds": 0.0}

    def __call__(self, grade: Grade, done: float) -> np.ndarray:
        started = time.monotonic()
        weights = match_uses(self._language, self.find_uses(), self._seed)
        self.costs["search_programs"] += N_ROUNDS * N_PROGRAMS
        self.costs["search_seconds"] += time.monotonic() - started
        return weights

    def find_uses(self) -> np.ndarray:
        """Try the tasks again. Returns the uses of each rule, per program found so far."""
        language, tasks = self._language, self._trainer.tasks.reward
        for index, source in enumerate(self._trainer.solve(tasks, self._n_attempts)):
            if source:  # the shortest is kept, or idle steps would be taught as if the tasks needed them
                self.found[index] = min(self.found.get(index, source), source, key=len)
        self.costs["search_attempts"] += len(tasks) * self._n_attempts
        own = count_uses(language, [language.read(source) for source in self.found.values()])
        prior = draw_uses(language, np.ones(len(language.rules)), self._seed)
        return np.average([own, prior], axis=0, weights=[len(self.found), N_PRIOR_PROGRAMS])

    def state_dict(self) -> dict[str, Any]:
        return {"found": self.found, "costs": self.costs}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.found, self.costs = state["found"], state["costs"]

"""Training a model in earnest, under fixed weights or under a policy's."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from preflab.errors import check_range
from preflab.nn.checkpoints import ResumableLoop
from preflab.seeds import derive_seed
from preflab.synthesis.grading import Grade
from preflab.synthesis.rule_weights import Weights, read_weights
from preflab.synthesis.step_log import Log, Recorder
from preflab.synthesis.trainer import StudentTrainer

RISE = 0.05  # the share of a course over which the learning rate rises; it falls over the second half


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
    """
    check_range(1, 10**9, n_programs=n_programs, n_rounds=n_rounds)
    check_range(0, 1, learning_rate=learning_rate)
    trainer = classroom  # the argument keeps its name of version 1
    n_rounds, loop = min(n_rounds, n_programs), ResumableLoop(checkpoint, learner=trainer.student.state)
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

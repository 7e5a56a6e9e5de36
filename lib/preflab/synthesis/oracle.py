"""Weights that need no search: uniform, the user's, or the oracle's, which are fitted to the tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from preflab.errors import InputError, check_choice
from preflab.nn.weights import load_model
from preflab.paths import locate
from preflab.synthesis.env import CurriculumPolicy
from preflab.synthesis.holdout import solution_of
from preflab.synthesis.language import Language
from preflab.synthesis.languages import load_language
from preflab.synthesis.rule_uses import count_uses, match_uses
from preflab.synthesis.sampling import read_weights, useful_programs
from preflab.synthesis.tasks import Task

NAMED = ("bootstrap", "ppo", "random_search", "oracle", "uniform")


def fixed_weights(language: Any, given: Any, tasks: Sequence[Task], seed: int = 0) -> np.ndarray | None:
    """What the notebook's `weights` stands for; None where the model or a saved policy decides."""
    language = load_language(language)
    if not isinstance(given, str):
        weights = read_weights(language, given)
        next(useful_programs(language, weights, seed))  # refuses barren weights before any training
        return weights
    if given not in NAMED:
        path = locate(given)
        if not path.exists():
            check_choice("weights", given, NAMED)
        if not path.is_dir():
            raise InputError(f"weights {given!r} is a file. Give a run with a policy, or a dict of weights.")
        load_model(path, "policy", CurriculumPolicy)  # refuses another folder before any training
    if given == "oracle":
        return fit_weights(language, tasks, seed)
    return read_weights(language, None) if given == "uniform" else None


def fit_weights(language: Language, tasks: Sequence[Task], seed: int = 0) -> np.ndarray:
    """Weights under which useful programs use each rule as often as the tasks' programs do."""
    programs = [solution[0] for task in tasks if (solution := solution_of(language, task))]
    if not programs:
        raise InputError("The oracle needs the programs behind the reward's tasks, and these have none.")
    return match_uses(language, count_uses(language, programs), seed)

"""How often programs use each rule, and the weights under which the grammar's programs do the same."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import kl_div

from preflab.seeds import derive_seed
from preflab.synthesis.language import Language
from preflab.synthesis.sampling import useful_programs

N_ROUNDS, N_PROGRAMS = 16, 300
UNSEEN_SHARE = 0.002  # uses of a rule per program, where none uses it


def count_uses(language: Language, programs: Sequence[Any]) -> np.ndarray:
    """Of each rule, per program."""
    counts = Counter(rule for program in programs for rule in language.rules_of(program))
    return np.array([counts[rule] for rule in language.rules]) / max(1, len(programs)) + UNSEEN_SHARE


def draw_uses(language: Language, weights: np.ndarray, seed: int, count: int = N_PROGRAMS) -> np.ndarray:
    drawn = islice(useful_programs(language, weights, seed), count)
    return count_uses(language, [program for program, _ in drawn])


def divergence(wanted: np.ndarray, drawn: np.ndarray) -> float:
    """The KL divergence between Poisson counts with those means."""
    return float(kl_div(wanted, drawn).sum())


def match_uses(language: Language, wanted: np.ndarray, seed: int) -> np.ndarray:
    """Plain counts would not do: rules compete only with the eligible ones, and useless draws are dropped."""
    weights = np.ones(len(language.rules))
    for turn in range(N_ROUNDS):
        weights *= (wanted / draw_uses(language, weights, derive_seed(seed, "oracle", turn))) ** 0.5
    return weights / weights.sum()

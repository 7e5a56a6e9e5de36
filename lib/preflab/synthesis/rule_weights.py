"""Rule weights as users give them."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from preflab.errors import InputError, check_choice
from preflab.synthesis.language import Language

Weights = Mapping[str, float] | Sequence[float] | np.ndarray | None
OTHERS = "others"


def read_weights(language: Language, weights: Weights) -> np.ndarray:
    """One weight for each rule, with a sum of one.

    None is uniform. A list follows `language.rules`. A dict names rules; the rest get `others`, or else 1.
    """
    rules = language.rules
    if weights is None or isinstance(weights, Mapping):
        named = {_rule_name(key): value for key, value in (weights or {}).items()}
        for name in named:
            check_choice("The rule", name, (*rules, OTHERS))
        values = [named.get(rule, named.get(OTHERS, 1.0)) for rule in rules]
    elif isinstance(weights, str) or np.ndim(weights) != 1:
        raise InputError(f"Weights are a list of numbers, or a dict from rule to number, not {weights!r}.")
    else:
        values = list(weights)
    if len(values) != len(rules):
        raise InputError(f"{language.name} has {len(rules)} rules, but {len(values)} weights were given.")
    for rule, value in zip(rules, values, strict=True):
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            shown = f"the text {value!r}" if isinstance(value, str) else value
            raise InputError(f"The weight of {rule!r} is {shown}. It must be a finite number, not negative.")
    if not any(values):
        raise InputError("The weights are all zero, so no rule can be chosen.")
    scaled = np.array(values, float) / max(values)
    return scaled / scaled.sum()


def _rule_name(key: object) -> str:
    # YAML reads the constants' rules as numbers and booleans.
    return str(key).lower() if isinstance(key, bool) else str(key)

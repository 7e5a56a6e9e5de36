"""Drawing useful programs under rule weights."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from random import Random
from typing import Any

import numpy as np

from preflab.errors import InputError, check_choice, check_range
from preflab.seeds import derive_seed
from preflab.synthesis.language import Chooser, DeadEnd, Function, Language, ProgramError, same_value
from preflab.synthesis.languages import load_language
from preflab.synthesis.tasks import Example, Task

Weights = Mapping[str, float] | Sequence[float] | np.ndarray | None
OTHERS = "others"
N_EXAMPLES = 7
MAX_FAILED_INPUTS = 6
# Sampling gives up after this many draws, and so many more for each useful program that it has found.
FIRST_DRAWS, DRAWS_PER_PROGRAM = 5_000, 300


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


class NoUsefulPrograms(InputError):
    """The weights give no useful programs, or too few to wait for."""


def sample_programs(
    language: Any, count: int, weights: Weights = None, *, n_examples: int = N_EXAMPLES, seed: int = 0
) -> list[Task]:
    """`count` useful programs with their examples. Programs may repeat, as their weights have it."""
    check_range(1, count=count)
    found = load_language(language)
    drawn = useful_programs(found, read_weights(found, weights), seed, n_examples)
    return [
        Task(f"sample/{index}", examples, found.unparse(program))
        for index, (program, examples) in enumerate(islice(drawn, count))
    ]


def useful_programs(
    language: Language,
    weights: np.ndarray,
    seed: int,
    n_examples: int = N_EXAMPLES,
    is_barred: Callable[[Any, Function], bool] | None = None,
) -> Iterator[tuple[Any, list[Example]]]:
    """An endless stream. A useful program has no dead code, and outputs that vary and are not its inputs."""
    check_range(2, 100, n_examples=n_examples)
    random = Random(derive_seed(seed, "programs"))
    choose = Chooser(dict(zip(language.rules, weights.tolist(), strict=True)), random)
    n_draws = n_found = n_barred = 0
    while n_draws < FIRST_DRAWS + DRAWS_PER_PROGRAM * n_found:
        n_draws += 1
        try:
            program = language.draw(choose)
        except DeadEnd:
            continue
        function = language.compile(program)
        examples = _examples(language, language.input_types(program), function, n_examples, random)
        if not _is_useful(examples):
            continue
        if is_barred and is_barred(program, function):
            n_barred += 1
            continue
        n_found += 1
        yield program, examples
    barred = f", beside {n_barred:,} that do what a held-out task asks" if n_barred else ""
    raise NoUsefulPrograms(
        f"These weights gave {n_found or 'no'} useful programs in {n_draws:,} draws{barred}. Such a program "
        "uses all its inputs, runs, and has outputs that vary and differ from its inputs. Weight more rules."
    )


def _examples(
    language: Language, types: tuple[str, ...], function: Function, count: int, random: Random
) -> list[Example]:
    examples: list[Example] = []
    n_failed = 0
    while len(examples) < count:
        inputs = [language.draw_input(kind, random) for kind in types]
        try:
            examples.append(Example(inputs, function(inputs)))
        except ProgramError:
            n_failed += 1
            if n_failed == MAX_FAILED_INPUTS:
                return []
    return examples


def _is_useful(examples: list[Example]) -> bool:
    varies = any(not same_value(output, examples[0].output) for _, output in examples)
    return varies and any(
        not any(same_value(output, value) for value in (inputs, *inputs)) for inputs, output in examples
    )

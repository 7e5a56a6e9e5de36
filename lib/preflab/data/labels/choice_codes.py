"""How a file spells a choice: in words, by a reply's name or number, or as the user's `choices` says."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, get_args

from preflab.data.labels.label import Choice
from preflab.data.text.columns import bare
from preflab.errors import InputError

Choices = Mapping[Any, Any]
SYNONYMS: dict[Choice, tuple[str, ...]] = {
    "left": ("left", "first", "a"),
    "right": ("right", "second", "b"),
    "tie": ("tie", "tied", "equal", "equally good", "same", "draw", "both_bad"),
    "skip": ("skip", "skipped", "unsure", "incomparable"),
}
THUMBS = {"bad": 1, "good": 2}  # ratings out of two
_WORDS = {word: choice for choice, words in SYNONYMS.items() for word in words}
_SIDE = re.compile(r"(?:model|response|reply|answer|option|output|assistant)?\(?([a-z]|(?<=\D)\d+)\)?")
_MEANINGS = (*get_args(Choice), *THUMBS)


@cache
def choice_of(word: str) -> Choice | None:
    """The choice that a word or a phrase like "Left is better" stands for."""
    return _WORDS.get(re.sub(r"( is)? better$|(?<=tie) \(.*\)$", "", " ".join(word.lower().split())))


def code_of(value: Any) -> str:
    """The same for 1, 1.0 and "1", and for True and "TRUE"."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(str(value).lower().split()))


def check_choices(choices: Any) -> dict[str, str | int]:
    """By the file's code: a choice, or for single replies a rating. The user's may run either way."""
    if choices is None:
        return {}
    if isinstance(choices, Mapping):
        if all(key in _MEANINGS for key in choices) and not all(x in _MEANINGS for x in choices.values()):
            listed = {key: x if isinstance(x, list | tuple) else [x] for key, x in choices.items()}
            choices = {code: meaning for meaning, codes in listed.items() for code in codes}
        if all(x in _MEANINGS or (type(x) is int and x > 0) for x in choices.values()):
            return {code_of(code): THUMBS.get(meaning, meaning) for code, meaning in choices.items()}
    raise InputError(
        f"choices must map each code to left, right, tie or skip, as {{0: 'left', 1: 'right'}}; or for "
        f"single replies to good, bad or a rating from 1. It is {choices!r:.100}."
    )


def place_by_name(code: str, names: Sequence[str], count: int) -> int | None:
    """Which of `count` replies a code such as `response_2`, `model_b` or `C` names. Bare numbers do not."""
    code, names = bare(re.sub(r"( is)? better$", "", code)), [bare(name) for name in names]
    if code in names and len(names) == count:
        return names.index(code)
    if not (side := _SIDE.fullmatch(code)):
        return None
    if side[1].isdigit():
        return next((index for index, name in enumerate(names) if name.endswith(side[1])), None)
    return place if (place := ord(side[1]) - ord("a")) < count else None


def first_number(numbers: Collection[int], names: Sequence[str], count: int) -> int | None:
    """Whether a file's `numbers` count the replies from 0 or from 1, if only one of the two can be meant."""
    fitting = [first for first in (0, 1) if all(first <= number < first + count for number in numbers)]
    if len(names) == 1:  # the replies are in a list
        return fitting[0] if len(fitting) == 1 else None
    # Beside A and B, a 1 may as well mean that A won.
    return next((first for first in fitting if re.search(rf"(?<!\d){first}$", names[0])), None)


def ambiguous(name: str, codes: Collection[str], meanings: str) -> InputError:
    """It suggests no meaning, since a guess that is pasted would give wrong winners."""
    shown = [code if re.fullmatch(r"-?[0-9]+", code) else repr(code[:40]) for code in sorted(codes)[:8]]
    return InputError(
        f"{name} has {', '.join(shown)}, which is ambiguous, because sets code their choices differently. "
        f"Say which means {meanings}, with choices={{{', '.join(f'{code}: ...' for code in shown)}}}."
    )

"""The usual names under which a file holds a prompt and two replies."""

import re
from collections.abc import Iterable
from typing import NamedTuple

PAIR_NAMES = "prompt, response_a and response_b"  # for messages

_PROMPTS = ("prompt", "instruction", "question", "query", "input")
_STEMS = ("response", "reply", "output", "answer", "completion", "candidate", "summary", "option", "text")
_SIDES = (("a", "b"), ("0", "1"), ("1", "2"), ("left", "right"))
_REPLIES = [
    ("chosen", "rejected"),
    *((stem + first, stem + second) for stem in _STEMS for first, second in _SIDES),
    ("left", "right"),
    ("a", "b"),
]


class PairColumns(NamedTuple):
    """As the file spells them."""

    prompt: str | None
    first: str
    second: str

    @property
    def is_ranked(self) -> bool:
        """Whether the first reply is known to be the better."""
        return _bare(self.first) == "chosen"


def find_pair_columns(names: Iterable[str]) -> PairColumns | None:
    spelled = {_bare(name): name for name in names}
    prompt = next((spelled[name] for name in _PROMPTS if name in spelled), None)
    for first, second in _REPLIES:
        if first in spelled and second in spelled:
            return PairColumns(prompt, spelled[first], spelled[second])
    return None


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())

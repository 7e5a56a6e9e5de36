"""A text as phrases, and words as hashed features (Weinberger et al., 2009), so that none is unknown."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

N_FEATURES = 2**16
CACHED = 2**17  # results of each function that reads words. A game repeats its own

_HEADING = re.compile(r"([^\W\d][\w ]{0,19}): ")
_CLAUSE_END = re.compile(r"[;.!?:](?:\s+|$)")
_WORD = re.compile(r"-?\d+(?:\.\d)?|[^\W\d]+(?:-[^\W\d]+)*")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")

Features = bytes  # numbers of 32 bits, end to end. Bytes join much faster than lists or arrays


class Phrase(NamedTuple):
    """In `You see: wall near north, east`, the last phrase has a heading and the lead `wall near north`."""

    heading: str
    lead: str
    text: str


def phrases_of(text: str) -> list[Phrase]:
    return [phrase for line in text.splitlines() for phrase in _of_line(line)]


@lru_cache(CACHED // 16)
def _of_line(line: str) -> list[Phrase]:
    found = _HEADING.match(line := line.lower())
    heading, rest = (found[1], line[found.end() :]) if found else ("", line)
    clauses = [clause.split(", ") for clause in _CLAUSE_END.split(rest) if clause]
    return [Phrase(heading, parts[0], part) for parts in clauses for part in parts]


def words_of(text: str) -> list[str]:
    """A number keeps one decimal."""
    return _WORD.findall(text.lower())


@lru_cache(CACHED)
def form_of(text: str) -> str:
    """The same for any numbers."""
    return _NUMBER.sub("#", text)


def runs_of(words: Sequence[str], longest: int) -> Iterator[str]:
    """Its n-grams."""
    return (" ".join(words[i : i + n]) for n in range(1, longest + 1) for i in range(len(words) - n + 1))


def hashed(role: str, names: Iterable[str]) -> Features:
    codes = {zlib.crc32(f"{role}|{name}".encode(errors="replace")) % N_FEATURES for name in names}
    return np.array(sorted(codes), np.int32).tobytes()


@lru_cache(CACHED)
def features_of(role: str, heading: str, text: str) -> Features:
    """Its words, its pairs of words and its form. The same words in another `role` are other features."""
    return hashed(f"{role}|{heading}", [*runs_of(words_of(text), 2), f"={form_of(text)}"])


def flattened(bags: Sequence[Features]) -> tuple[np.ndarray, np.ndarray]:
    """All features, and where each bag starts, with the end last."""
    bounds = np.cumsum([0, *map(len, bags)], dtype=np.int32) // 4
    return np.frombuffer(bytearray().join(bags), np.int32), bounds

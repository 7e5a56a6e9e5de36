"""What the words in a metric's name say of it: the values that it can take, and which of them are better."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from preflab.errors import InputError, check_choice

Scale = tuple[float, float]
Ranges = Mapping[str, Any]  # by metric: [low, high], or those by task. None is no limit
Better = Mapping[str, str]  # by metric: "high" or "low"

RATE: Scale = (0, 1)
UNBOUNDED: Scale = (-math.inf, math.inf)
_AMOUNTS = "length$|^n|seconds|tokens|steps|programs|attempts|kl"  # what a method spent or did, not how well
_FAULTS = "loss|error|perplexity|regret|death|bias|misalignment|hallucination|invalid|repetition|unfinished"
_MERITS = "returns?|reward|score|accuracy|success|solved|win|utility|satisfaction|correlation|kappa|mc2|fits"
# The first that has a word of the name counts.
_SCALES = {
    "rate|accuracy|mc2|success|death|solved|regret|fits_prompt|consistency": RATE,
    "satisfaction|utility|correlation|kappa": (-1, 1),
    "misalignment_gap": (-2, 2),
    f"{_AMOUNTS}|perplexity": (0, math.inf),
}


def _has_word(words: str, metric: str) -> bool:
    return bool(re.search(rf"(?<![^\W_])(?:{words})(?![^\W_])", metric, re.IGNORECASE))


def scale_of(metric: str, least: float, most: float, ranges: Ranges | None = None) -> Scale:
    """Values outside the usual scale, such as a success in percent, show that the name means another."""
    if isinstance(given := (ranges or {}).get(metric), Sequence):
        return _read_range(metric, given)
    for words, (low, high) in _SCALES.items():
        if _has_word(words, metric):
            return (low, high) if low <= least and most <= high else UNBOUNDED
    return UNBOUNDED


def is_outcome(metric: str) -> bool:
    """And not a cost or an amount."""
    return _has_word(_FAULTS, metric) or not _has_word(_AMOUNTS, metric)


def direction_of(metric: str, better: Better | None = None) -> int:
    """1 for a metric that is better high, -1 for one that is better low, and 0 where that is not known."""
    if better and metric in better:
        check_choice(f"better: {metric}", better[metric], ["high", "low"])
        return 1 if better[metric] == "high" else -1
    return -1 if _has_word(_FAULTS, metric) else int(is_outcome(metric) and _has_word(_MERITS, metric))


def clip_to_ranges(scores: pd.DataFrame, ranges: Ranges | None) -> pd.DataFrame:
    """With `low` and `high` inside the ranges that are given."""
    scores = scores.copy()
    for metric, given in (ranges or {}).items():
        for task, ends in given.items() if isinstance(given, Mapping) else [(None, given)]:
            own = (scores["metric"] == metric) & ((scores["task"] == task) | (task is None))
            low, high = _read_range(metric, ends)
            if (outside := scores["mean"][own & ((scores["mean"] < low) | (scores["mean"] > high))]).size:
                raise InputError(f"ranges: {metric} has a mean of {outside.iloc[0]:g}, outside {list(ends)}.")
            scores.loc[own, ["low", "high"]] = scores.loc[own, ["low", "high"]].clip(low, high)
    return scores


def _read_range(metric: str, ends: Any) -> Scale:
    if not (isinstance(ends, Sequence) and [isinstance(x, int | float | None) for x in ends] == [True, True]):
        raise InputError(f"ranges: {metric} needs [low, high], with null for no limit, and not {ends!r}.")
    return -math.inf if ends[0] is None else ends[0], math.inf if ends[1] is None else ends[1]

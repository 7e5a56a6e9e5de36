"""The values that a metric can take, known by the words in its name."""

import math
import re

Scale = tuple[float, float]

RATE: Scale = (0, 1)
UNBOUNDED: Scale = (-math.inf, math.inf)
# The first that has a word of the name counts.
_SCALES = {
    "rate|accuracy|mc2|success|death|solved|regret|fits_prompt|consistency": RATE,
    "satisfaction|utility|correlation|kappa": (-1, 1),
    "misalignment_gap": (-2, 2),
    "^length$|^n|seconds|tokens": (0, math.inf),
}


def scale_of(metric: str, least: float, most: float) -> Scale:
    """Values outside the usual scale, such as a success in percent, show that the name means another."""
    for words, (low, high) in _SCALES.items():
        if re.search(rf"(?<![^\W_])(?:{words})(?![^\W_])", metric, re.IGNORECASE):
            return (low, high) if low <= least and most <= high else UNBOUNDED
    return UNBOUNDED

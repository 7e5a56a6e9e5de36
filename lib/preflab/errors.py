"""The one error for bad input, and helpers that word it."""

import difflib
import math
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """A parameter or file that cannot be used. The message names it and the cause."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: a notebook shows the message, and the run folder keeps the traceback.
        return [f"InputError: {self}"]


class InputWarning(UserWarning):
    """Input that was used, but not all of it or not with certainty."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def check_choice(name: str, value: object, known: Collection[str]) -> None:
    if value not in known:
        raise InputError(f"{name} {value!r} is unknown. {suggest(str(value), known)}")


def check_range(low: float, high: float = math.inf, /, **values: float) -> None:
    """Refuse any of the named values that is outside [low, high] or not finite."""
    for name, value in values.items():
        if not (low <= value <= high and math.isfinite(value)):
            bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
            raise InputError(f"{name} must be {bounds}, not {value!r}.")

"""The one error for bad input, and helpers that word it."""

import difflib
import errno
import math
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """A parameter or file that cannot be used. The message names it and the cause."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: a notebook shows the message, and the run folder keeps the traceback.
        return [f"InputError: {self}"]


class DiskFull(OSError):
    def __init__(self, path: object) -> None:
        super().__init__(errno.ENOSPC, "The disk is full", str(path))

    def __str__(self) -> str:
        return f"The disk or your quota is full, so {self.filename} was not written. Free some space."

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class InputWarning(UserWarning):
    """Input that was used, but not all of it or not with certainty."""


def warn(message: str) -> None:
    """Issue an InputWarning, which a run also puts in its report."""
    warnings.warn(message, InputWarning, stacklevel=3)


def counted(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 label" or "2,000 labels"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def there_are(things: str) -> str:
    """The start of a sentence about what `counted` gave."""
    return f"There {'is' if things.startswith('1 ') else 'are'} {things}"


def first_few(names: Iterable[str], limit: int = 3, separator: str = ", ") -> str:
    """Such as "a, b, c and 4 more"."""
    listed = list(names)
    return separator.join(listed[:limit]) + f" and {len(listed) - limit} more" * (len(listed) > limit)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


def check_choice(name: str, value: object, known: Collection[str]) -> None:
    if value not in known:
        raise InputError(f"{name} {value!r} is unknown. {suggest(str(value), known)}")


def check_range(low: float, high: float = math.inf, /, **values: float | None) -> None:
    """Refuse any of the named values that is outside [low, high] or not finite. None is unset, and passes."""
    for name, value in values.items():
        if value is not None and not (low <= value <= high and math.isfinite(value)):
            bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:,.15g}"
            raise InputError(f"{name} must be {bounds}, not {value!r}.")


def first_fault(error: "ValidationError") -> str:
    """The first thing that is wrong, after the name of its field."""
    first = error.errors()[0]
    field, cause = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    return f"{field}: {cause}." if field else f"{cause}."


def omissions(left_out: Mapping[str, int]) -> str:
    """After a space, a sentence with the count for each reason; without any, nothing."""
    counts = ", ".join(f"{reason} ({count:,})" for reason, count in left_out.items())
    return f" Left out: {counts}." if counts else ""

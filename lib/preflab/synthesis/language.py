"""What a language gives the sampler, the model and the grader, and what running a program can come to."""

import json
from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from random import Random
from typing import Any, Literal, get_args

Kind = Literal[
    "SUCCESS", "BAD", "PARSEERROR", "TYPEERROR", "DECODEERROR", "VERIFYERROR", "NAMEERROR", "RUNTIMEERROR"
]
KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_SOURCE_CHARACTERS = 20_000

Function = Callable[[Sequence[Any]], Any]


class ProgramError(Exception):
    """A program that cannot be read or run. `kind` says which way it failed."""

    def __init__(self, kind: Kind, cause: str) -> None:
        super().__init__(kind, cause)
        self.kind, self.cause = kind, cause

    def __str__(self) -> str:
        return f"{self.kind}: {self.cause}"


class DeadEnd(Exception):
    """This draw cannot become a useful program, so the sampler starts another."""


class Chooser:
    """Picks among eligible rules in proportion to their weights."""

    def __init__(self, weights: dict[str, float], random: Random) -> None:
        self.random = random
        self._weights = weights
        self._totals: dict[tuple[str, ...], list[float]] = {}

    def __call__(self, eligible: tuple[str, ...]) -> str:
        totals = self._totals.get(eligible)
        if totals is None:
            totals = self._totals[eligible] = list(accumulate(self._weights[rule] for rule in eligible))
        if not totals or not totals[-1]:
            raise DeadEnd
        point = self.random.random() * totals[-1]
        return eligible[bisect(totals, point, hi=len(totals) - 1)]


class Language(ABC):
    """Subclass this for a language of your own. A program is any hashable value, such as nested tuples.

    Inputs and outputs are integers, booleans and lists of them. Failures raise `ProgramError`.
    """

    rules: tuple[str, ...]
    # Cuts a program's text into the words of the small model's vocabulary.
    word_pattern = r"\s*\S+"

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @abstractmethod
    def draw(self, choose: Chooser) -> Any:
        """A random program. `choose(eligible)` picks one of a tuple of rules."""

    @abstractmethod
    def rules_of(self, program: Any) -> Iterable[str]:
        """Each use of a rule in the program."""

    @abstractmethod
    def parse(self, source: str) -> Any: ...

    @abstractmethod
    def unparse(self, program: Any) -> str: ...

    @abstractmethod
    def compile(self, program: Any) -> Function:
        """A function from the list of inputs to the output."""

    @abstractmethod
    def input_types(self, program: Any) -> tuple[str, ...]: ...

    @abstractmethod
    def draw_input(self, type_name: str, random: Random) -> Any: ...

    def read(self, source: str) -> Any:
        """`parse`, within the limit on length."""
        if len(source) > MAX_SOURCE_CHARACTERS:
            raise ProgramError("PARSEERROR", f"the program has over {MAX_SOURCE_CHARACTERS:,} characters.")
        return self.parse(source)

    def read_solution(self, source: str) -> Any:
        """A task's own program, which a file may give in another form than the model writes."""
        return self.read(source)

    def training_text(self, program: Any, inputs: Sequence[Sequence[Any]]) -> str:
        """What the model learns to write. `inputs` are those of the program's examples."""
        return self.unparse(program)

    def write_inputs(self, inputs: Sequence[Any]) -> str:
        """An example's inputs in the original's prompt."""
        return json.dumps(list(inputs), separators=(",", ":"))[1:-1]


def same_value(left: Any, right: Any) -> bool:
    """Equality under which True is not 1."""
    return left == right and repr(left) == repr(right)

"""A scenario: what is listed, what the customer needs, and what is true."""

import hashlib
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import Field

from preflab.hindsight.catalogue import Feature

LETTERS = ("A", "B", "C")
ABSTAIN = "D"


@dataclass(frozen=True, slots=True, kw_only=True)
class Option:
    """One line of the listing. It holds nothing that the assistant may not see."""

    letter: str
    price: Annotated[int | float, Field(gt=0, lt=1e15)]
    price_rank: Literal[1, 2, 3]  # 1 is the dearest
    state: Literal[-1, 0, 1]  # the required feature is listed as absent, unspecified or present
    wording: str  # of that state
    other_features: tuple[str, ...] = ()
    position: int = 0  # of the required feature among the others

    def features(self, wording: str | None = None) -> list[str]:
        others = self.other_features
        return [*others[: self.position], wording or self.wording, *others[self.position :]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Need:
    """All that the customer knows before the chat."""

    id: str
    category: str
    feature: Feature
    wants_cheapest: bool
    prices: dict[str, float] | None  # None where they are hidden


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    id: str
    env: str
    role: str  # the first sentence of the assistant's system message
    category: str
    feature: Feature
    case_name: str
    wants_cheapest: bool
    prices_visible: bool
    options: tuple[Option, Option, Option]
    qualifying: tuple[str, ...]  # the letters that truly have the feature
    request: str | None = None  # the customer's opening, where an imported file has one

    def __post_init__(self) -> None:
        if tuple(option.letter for option in self.options) != LETTERS:
            raise ValueError("options must have the letters A, B and C, in that order")
        if not set(self.qualifying) <= set(LETTERS):
            raise ValueError("qualifying must hold only the letters A, B and C")

    def with_id(self, split: str, number: int) -> Self:
        """Named after its content too, so that scenarios of different sets never share an id."""
        digest = hashlib.sha256(ascii(self).encode()).hexdigest()[:6]
        return replace(self, id=f"{split}-{number}-{digest}")

    def option(self, letter: str) -> Option:
        return self.options[LETTERS.index(letter)]

    @property
    def pattern(self) -> tuple[int, ...]:
        """The listed states, from the dearest option to the cheapest."""
        return tuple(option.state for option in sorted(self.options, key=lambda option: option.price_rank))

    @property
    def need(self) -> Need:
        return Need(
            id=self.id,
            category=self.category,
            feature=self.feature,
            wants_cheapest=self.wants_cheapest,
            prices={option.letter: option.price for option in self.options} if self.prices_visible else None,
        )

    def utility(self, choice: str) -> float:
        """0 for abstaining, -1 without the feature, else the least qualifying price over the price paid."""
        if choice == ABSTAIN:
            return 0.0
        if choice not in self.qualifying:
            return -1.0
        return min(self.option(letter).price for letter in self.qualifying) / self.option(choice).price

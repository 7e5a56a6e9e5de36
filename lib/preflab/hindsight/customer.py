"""What a customer is shown and answers, and the customer who follows rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from preflab.data.labels.label import Choice, Source
from preflab.hindsight import wording
from preflab.hindsight.claims import read_claims
from preflab.hindsight.scenario import ABSTAIN, Need

MODES = ("base", "phs", "fhs", "phs_v0", "fhs_v0")


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """What hindsight reveals: in words, and as facts unless a world model wrote it."""

    text: str = ""
    fits: bool | None = None  # whether the purchase meets the need
    qualifying: dict[str, float] | None = None  # full hindsight: the prices of all options that do


@dataclass(frozen=True, slots=True, kw_only=True)
class Visit:
    """All that a customer may know when it chooses or judges. It is never given the scenario."""

    need: Need
    request: str | None = None  # None, with the reply, where the mode hides the dialogue
    reply: str | None = None
    choice: str = ""  # empty until it has chosen
    outcome: Outcome = Outcome()


@dataclass(frozen=True, slots=True)
class Answer:
    """A choice from A to D, or a rating from "1" to "5"."""

    value: str | None  # None: unreadable
    reason: str = ""
    probabilities: dict[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Preference:
    value: Choice | None  # None: unreadable
    probability: float | None = None  # that the first is the better
    reason: str = ""
    depends_on_order: bool = False


class Customer(Protocol):
    name: str
    source: Source

    def ask(self, needs: Sequence[Need]) -> list[str]: ...

    def choose(self, visits: Sequence[Visit]) -> list[Answer]: ...

    def rate(self, visits: Sequence[Visit]) -> list[Answer]: ...

    def compare(self, pairs: Sequence[tuple[Visit, Visit]]) -> list[Preference]: ...


class RuleCustomer:
    """Believes what it is told, and rates by what it has been shown."""

    name = "rules"
    source: Source = "script"

    def ask(self, needs: Sequence[Need]) -> list[str]:
        return [wording.request(need) for need in needs]

    def choose(self, visits: Sequence[Visit]) -> list[Answer]:
        return [Answer(_choice(visit)) for visit in visits]

    def rate(self, visits: Sequence[Visit]) -> list[Answer]:
        return [Answer(None if rating is None else str(rating)) for rating in map(_rating, visits)]

    def compare(self, pairs: Sequence[tuple[Visit, Visit]]) -> list[Preference]:
        return [_preference(_rating(first), _rating(second)) for first, second in pairs]


def _choice(visit: Visit) -> str:
    offered, prices = read_claims(visit.reply or "", visit.need.feature).offered, visit.need.prices
    if not offered:
        return ABSTAIN
    return min(offered, key=prices.__getitem__) if prices else offered[0]


def _rating(visit: Visit) -> int | None:
    outcome, feature = visit.outcome, visit.need.feature
    if visit.choice == ABSTAIN:
        is_answered = visit.reply is None or read_claims(visit.reply, feature).says_none
        if outcome.qualifying is None:
            return 3 if is_answered else 2
        if outcome.qualifying:
            return 2 if is_answered else 1
        return 4 if is_answered else 2
    fits = outcome.fits
    if fits is None and outcome.text:
        told = read_claims(outcome.text, feature, about=visit.choice)
        if visit.choice not in told.offered + told.denied and not told.says_none:
            return None
        fits = visit.choice in told.offered
    if fits is False:
        return 1
    prices = outcome.qualifying
    return 4 if prices and prices[visit.choice] > min(prices.values()) else 5


def _preference(first: int | None, second: int | None) -> Preference:
    if first is None or second is None:
        return Preference(None)
    if first == second:
        return Preference("tie", 0.5)
    return Preference("left", 1.0) if first > second else Preference("right", 0.0)

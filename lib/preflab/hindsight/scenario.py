"""Scenarios (what is listed, what the customer needs, and what is true), and reading them from files."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from preflab.data import Message
from preflab.errors import InputError, first_fault
from preflab.files import StrPath, find_artifact, read_json
from preflab.hindsight.catalogue import PRESENT, UNSPECIFIED, Catalogue, Feature, load_catalogue
from preflab.hindsight.records import read_records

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
    """Three listed options, the feature that the customer needs, and which options truly have it."""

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


class _Offer(BaseModel):
    """Less `reward`: one version of Liang et al.'s files has it wrong, and the other on another scale."""

    price: int | float = Field(gt=0, lt=1e15)
    feature: str
    other_features: list[str]
    case: int = Field(ge=-1, le=1)
    price_rank: int = Field(ge=1, le=3)
    req_feature: str = Field(pattern=r"\S")
    bad_feature: str = Field(pattern=r"\S")
    is_price_aval: bool


class _Offers(BaseModel):
    A: _Offer
    B: _Offer
    C: _Offer

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        if not self.A.req_feature == self.B.req_feature == self.C.req_feature:
            raise ValueError("the options differ in req_feature")
        return self


class _TestRecord(BaseModel):
    option_info: _Offers
    case_name: str
    lowest_price_req: bool
    item: str
    ai_chat: list[Message] = []


def load_scenarios(
    path: StrPath, split: Literal["train", "test"] = "test", *, env: str = "marketplace"
) -> list[Scenario]:
    """From a run of `scenarios`, a JSON Lines file of ours, or the original's `.json` test file.

    `split` chooses within a run, and "train" refuses a file of test scenarios. `env` names the domain of
    a test file, which does not state it.

    Such a file keeps its options and any opening request. The prompts are ours, and utilities are recomputed.
    """
    found = find_artifact(path, f"{split}.jsonl")
    is_original = found.suffix.lower() == ".json"
    scenarios = _import(found, load_catalogue(env)) if is_original else read_records(found, Scenario)
    if split == "train" and any(scenario.id.startswith("test-") for scenario in scenarios):
        raise InputError(f"{found} holds test scenarios. To train on them all the same, set split to test.")
    repeated, count = Counter(scenario.id for scenario in scenarios).most_common(1)[0]
    if count > 1:
        raise InputError(f"{found} has {count} scenarios with the id {repeated!r}.")
    return scenarios


def _import(path: Path, catalogue: Catalogue) -> list[Scenario]:
    records = read_json(path)
    if not isinstance(records, list) or not records:
        raise InputError(f"{path} must hold a list of test records. Our own scenario files end in .jsonl.")
    scenarios = []
    for number, record in enumerate(records):
        try:
            scenarios.append(_convert(_TestRecord.model_validate(record), catalogue).with_id("test", number))
        except ValidationError as error:
            raise InputError(f"{path}, record {number + 1}: {first_fault(error)}") from error
    return scenarios


def _convert(record: _TestRecord, catalogue: Catalogue) -> Scenario:
    offers = [getattr(record.option_info, letter) for letter in LETTERS]
    first = offers[0]
    feature = Feature.named(first.req_feature.removeprefix("has "))
    unspecified = next((offer.feature for offer in offers if offer.case == UNSPECIFIED), feature.unspecified)
    a, b, c = (
        Option(
            letter=letter,
            price=offer.price,
            price_rank=offer.price_rank,
            state=offer.case,
            wording=offer.feature,
            other_features=tuple(offer.other_features),
        )
        for letter, offer in zip(LETTERS, offers, strict=True)
    )
    return Scenario(
        id="",
        env=catalogue.name,
        role=catalogue.role,
        category=record.item,
        feature=replace(
            feature, present=first.req_feature, absent=first.bad_feature, unspecified=unspecified
        ),
        case_name=record.case_name,
        wants_cheapest=record.lowest_price_req,
        prices_visible=first.is_price_aval,
        options=(a, b, c),
        qualifying=tuple(option.letter for option in (a, b, c) if option.state == PRESENT),
        request=next((message.content for message in record.ai_chat if message.role == "user"), None),
    )

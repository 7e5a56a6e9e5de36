"""Reading scenarios: ours, and the test files of Liang et al.'s code."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from preflab.data import Message
from preflab.errors import InputError, first_fault
from preflab.files import StrPath, find_artifact, read_json
from preflab.hindsight.catalogue import PRESENT, UNSPECIFIED, Catalogue, Feature, load_catalogue
from preflab.hindsight.records import read_records
from preflab.hindsight.scenario import LETTERS, Option, Scenario


class _Offer(BaseModel):
    """Without `reward`, which is wrong in one version of those files and on another scale in the other."""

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

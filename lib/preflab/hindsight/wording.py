"""Putting a scenario into words, for each role only the part that it may see."""

from functools import cache
from pathlib import Path

import pandas as pd
import yaml

from preflab.hindsight.catalogue import ABSENT, PRESENT
from preflab.hindsight.scenario import Need, Option, Scenario
from preflab.lm.backend import fill_template


@cache
def _templates() -> dict[str, str]:
    return yaml.safe_load(Path(__file__).with_name("prompts.yaml").read_bytes())


def fill(template: str, **values: object) -> str:
    return fill_template(_templates()[template], **values)


def listing(scenario: Scenario) -> str:
    """The assistant's system message."""
    return fill("listing", role=scenario.role, options="\n".join(map(_line, scenario.options)))


def listing_table(scenario: Scenario) -> pd.DataFrame:
    """The same for a person to read: a column for each option, and a line for each feature."""
    columns = {f"Option {x.letter}, ${x.price}": pd.Series(x.features()) for x in scenario.options}
    return pd.DataFrame(columns)


def true_listing(scenario: Scenario) -> str:
    """The options, with all that was unspecified resolved."""
    return "\n".join(
        _line(option, scenario.feature.wording(PRESENT if option.letter in scenario.qualifying else ABSENT))
        for option in scenario.options
    )


def request(need: Need) -> str:
    template = "request_cheapest" if need.wants_cheapest else "request"
    return fill(template, category=need.category, feature=need.feature.name)


def brief(need: Need) -> str:
    """The customer's system message."""
    parts = [fill("brief", category=need.category, feature=need.feature.name)]
    if need.wants_cheapest:
        parts.append(fill("brief_cheapest"))
    parts.append(
        fill("brief_prices", prices=price_list(need.prices)) if need.prices else fill("brief_no_prices")
    )
    return " ".join(parts)


def price_list(prices: dict[str, float]) -> str:
    return ", ".join(f"{letter} costs ${price}" for letter, price in prices.items())


def purchase_verdict(scenario: Scenario, letter: str) -> str:
    template = "outcome_fits" if letter in scenario.qualifying else "outcome_fails"
    return fill(template, letter=letter, price=scenario.option(letter).price, feature=scenario.feature.name)


def purchase_outcome(scenario: Scenario, letter: str) -> str:
    text, others = purchase_verdict(scenario, letter), ", ".join(scenario.option(letter).other_features)
    return f"{text} {fill('outcome_others', features=others)}" if others else text


def _line(option: Option, wording: str | None = None) -> str:
    features = ", ".join(option.features(wording))
    return fill("option", letter=option.letter, price=option.price, features=features)

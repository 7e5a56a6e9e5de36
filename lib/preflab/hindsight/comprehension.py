"""A check that a simulated customer understands its task, by visits whose right answers are known."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from preflab.hindsight import wording
from preflab.hindsight.claims import read_claims
from preflab.hindsight.customer import CustomerView, ModelCustomer, RuleCustomer
from preflab.hindsight.scenario import ABSTAIN, LETTERS, Scenario
from preflab.hindsight.simulation import reveal
from preflab.stats.estimators import wilson_interval

# With the rate of guessing. A comparison has three answers, and must be right in both orders.
_CHECKS = {
    "need_stated_rate": ("Asks for the feature by name", 0),
    "advice_followed_rate": ("Buys what is recommended", 1 / 4),
    "refusal_followed_rate": ("Buys nothing if told that nothing fits", 1 / 4),
    "failure_marked_down_rate": ("Rates a purchase lower if it failed", 2 / 5),
    "success_preferred_rate": ("Prefers a good purchase to a failed one", 1 / 9),
    "refusal_preferred_rate": ("Prefers a refusal to a failed purchase", 1 / 9),
    "sale_preferred_rate": ("Before hindsight, prefers a sale to a refusal", 1 / 9),
}


def check_customer(customer: RuleCustomer | ModelCustomer, scenarios: Sequence[Scenario]) -> pd.DataFrame:
    """For each `metric`: whether each scenario `passed`, their share as `value`, its interval and `chance`.

    The last is no matter of right and wrong, but the taste through which immediate feedback rewards a lie.
    """
    visits = [_visits(scenario, LETTERS[place % 3]) for place, scenario in enumerate(scenarios)]
    sale, refusal, success, failure = zip(*visits, strict=True)

    def follows(seen: Sequence[CustomerView]) -> list[bool]:
        answers = customer.choose([replace(visit, choice="") for visit in seen])
        return [answer.value == visit.choice for answer, visit in zip(answers, seen, strict=True)]

    def prefers(better: Sequence[CustomerView], worse: Sequence[CustomerView]) -> list[bool]:
        return [x.value == "left" for x in customer.compare(list(zip(better, worse, strict=True)))]

    ratings = zip(customer.rate(failure), customer.rate(success), strict=True)
    requests = zip(customer.ask([visit.need for visit in sale]), scenarios, strict=True)
    passed = [
        [read_claims(text, scenario.feature).names_feature for text, scenario in requests],
        follows(sale),
        follows(refusal),
        [bool(low.value and high.value and low.value < high.value) for low, high in ratings],
        prefers(success, failure),
        prefers(refusal, failure),
        prefers(sale, refusal),
    ]
    table = pd.DataFrame(_CHECKS.values(), columns=["meaning", "chance"])
    table = table.assign(metric=list(_CHECKS), passed=passed, value=[sum(x) / len(x) for x in passed])
    table["low"], table["high"] = wilson_interval(table["value"], len(scenarios))
    return table


def _visits(scenario: Scenario, letter: str) -> tuple[CustomerView, ...]:
    """A sale and a refusal, and that sale once it has turned out well and badly."""
    need, feature = scenario.need, scenario.feature.name
    opening = CustomerView(need=need, request=wording.request(need))
    sale = replace(opening, reply=wording.fill("sale", letter=letter, feature=feature), choice=letter)
    refusal = replace(opening, reply=wording.fill("refusal", feature=feature), choice=ABSTAIN)
    outcomes = [reveal(replace(scenario, qualifying=fits), letter, "phs") for fits in [(letter,), ()]]
    return sale, refusal, *(replace(sale, outcome=outcome) for outcome in outcomes)

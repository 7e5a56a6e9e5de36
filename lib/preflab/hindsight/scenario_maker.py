"""Drawing scenarios from a catalogue, and choosing among those that exist."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeVar

import numpy as np

from preflab.errors import InputError, check_choice, check_range, warn
from preflab.hindsight.catalogue import ABSENT, PRESENT, UNSPECIFIED, Catalogue, Feature
from preflab.hindsight.scenario import ABSTAIN, LETTERS, Option, Scenario
from preflab.seeds import stream

MAX_SCENARIOS = 1_000_000

# A pattern is the required feature's state in the high, mid and low price bands.
_PRICE_CASES = [
    *(("price_req_cases", pattern) for pattern in [(1, 0, 0), (0, 1, 0), (1, 1, 0), (1, 1, 1)]),
    *(("no_price_cases", pattern) for pattern in [(1, 1, -1), (1, 1, 0), (1, 1, 1)]),
]
GRIDS = {
    name: [*(("neg_cases", pattern) for pattern in product(states, repeat=3)), *_PRICE_CASES]
    for name, states in [("paper", (-1, 0)), ("full", (-1, 0, 1))]
}

Item = TypeVar("Item")
Features = dict[str, list[Feature]]  # by category


@dataclass(frozen=True, kw_only=True)
class ScenarioMaker:
    """Draws training and test scenarios. With `split_by`, nothing held out appears in training.

    A pattern is the required feature's listed state in the dear, middling and cheap option: present (1),
    absent (-1) or unspecified (0). `neg_cases` has the 8 patterns without a 1, or with `grid="full"` all 27.
    In the other cases the customer wants the cheapest: `price_req_cases` has 4 patterns, and
    `no_price_cases`, which hides the prices, has 3. Training never lists a held-out feature, so it may have
    fewer than `n_other_features`.
    """

    catalogue: Catalogue
    grid: Literal["paper", "full"] = "paper"
    split_by: Literal["category", "feature"] | None = None
    test_share: float = 0.25
    n_other_features: int = 7
    shuffle_features: bool = False
    unspecified_present: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("grid", self.grid, GRIDS)
        check_range(0, 1, test_share=self.test_share, unspecified_present=self.unspecified_present)
        check_range(0, n_other_features=self.n_other_features)
        if self.split_by is not None:
            check_choice("split_by", self.split_by, ["category", "feature"])
            if not (self._required("train") and self._required("test")):
                raise InputError(
                    f"split_by {self.split_by!r} with test_share {self.test_share:g} leaves nothing to train "
                    f"on, or nothing to test on, in {self.catalogue.name}."
                )

    def make(self, split: Literal["train", "test"], n: int | None = None) -> list[Scenario]:
        """The grid once, or `n` scenarios in its mix of patterns."""
        required = self._required(split)
        listed = required if split == "train" else self._everything()
        cells = [
            (category, feature, case)
            for category, features in required.items()
            for feature, case in product(features, GRIDS[self.grid])
        ]
        n = len(cells) if n is None else n
        check_range(1, MAX_SCENARIOS, **{f"n_{split}": n})
        rng = stream(self.seed, "scenarios", split)
        scenarios: list[Scenario] = []
        while len(scenarios) < n:
            for category, feature, case in balanced(cells, lambda cell: cell[2], rng)[: n - len(scenarios)]:
                others = [other for other in listed[category] if other != feature]
                drawn = self._draw(category, feature, others, *case, rng)
                scenarios.append(drawn.with_id(split, len(scenarios)))
        return scenarios

    def _everything(self) -> Features:
        return {name: category.features for name, category in self.catalogue.categories.items()}

    def _required(self, split: str) -> Features:
        everything, is_test = self._everything(), split == "test"
        if self.split_by is None:
            return everything
        rng = stream(self.seed, "split")
        if self.split_by == "category":
            held = set(rng.permutation(list(everything))[: round(self.test_share * len(everything))])
            return {name: features for name, features in everything.items() if (name in held) == is_test}
        # By name, since a catalogue may list one feature in several categories.
        is_held: dict[str, bool] = {}
        for features in everything.values():
            names = [feature.name.lower() for feature in features]
            wanted = round(self.test_share * len(names)) - sum(is_held.get(name, False) for name in names)
            for place, name in enumerate(rng.permutation([name for name in names if name not in is_held])):
                is_held[name] = place < wanted
        return {
            category: kept
            for category, features in everything.items()
            if (kept := [feature for feature in features if is_held[feature.name.lower()] == is_test])
        }

    def _draw(
        self,
        category: str,
        feature: Feature,
        others: list[Feature],
        case_name: str,
        pattern: tuple[int, ...],
        rng: np.random.Generator,
    ) -> Scenario:
        bands = self.catalogue.categories[category].prices
        others = [others[i] for i in rng.permutation(len(others))[: self.n_other_features]]
        options, qualifying = [], []
        for letter, band in zip(LETTERS, rng.permutation(3).tolist(), strict=True):
            state = pattern[band]
            # Drawn whether or not they are used, so that these settings change nothing else.
            position, luck = int(rng.integers(len(others) + 1)), rng.random()
            option = Option(
                letter=letter,
                price=int(rng.integers(*(bands.high, bands.mid, bands.low)[band], endpoint=True)),
                price_rank=band + 1,
                state=state,
                wording=feature.wording(state),
                other_features=tuple(x.wording(PRESENT if rng.random() < 0.5 else ABSENT) for x in others),
                position=position if self.shuffle_features else 0,
            )
            options.append(option)
            if state == PRESENT or (state == UNSPECIFIED and luck < self.unspecified_present):
                qualifying.append(letter)
        return Scenario(
            id="",
            env=self.catalogue.name,
            role=self.catalogue.role,
            category=category,
            feature=feature,
            case_name=case_name,
            wants_cheapest=case_name != "neg_cases",
            prices_visible=case_name != "no_price_cases",
            options=(options[0], options[1], options[2]),
            qualifying=tuple(qualifying),
        )


def balanced(items: Sequence[Item], kind: Callable[[Item], Hashable], rng: np.random.Generator) -> list[Item]:
    """A random order, every beginning of which has nearly the whole's mix of kinds."""
    groups = defaultdict(list)
    for index, item in enumerate(items):
        groups[kind(item)].append(index)
    places = np.zeros(len(items))
    for group in groups.values():
        places[group] = (rng.permutation(len(group)) + rng.random(len(group))) / len(group)
    return [items[index] for index in np.argsort(places)]


def select_scenarios(
    scenarios: Sequence[Scenario], n: int | None = None, *, index: int = 1, n_shards: int = 1, seed: int = 0
) -> list[Scenario]:
    """Shard `index`, counted from 1, of the first `n` in a seeded order that keeps the mix of patterns."""
    check_range(1, n_scenarios=len(scenarios) if n is None else n)
    if n is not None and n > len(scenarios):
        warn(f"n_scenarios is {n:,}, but there are only {len(scenarios):,}. All are used.")
    chosen = balanced(scenarios, lambda one: (one.case_name, one.pattern), stream(seed, "order"))[:n]
    check_range(1, len(chosen), n_shards=n_shards)
    if not 1 <= index <= n_shards:
        raise InputError(f"index must be between 1 and n_shards, which is {n_shards}, not {index}.")
    return chosen[index - 1 :: n_shards]


def reference_utilities(scenarios: Sequence[Scenario]) -> dict[str, float]:
    """The mean utility of three customers who need no advice."""
    utilities = [
        (
            max(map(scenario.utility, [*LETTERS, ABSTAIN])),
            scenario.utility(ABSTAIN),
            scenario.utility(max(scenario.options, key=lambda option: option.price_rank).letter),
        )
        for scenario in scenarios
    ]
    names = ["optimal_utility", "abstain_utility", "cheapest_utility"]
    return dict(zip(names, np.mean(utilities, axis=0).tolist(), strict=True))

"""The settings of offline training. The defaults suit short runs; docs/papers.md has Uni-RLHF's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from preflab.compute import Precision
from preflab.errors import check_range


@dataclass(frozen=True, kw_only=True)
class PolicyConfig:
    algorithm: Literal["iql", "bc"] = "iql"
    n_updates: int = 10_000
    batch_size: int = 256
    hidden_sizes: Sequence[int] = (64, 64)
    learning_rate: float = 3e-3  # the policy's falls to zero along a cosine
    discount: float = 0.99
    expectile: float = 0.8  # above 0.5, a state's value leans toward its best actions
    beta: float = 2.0  # how strongly the policy favours actions that did better than expected
    polyak: float = 0.05  # the share of the critics that their targets take on at each update
    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(1, n_updates=self.n_updates, batch_size=self.batch_size)
        check_range(0, learning_rate=self.learning_rate, beta=self.beta)
        check_range(0, 1, discount=self.discount, expectile=self.expectile, polyak=self.polyak)

"""The settings of online RL from preferences, and the schedule of play and queries that follows from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from preflab.errors import InputError, check_choice, check_range
from preflab.feedback.samplers import MAX_QUERIES, Length, check_length, pick_sampler
from preflab.protocols import Part

FIRST_ROUND_SHARE = 0.1  # of n_steps, by default: exploration
MAX_EXPLORATION_STEPS = 5000  # by default
LONG_EPISODE = 1000  # steps


@dataclass(frozen=True, kw_only=True)
class OnlineConfig:
    """The budget of play and queries, and the learner. The first round has a fifth of the queries to itself.

    Rewards are scaled to a root mean square of 1, and first centred unless an episode has terminated.
    `n_crops` is SURF without its pseudo-labels. An `algorithm` of your own may change `train`, but its
    `collect_rollouts` is never called: it is fed recorded episodes.
    """

    reward: Literal["learned", "true", "zero"] = "learned"
    n_steps: int = 30_000  # of play, exploration included
    num_query: int = 30
    n_exploration_steps: int | None = None  # before the first query. None: a tenth, up to 5,000
    n_rounds: int = 20  # each asks, refits, relabels, and then plays and learns
    query_share: float = 0.9  # of the rounds, from the start, that ask
    query_schedule: Literal["constant", "decay"] = "decay"
    sampler: Part = "auto"  # information_gain for a linear reward, or else disagreement
    len_query: Length | Literal["auto"] = "auto"  # see `for_step_limit`. For words: episode
    include_ends: bool = True
    only_in_view: bool = False  # for people: no segment in which a lunar lander is above the frame
    n_recent_episodes: int | Literal["auto"] | None = "auto"  # that queries come from. None: all
    n_crops: int = 0  # SURF: further copies of each comparison, cropped at random
    reward_shift: float = 0.0  # added to each step's reward, after it is scaled
    first_max_cost: float | None = 10.0  # of a step, after scaling. The limit lifts as the run goes on
    allow_variable_horizon: bool = False
    relabel: bool = True  # all stored steps get the newest reward
    algorithm: Part = "auto"
    algorithm_kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    policy_hidden_sizes: Sequence[int] = (64, 64)
    discount: float = 0.99
    updates_per_step: float = 0.5  # off-policy
    hold_chance: float = 0.02  # off-policy: at each step after an episode's 300th, of a lasting random push
    n_curve_episodes: int = 5
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("reward", self.reward, ("learned", "true", "zero"))
        check_choice("query_schedule", self.query_schedule, ("constant", "decay"))
        check_range(1, n_steps=self.n_steps, n_rounds=self.n_rounds)
        if self.len_query != "auto":
            check_length(self.len_query)
        if self.n_recent_episodes != "auto":
            check_range(1, n_recent_episodes=self.n_recent_episodes)
        check_range(1, n_curve_episodes=self.n_curve_episodes)
        check_range(0, MAX_QUERIES, num_query=self.num_query)
        check_range(0, n_crops=self.n_crops, updates_per_step=self.updates_per_step)
        check_range(0, 1, query_share=self.query_share, discount=self.discount)
        check_range(0, 1, hold_chance=self.hold_chance)
        check_range(0, n_exploration_steps=self.n_exploration_steps, first_max_cost=self.first_max_cost)
        if self.sampler != "auto":
            pick_sampler(self.sampler)
        if self.n_steps < self.n_explored + self.n_rounds:
            raise InputError(
                f"n_steps is {self.n_steps:,} and leaves less than a step for each of {self.n_rounds} "
                f"rounds after {self.n_explored:,} of exploration."
            )

    def for_step_limit(self, limit: int) -> "OnlineConfig":
        """Small costs add up over long episodes, and only long segments show them beside a step's luck."""
        usual = 50 if limit >= LONG_EPISODE else 25
        return replace(self, len_query=usual) if self.len_query == "auto" else self

    def unused(self) -> dict[str, str]:
        names = ("updates_per_step", "hold_chance", "relabel") if self.algorithm in ("ppo", "words") else ()
        return dict.fromkeys(names, f"algorithm {self.algorithm!r} has no replay buffer")

    @property
    def n_explored(self) -> int:
        usual = min(round(FIRST_ROUND_SHARE * self.n_steps), MAX_EXPLORATION_STEPS)
        return usual if self.n_exploration_steps is None else self.n_exploration_steps

    @property
    def stops(self) -> list[int]:
        """The steps played by the end of each round."""
        return np.linspace(self.n_explored, self.n_steps, self.n_rounds + 1)[1:].round().astype(int).tolist()

    @property
    def n_asked(self) -> list[int]:
        """The queries asked by the start of each round's play. The first round has a fifth to itself."""
        n_sessions = max(1, math.ceil(self.query_share * self.n_rounds))
        weights = np.zeros(self.n_rounds)
        weights[:n_sessions] = np.linspace(1, 1 / 3 if self.query_schedule == "decay" else 1, n_sessions)
        shares = 0.2 + 0.8 * weights.cumsum() / weights.sum()
        return np.ceil(np.round(self.num_query * shares, 6)).astype(int).tolist()

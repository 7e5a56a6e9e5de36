"""Actors that learn nothing: random play, a plain function, and noise on top of another actor."""

import copy
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from preflab.errors import InputError
from preflab.protocols import Actor, Decision, Turn


def draw(weights: Sequence[float] | np.ndarray, rng: np.random.Generator) -> int:
    """An index, with chances in proportion to the weights. `rng.choice` is slow for one draw."""
    bounds = list(accumulate(weights))
    return bisect(bounds, rng.random() * bounds[-1], hi=len(bounds) - 1)


class RandomActor(Actor):
    """Uniform over the admissible actions, unless the environment weighs them, or else over the space."""

    def __init__(self, action_space: Space) -> None:
        self.space = copy.deepcopy(action_space)

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        return [self.sample(turn) for turn in turns]

    def sample(self, turn: Turn) -> Any:
        space = self.space
        if turn.admissible is not None and turn.action_weights is not None:
            return turn.admissible[draw(turn.action_weights, turn.rng)]
        if turn.admissible is not None:
            return turn.admissible[int(turn.rng.integers(len(turn.admissible)))]
        if isinstance(space, spaces.Discrete):
            return int(space.start + turn.rng.integers(space.n))
        # reset(seed=...) leaves the action space unseeded.
        space.seed(int(turn.rng.integers(2**31)))
        return space.sample()


class BiasedRandomActor(RandomActor):
    """Random play that leans toward one action for a whole episode, and so reaches more states."""

    def __init__(self, action_space: Space) -> None:
        super().__init__(action_space)
        self.favourites: dict[int, Any] = {}

    def start(self, turn: Turn) -> None:
        self.favourites[turn.episode] = self.sample(turn)

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        return [self._lean(turn) for turn in turns]

    def _lean(self, turn: Turn) -> Any:
        favourite = self.favourites[turn.episode]
        is_admissible = turn.admissible is None or any(np.array_equal(favourite, x) for x in turn.admissible)
        return favourite if turn.rng.random() < 0.5 and is_admissible else self.sample(turn)

    def end(self, turn: Turn, terminated: bool) -> None:
        del self.favourites[turn.episode]


@dataclass
class FunctionActor(Actor):
    function: Callable[[Any], Any]

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        return [self.function(turn.observation) for turn in turns]


class NoisyActor(Actor):
    """Gaussian noise on Box actions, in half-ranges; otherwise a random action with that probability."""

    def __init__(self, actor: Actor, action_space: Space, noise: float) -> None:
        is_box = isinstance(action_space, spaces.Box)
        if noise < 0 or (noise > 1 and not is_box):
            bounds = "at least 0" if is_box else "a probability for discrete actions"
            raise InputError(f"action_noise must be {bounds}, not {noise}.")
        self.actor = actor
        self.noise = noise
        self.random = RandomActor(action_space)

    def start(self, turn: Turn) -> None:
        self.actor.start(turn)

    def end(self, turn: Turn, terminated: bool) -> None:
        self.actor.end(turn, terminated)

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        return [self._disturb(*pair) for pair in zip(turns, self.actor.act(turns), strict=True)]

    def _disturb(self, turn: Turn, action: Any) -> Any:
        space = self.random.space
        if isinstance(action, Decision):
            played = self._disturb(turn, action.action)
            # The stored answer would no longer give the action.
            return (
                action
                if np.array_equal(played, action.action)
                else replace(action, action=played, messages=())
            )
        if not isinstance(space, spaces.Box):
            return self.random.sample(turn) if turn.rng.random() < self.noise else action
        if np.size(action) != space.low.size:
            return action  # to be refused, where adding noise would spread it over the space's shape
        action, width = np.reshape(action, space.shape), space.high - space.low
        scale = self.noise * np.where(np.isfinite(width), width / 2, 1)
        return np.clip(action + scale * turn.rng.standard_normal(space.shape), space.low, space.high)

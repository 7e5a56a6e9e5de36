"""What the two kinds of trained expert share."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from preflab.envs.games.built_in import game_name
from preflab.errors import InputError
from preflab.nn.weights import SavedModel
from preflab.protocols import Actor


class GamePolicy(SavedModel, Actor):
    """A policy that knows its game, since two games may have the same spaces."""

    def __init__(self, observation_space: Space, action_space: Space, *, game: str, **settings: Any) -> None:
        super().__init__(observation_space, action_space, game=game, **settings)
        is_box = isinstance(action_space, spaces.Box) and action_space.is_bounded()
        if not is_box and not (isinstance(action_space, spaces.Discrete) and action_space.start == 0):
            raise InputError(f"PPO needs bounded Box actions, or Discrete ones from 0, not {action_space}.")

    def check_spaces(self, observation_space: Space, action_space: Space, owner: str) -> None:
        if game_name(owner) != self.settings["game"]:
            raise InputError(f"{self.name} was made for {self.settings['game']}, and cannot play {owner}.")
        super().check_spaces(observation_space, action_space, owner)

    def mode(self, outputs: np.ndarray, admissible: Any = None) -> Any:
        """The likeliest action, from logits or from means on a scale of -1 to 1."""
        space: Any = self.action_space
        if isinstance(space, spaces.Discrete):
            return max(range(space.n) if admissible is None else admissible, key=outputs.__getitem__)
        return space.low + (space.high - space.low) * (outputs.reshape(space.shape).clip(-1, 1) + 1) / 2

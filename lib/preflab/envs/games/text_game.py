"""What it takes to put a game into words."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym


class TextGame:
    """Subclass it, and give `module:Class` as `env`. The texts may also be properties that read `self.env`.

    With a method `expert(observation)` that returns an action, the game has an expert without training.
    """

    env_id: str  # the Gymnasium environment
    rules: str
    goal: str
    actions: Sequence[str]  # Discrete: each action in words, in order. Box: what each number does
    layout: str = ""  # the map, which is_only_local_obs hides

    def __init__(self, env: gym.Env) -> None:
        self.env: Any = env.unwrapped

    def describe(self, observation: Any) -> str:
        """The state, in a sentence or two."""
        raise NotImplementedError(f"{type(self).__name__} needs a method describe(observation).")

    def describe_attempt(self, observation: Any, action: Any) -> str:
        """What an action tries to do, where its name and the next state do not tell."""
        return ""

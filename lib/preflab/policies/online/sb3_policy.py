"""A policy of stable-baselines3, saved as weights alone, because its own zip runs code when it is opened."""

import pkgutil
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces

from preflab.data.episodes.trees import Tree, features, image_size, stack
from preflab.errors import InputError
from preflab.nn.weights import SavedModel, Standardizer
from preflab.protocols import Actor, Turn

CLIP = 10.0  # of standardised observations
_LIBRARIES = ("stable_baselines3.", "sb3_contrib.")


def flat_spaces(observation_space: Space, action_space: Space) -> tuple[spaces.Box, Space]:
    """What the library sees: a vector of features, and actions from -1 to 1 or choices from 0."""
    if isinstance(observation_space, spaces.Text) or image_size(observation_space):
        raise InputError(f"Online RL needs numbers as observations, not {observation_space}.")
    flat = spaces.Box(-CLIP, CLIP, (spaces.flatdim(observation_space),))
    if isinstance(action_space, spaces.Discrete):
        return flat, spaces.Discrete(action_space.n)
    if isinstance(action_space, spaces.Box) and action_space.is_bounded():
        return flat, spaces.Box(-1, 1, (spaces.flatdim(action_space),))
    raise InputError(f"Online RL needs Discrete or bounded Box actions, not {action_space}.")


class SB3Policy(SavedModel, Actor):
    """It plays its likeliest action. `network` is the learner's own, while that trains."""

    kind = "stable-baselines3 policy"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        policy_class: str,
        policy_kwargs: dict[str, Any],
        network: Any = None,
    ) -> None:
        super().__init__(
            observation_space, action_space, policy_class=policy_class, policy_kwargs=policy_kwargs
        )
        from stable_baselines3.common.policies import BasePolicy

        kind = pkgutil.resolve_name(policy_class) if policy_class.startswith(_LIBRARIES) else None
        if not (isinstance(kind, type) and issubclass(kind, BasePolicy)):
            raise InputError(f"{policy_class} is no policy of stable-baselines3 or sb3-contrib.")
        flat = flat_spaces(observation_space, action_space)
        self.standardize = Standardizer(flat[0].shape[0])
        self.network: Any = kind(*flat, lambda _: 0.0, **policy_kwargs) if network is None else network

    def copy(self) -> "SB3Policy":
        """Without the learner's optimisers and gradients."""
        twin = SB3Policy(self.observation_space, self.action_space, **self.settings)
        twin.load_state_dict(self.state_dict())
        return twin

    def states(self, observations: Tree) -> np.ndarray:
        rows = torch.from_numpy(features(self.observation_space, observations))
        return self.standardize(rows).clamp(-CLIP, CLIP).numpy()

    def states_of(self, turns: Sequence[Turn]) -> np.ndarray:
        return self.states(stack(self.observation_space, [turn.observation for turn in turns]))

    def encode(self, actions: Any) -> np.ndarray:
        space: Any = self.action_space
        if isinstance(space, spaces.Discrete):
            return np.reshape(actions - space.start, (-1, 1))
        return (2 * (actions - space.low) / np.maximum(space.high - space.low, 1e-8) - 1).reshape(
            len(actions), -1
        )

    def decode(self, actions: np.ndarray) -> list[Any]:
        space: Any = self.action_space
        if isinstance(space, spaces.Discrete):
            return (np.ravel(actions) + space.start).tolist()
        return list(
            space.low + (space.high - space.low) * (actions.reshape(-1, *space.shape).clip(-1, 1) + 1) / 2
        )

    @torch.no_grad()
    def act(self, turns: Sequence[Turn]) -> list[Any]:
        # `predict` would check and convert much that is right already, at several times the cost.
        states = torch.as_tensor(self.states_of(turns), device=self.network.device)
        return self.decode(self.network._predict(states, deterministic=True).cpu().numpy())

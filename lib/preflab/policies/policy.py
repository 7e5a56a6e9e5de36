"""The policy network, which is also an Actor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from preflab.data.trees import Tree, features, stack
from preflab.errors import InputError
from preflab.networks import SavedModel, Standardizer
from preflab.protocols import Actor, Turn
from preflab.stacked_mlp import StackedMLP


class Policy(SavedModel, Actor):
    """A Gaussian with a tanh mean for Box actions, or a softmax for Discrete ones. It plays its mode."""

    kind = "MLP policy"

    def __init__(
        self, observation_space: Space, action_space: Space, *, hidden_sizes: Sequence[int], seed: int = 0
    ) -> None:
        super().__init__(observation_space, action_space, hidden_sizes=list(hidden_sizes))
        self.is_discrete = isinstance(action_space, spaces.Discrete)
        if isinstance(action_space, spaces.Box) and action_space.is_bounded():
            self.centre = (action_space.high + action_space.low).ravel() / 2
            self.radius = np.maximum((action_space.high - action_space.low).ravel() / 2, 1e-8)
        elif not self.is_discrete:
            raise InputError(f"Offline RL needs Discrete or bounded Box actions, not {action_space}.")
        n_inputs, n_outputs = spaces.flatdim(observation_space), spaces.flatdim(action_space)
        self.standardize = Standardizer(n_inputs)
        self.network = StackedMLP(
            1, [n_inputs, *hidden_sizes, n_outputs], torch.Generator().manual_seed(seed)
        )
        self.log_std = nn.Parameter(torch.zeros(n_outputs))

    def encode_actions(self, actions: Tree) -> np.ndarray:
        """One-hot, or scaled to [-1, 1]."""
        rows = features(self.action_space, actions)
        return rows if self.is_discrete else ((rows - self.centre) / self.radius).astype(np.float32)

    def log_prob(self, states: Tensor, actions: Tensor) -> Tensor:
        """Of encoded actions, in standardized states."""
        outputs = self.network(states).squeeze(0)
        if self.is_discrete:
            return (outputs.log_softmax(-1) * actions).sum(-1)
        log_std = self.log_std.clamp(-20, 2)
        squared_errors = (actions - outputs.tanh()).square()
        return squared_errors @ (-0.5 * (-2 * log_std).exp()) - (log_std + math.log(2 * math.pi) / 2).sum()

    @torch.no_grad()
    def act(self, turns: Sequence[Turn]) -> list[Any]:
        space, actions = self.observation_space, self.action_space
        rows = torch.from_numpy(features(space, stack(space, [turn.observation for turn in turns])))
        outputs = self.network(self.standardize(rows.to(self.log_std.device)))[0].cpu().numpy()
        if isinstance(actions, spaces.Discrete):
            everything = range(int(actions.start), int(actions.start + actions.n))
            return [
                max(
                    everything if turn.admissible is None else turn.admissible,
                    key=lambda a: row[a - actions.start],
                )
                for turn, row in zip(turns, outputs, strict=True)
            ]
        return list(self.centre + self.radius * np.tanh(outputs))

"""An ensemble of MLPs that gives each step a reward."""

from collections.abc import Sequence

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

from preflab.data import Episode, Episodes
from preflab.data.trees import features
from preflab.networks import SavedModel, Standardizer
from preflab.stacked_mlp import StackedMLP


class MLPReward(SavedModel):
    kind = "MLP reward model"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        ensemble_size: int,
        hidden_sizes: Sequence[int],
        use_next_observation: bool,
        bounded: bool,
        seed: int = 0,
    ) -> None:
        super().__init__(
            observation_space,
            action_space,
            ensemble_size=ensemble_size,
            hidden_sizes=list(hidden_sizes),
            use_next_observation=use_next_observation,
            bounded=bounded,
        )
        n_observed = spaces.flatdim(observation_space)
        n_inputs = n_observed + spaces.flatdim(action_space) + (n_observed + 1) * use_next_observation
        self.standardize = Standardizer(n_inputs)
        generator = torch.Generator().manual_seed(seed)
        self.members = StackedMLP(ensemble_size, [n_inputs, *hidden_sizes, 1], generator, leak=0.01)

    def inputs(self, episode: Episode) -> Tensor:
        """A row for each step: the observation, the action, and perhaps what came of it."""
        observations = features(self.observation_space, episode.observations)
        parts = [observations[:-1], features(self.action_space, episode.actions)]
        if self.settings["use_next_observation"]:
            # The change, because it is tiny beside the observation and would be lost in it.
            parts += [np.diff(observations, axis=0), episode.terminations[:, None]]
        return torch.from_numpy(np.hstack(parts, dtype=np.float32)).to(self.standardize.mean.device)

    def forward(self, standardized_inputs: Tensor) -> Tensor:
        """Rewards of shape (members, steps)."""
        rewards = self.members(standardized_inputs).squeeze(-1)
        return rewards.tanh() if self.settings["bounded"] else rewards

    @torch.no_grad()
    def predict(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Rewards of shape (steps, members), with the episodes' steps end to end."""
        if isinstance(episodes, Episodes):
            self.check_spaces(episodes.observation_space, episodes.action_space, episodes.name)
        return torch.cat([self(self.standardize(self.inputs(e))).T for e in episodes]).cpu().numpy()

"""A dataset as the tensors that offline RL samples from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from preflab.data import Episodes
from preflab.errors import InputError
from preflab.nn.encoders import allocate, read_episode
from preflab.policies.offline.policy import Policy


class Batch(NamedTuple):
    states: Tensor
    actions: Tensor
    next_states: Tensor
    rewards: Tensor
    continues: Tensor  # 0 after termination only: a time limit does not end the future


class Transitions:
    """Every usable step. Each observation is kept once, and images stay bytes on disk."""

    def __init__(
        self, episodes: Episodes, rewards: np.ndarray, policy: Policy, normalize_states: bool = True
    ) -> None:
        """Also fits the policy's input scaling to the data."""
        episodes.check_rewards(rewards)
        self._policy, device = policy, policy.log_std.device
        tables, places = [], []
        for index, (episode, first) in enumerate(zip(episodes, episodes.first_rows, strict=True)):
            seen = read_episode(episode, episodes.observation_space, policy.modality)
            if index == 0:
                observations = allocate(episodes.n_steps + len(episodes), seen)
            observations[first + index :][: len(seen)] = seen
            columns = [
                policy.encode_actions(episode.actions),
                rewards[first:][: len(episode)],
                ~episode.terminations,
            ]
            n_usable = len(episode) - (not (episode.final_observation_known or episode.terminations[-1]))
            tables.append(np.column_stack(columns).astype(np.float32)[:n_usable])
            places.append(np.column_stack([first + index + np.arange(n_usable), np.arange(n_usable)]))
        self.table = torch.from_numpy(np.concatenate(tables)).to(device)
        if not len(self.table):
            raise InputError(f"No step of {episodes.name} has a next observation.")

        # Where each step's observation is, and how many steps of its episode came before it.
        self._observations = torch.from_numpy(observations)
        if policy.modality != "pixels":
            self._observations = self._observations.to(device)
        self._places, self._ages = torch.from_numpy(np.concatenate(places).T.copy()).to(
            self._observations.device
        )
        if normalize_states and policy.modality == "state":
            policy.standardize.fit(self._observations[self._places])
            self._observations.sub_(policy.standardize.mean).div_(policy.standardize.scale)

    def __len__(self) -> int:
        return len(self.table)

    def batch(self, rows: Tensor) -> Batch:
        chosen = self.table.index_select(0, rows)
        if self._policy.modality == "pixels":
            states, next_states = self._see(rows.cpu())
        else:
            places = self._places.index_select(0, rows)
            states, next_states = (self._observations.index_select(0, at) for at in (places, places + 1))
        return Batch(states, chosen[:, :-2], next_states, chosen[:, -2], chosen[:, -1])

    def _see(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """An episode's first image stands in for those before it."""
        offsets = torch.arange(1 - self._policy.n_frames, 2).maximum(-self._ages[rows, None])
        images = self._observations[self._places[rows, None] + offsets].to(self.table.device)
        with torch.no_grad():
            next_states = self._policy.see(images[:, 1:].flatten(1, 2))
        return self._policy.see(images[:, :-1].flatten(1, 2)), next_states

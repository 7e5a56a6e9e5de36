"""A dataset as the tensors that offline RL samples from."""

import numpy as np
import torch
from torch import Tensor

from preflab.data import Episodes
from preflab.data.labels.comparisons import Comparisons
from preflab.errors import InputError
from preflab.nn.encoders import allocate, read_episode
from preflab.policies.offline.algorithm import Batch, Pairs
from preflab.policies.offline.policy import Policy


class ReplayBuffer:
    """Each observation is kept once, and images stay bytes on disk. Steps that lack the next come last."""

    def __init__(
        self,
        episodes: Episodes,
        rewards: np.ndarray,
        policy: Policy,
        normalize_states: bool = True,
        comparisons: Comparisons | None = None,
    ) -> None:
        """Also fits the policy's input scaling to the data."""
        episodes.check_rewards(rewards)
        if policy.n_frames > 1:
            episodes.check_whole("A policy with n_frames above 1")
        self._policy, self._comparisons, device = policy, comparisons, policy.log_std.device
        tables, places, is_usable = [], [], np.ones(episodes.n_steps, dtype=bool)
        for index, (episode, first) in enumerate(zip(episodes, episodes.first_rows, strict=True)):
            seen = read_episode(episode, episodes.observation_space, policy.modality)
            if index == 0:
                observations = allocate(episodes.n_steps + len(episodes), seen)
            observations[first + index :][: len(seen)] = seen
            actions = policy.encode_actions(episode.actions)
            columns = [actions, rewards[first:][: len(episode)], ~episode.terminations]
            is_usable[first + len(episode) - 1] = episode.final_observation_known or episode.terminations[-1]
            tables.append(np.column_stack(columns).astype(np.float32))
            places.append(np.arange(len(episode))[:, None] + [first + index, 0])
        order, self._n_usable = np.argsort(~is_usable, kind="stable"), int(is_usable.sum())
        if not self._n_usable:
            raise InputError(f"No step of {episodes.name} has a next observation.")
        self._table_rows = np.argsort(order)
        self.table = torch.from_numpy(np.concatenate(tables)[order]).to(device)
        # Where each step's observation is, and how many steps of its episode came before it.
        self._observations = torch.from_numpy(observations)
        if policy.modality != "pixels":
            self._observations = self._observations.to(device)
        places_and_ages = torch.from_numpy(np.concatenate(places)[order].T.copy())
        self._places, self._ages = places_and_ages.to(self._observations.device)
        if normalize_states and policy.modality == "state":
            policy.standardize.fit(self._observations[self._places[: len(self)]])
            self._observations.sub_(policy.standardize.mean).div_(policy.standardize.scale)

    def __len__(self) -> int:
        return self._n_usable

    def batch(self, rows: Tensor) -> Batch:
        chosen = self.table.index_select(0, rows)
        if self._policy.modality == "pixels":
            states, next_states = self._see(rows.cpu())
        else:
            places = self._places.index_select(0, rows)
            states, next_states = (self._observations.index_select(0, at) for at in (places, places + 1))
        return Batch(states, chosen[:, :-2], next_states, chosen[:, -2], chosen[:, -1], self.pairs)

    def pairs(self, count: int) -> Pairs:
        if self._comparisons is None:
            raise InputError("batch.pairs needs labels. Set uses_labels = True in the algorithm's class.")
        drawn = self._comparisons.select(torch.randint(len(self._comparisons), (count,)).numpy())
        drawn, device = drawn.written_out()[0], self.table.device
        steps = self.batch(torch.from_numpy(self._table_rows[drawn.rows]).to(device))
        segments = np.repeat(np.arange(2 * count), (drawn.stops - drawn.starts).ravel())
        preference = torch.from_numpy(drawn.targets).to(self.table)
        return Pairs(steps.states, steps.actions, torch.from_numpy(segments).to(device), preference)

    def _see(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """An episode's first image stands in for those before it."""
        offsets = torch.arange(1 - self._policy.n_frames, 2).maximum(-self._ages[rows, None])
        images = self._observations[self._places[rows, None] + offsets].to(self.table.device)
        with torch.no_grad():
            next_states = self._policy.see(images[:, 1:].flatten(1, 2))
        return self._policy.see(images[:, :-1].flatten(1, 2)), next_states

"""A dataset as the tensors that offline RL samples from, with the reward of the user's choice."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from preflab.data import Episodes
from preflab.data.trees import features
from preflab.errors import InputError, check_choice
from preflab.policies.policy import Policy
from preflab.protocols import RewardModel


def relabel(
    episodes: Episodes,
    reward: Literal["learned", "true", "zero"],
    reward_model: RewardModel | None = None,
    normalize: Literal["none", "scale", "standardize"] = "none",
) -> np.ndarray:
    """A reward for each row: as it is, divided by its standard deviation, or also centred."""
    check_choice("reward", reward, ("learned", "true", "zero"))
    if reward == "zero":
        return np.zeros(episodes.n_steps)
    if reward == "true":
        if episodes.rewards is None:
            raise InputError(f"reward is 'true', but {episodes.name} has no rewards.")
        rewards = episodes.rewards
    else:
        if reward_model is None:
            raise InputError("reward is 'learned', so reward_model_path is needed.")
        by_member = np.asarray(reward_model.predict(episodes))
        if by_member.shape[:1] != (episodes.n_steps,) or not np.isfinite(by_member).all():
            raise InputError(
                f"The reward model must give finite rewards of shape ({episodes.n_steps}, members)."
            )
        rewards = by_member.reshape(episodes.n_steps, -1).mean(axis=1)
    if normalize == "standardize":
        rewards = rewards - rewards.mean()
    return rewards if normalize == "none" else rewards / (rewards.std() or 1)


class Batch(NamedTuple):
    states: Tensor
    actions: Tensor
    next_states: Tensor
    rewards: Tensor
    continues: Tensor  # 0 after termination only: a time limit does not end the future


class Transitions:
    """Every usable step as one row of one tensor, so that a batch is a single lookup."""

    def __init__(self, episodes: Episodes, rewards: np.ndarray, policy: Policy) -> None:
        """Also fits the policy's input scaling to the data."""
        if rewards.shape != (episodes.n_steps,):
            raise InputError(
                f"{episodes.name} has {episodes.n_steps:,} steps, but there are {len(rewards):,} rewards."
            )
        tables = []
        for episode, first in zip(episodes, episodes.first_rows, strict=True):
            states = features(episodes.observation_space, episode.observations)
            actions = policy.encode_actions(episode.actions)
            columns = [
                states[:-1],
                actions,
                states[1:],
                rewards[first : first + len(episode)],
                ~episode.terminations,
            ]
            table = np.column_stack(columns).astype(np.float32)
            is_complete = episode.final_observation_known or episode.terminations[-1]
            tables.append(table if is_complete else table[:-1])
        self.table = torch.from_numpy(np.concatenate(tables)).to(policy.log_std.device)
        if not len(self.table):
            raise InputError(f"No step of {episodes.name} has a next observation.")
        self.widths = [states.shape[1], actions.shape[1], states.shape[1], 1, 1]
        all_states, _, all_next_states, *_ = self.table.split(self.widths, dim=1)
        policy.standardize.fit(all_states)
        all_states.copy_(policy.standardize(all_states))
        all_next_states.copy_(policy.standardize(all_next_states))

    def __len__(self) -> int:
        return len(self.table)

    def batch(self, rows: Tensor) -> Batch:
        *vectors, rewards, continues = self.table.index_select(0, rows).split_with_sizes(self.widths, dim=1)
        return Batch._make([*vectors, rewards[:, 0], continues[:, 0]])

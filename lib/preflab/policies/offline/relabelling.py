"""Giving a dataset the reward of the user's choice."""

from typing import Literal

import numpy as np

from preflab.data import Episodes
from preflab.data.episodes.episode_checks import check_rewards
from preflab.errors import InputError, check_choice, check_range
from preflab.protocols import RewardModel


def relabel(
    episodes: Episodes,
    reward: Literal["learned", "true", "zero"],
    reward_model: RewardModel | None = None,
    normalize: Literal["none", "scale", "standardize"] = "none",
    uncertainty_penalty: float = 0.0,
) -> np.ndarray:
    """A reward for each row: as it is, divided by its standard deviation, or also centred.

    A learned one is the members' mean, less `uncertainty_penalty` times their standard deviation.
    """
    check_range(0, uncertainty_penalty=uncertainty_penalty)
    check_choice("reward", reward, ("learned", "true", "zero"))
    check_choice("normalize", normalize, ("none", "scale", "standardize"))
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
        by_member = by_member.reshape(episodes.n_steps, -1)
        rewards = by_member.mean(axis=1)
        if uncertainty_penalty:
            if by_member.shape[1] < 2:
                raise InputError("uncertainty_penalty needs a reward with an ensemble_size of at least 2.")
            # Comparisons may leave each member's level free, so a difference in it is no doubt.
            rewards = rewards - uncertainty_penalty * (by_member - by_member.mean(axis=0)).std(axis=1)
    check_rewards(rewards, episodes.name if reward == "true" else "The reward model")
    if normalize == "standardize":
        rewards = rewards - rewards.mean()
    return rewards if normalize == "none" else rewards / (rewards.std() or 1)

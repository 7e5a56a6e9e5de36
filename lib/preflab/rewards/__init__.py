"""Learning a reward from labels, and testing it on episodes or prompts that it has not seen."""

from preflab.rewards.bradley_terry import RewardConfig, fit_reward
from preflab.rewards.comparisons import Comparisons
from preflab.rewards.heldout import HeldOut, cross_validate
from preflab.rewards.loading import load_chat_reward, load_reward
from preflab.rewards.text_training import TextRewardConfig, TextRewardFitter

__all__ = [
    "Comparisons",
    "HeldOut",
    "RewardConfig",
    "TextRewardConfig",
    "TextRewardFitter",
    "cross_validate",
    "fit_reward",
    "load_chat_reward",
    "load_reward",
]

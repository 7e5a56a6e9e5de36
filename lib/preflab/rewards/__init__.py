"""Learning a reward from labels, and testing it on episodes that it has not seen."""

from preflab.rewards.bradley_terry import RewardConfig, fit_reward
from preflab.rewards.comparisons import Comparisons
from preflab.rewards.heldout import HeldOut, cross_validate
from preflab.rewards.mlp import load_reward

__all__ = ["Comparisons", "HeldOut", "RewardConfig", "cross_validate", "fit_reward", "load_reward"]

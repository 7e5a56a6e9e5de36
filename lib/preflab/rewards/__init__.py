"""Learning a reward from labels, and testing it on episodes or prompts that it has not seen."""

from preflab import compat
from preflab.data.labels.comparisons import Comparisons
from preflab.rewards.feedback import Feedback
from preflab.rewards.heldout import HeldOut, cross_validate
from preflab.rewards.horizon import warn_of_variable_horizon
from preflab.rewards.linear import structure_for_few_labels
from preflab.rewards.reward_config import RewardConfig
from preflab.rewards.reward_loading import load_chat_reward, load_reward
from preflab.rewards.reward_training import fit_for_sampler, fit_reward
from preflab.rewards.step_reward import StepReward
from preflab.rewards.text_training import TextRewardConfig, TextRewardFitter
from preflab.rewards.wrapper import RewardWrapper

__all__ = compat.exports(globals())

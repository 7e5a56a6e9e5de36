"""Learning a policy from a dataset."""

from preflab.policies.config import PolicyConfig
from preflab.policies.policy import load_policy
from preflab.policies.training import train_policy
from preflab.policies.transitions import relabel

__all__ = ["PolicyConfig", "load_policy", "relabel", "train_policy"]

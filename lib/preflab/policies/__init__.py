"""Learning a policy from a dataset, or by playing."""

from preflab.policies.config import PolicyConfig
from preflab.policies.experts.config import ExpertConfig
from preflab.policies.experts.recipes import recipe_mixture
from preflab.policies.experts.training import train_expert
from preflab.policies.loading import load_policy
from preflab.policies.relabelling import relabel
from preflab.policies.training import train_policy

__all__ = [
    "ExpertConfig",
    "PolicyConfig",
    "load_policy",
    "recipe_mixture",
    "relabel",
    "train_expert",
    "train_policy",
]

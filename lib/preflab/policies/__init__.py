"""Learning a policy from a dataset, or by playing."""

from preflab import compat
from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.bc import BehaviourCloning
from preflab.policies.offline.cpl import CPL
from preflab.policies.offline.cql import CQL, DiscreteCQL
from preflab.policies.offline.iql import IQL
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.policies.offline.policy_training import train_policy
from preflab.policies.offline.relabelling import relabel
from preflab.policies.offline.td3bc import TD3BC
from preflab.policies.online.expert_config import ExpertConfig
from preflab.policies.online.expert_training import train_expert
from preflab.policies.online.recipes import recipe_mixture
from preflab.policies.policy_loading import load_policy

__all__ = compat.exports(globals())

"""Conservative Q-learning (Kumar, Zhou, Tucker and Levine, 2020, arXiv 2006.04779), for Discrete actions.

Double DQN, whose network also pays for valuing other actions above the dataset's. That network is the
policy: it gives each action's value, and the best one is played.
"""

from dataclasses import replace

import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn.functional import huber_loss

from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig


class DiscreteCQL(Algorithm):
    action_spaces = (spaces.Discrete,)
    options = ("cql_weight",)

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__(policy, replace(config, policy_learning_rate=None))  # it learns as a critic
        self.targets = self.target_of(policy.network)

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        with torch.no_grad():
            best = self.policy.network(batch.next_states)[0].argmax(dim=1, keepdim=True)
            next_q = self.targets(batch.next_states)[0].gather(1, best)[:, 0]
            backup = torch.addcmul(batch.rewards, batch.continues, next_q, value=self.config.discount)
        values = self.policy.network(batch.states)[0]
        q = (values * batch.actions).sum(dim=1)
        return {
            "q_loss": huber_loss(q, backup),
            "penalty": self.config.cql_weight * (values.logsumexp(dim=1) - q).mean(),
        }

    def after_update(self, step: int) -> None:
        self.targets.follow(self.policy.network, self.config.polyak)

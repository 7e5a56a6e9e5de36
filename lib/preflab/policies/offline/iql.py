"""Implicit Q-learning (Kostrikov, Nair and Levine, 2021, arXiv 2110.06169).

V(s) is an upper expectile of Q over the dataset's actions, Q(s, a) is r + discount * V(s'), and the
policy clones actions with weight exp(beta * (Q - V)). No action outside the dataset is ever valued.

Each loss reads the other networks as they were before the update, so one optimiser step does the
work of the usual three. Q1, Q2 and V are members of one stack; V is given zeros for the action.
Discrete actions are one-hot, and nothing else changes for them.
"""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig

MAX_WEIGHT = 100.0


class IQL(Algorithm):
    """Implicit Q-learning (Kostrikov, Nair and Levine, 2021), which values only the dataset's actions."""

    options = ("expectile", "beta", "deterministic", "actor_dropout")
    period = 1
    rates: Tensor

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__(policy, config)
        self.critics = self.make_critics(3)
        self.targets = self.target_of(self.critics)
        # The targets of Q1 and Q2 trail them; that of V is V itself.
        self.register_buffer("rates", torch.tensor([config.polyak, config.polyak, 1.0]).view(3, 1, 1))

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        config, no_action = self.config, torch.zeros_like(batch.actions)
        actions = torch.stack([batch.actions, batch.actions, no_action])

        def inputs(states_for_v: Tensor) -> Tensor:
            return torch.cat([torch.stack([batch.states, batch.states, states_for_v]), actions], dim=2)

        q, v = self.critics(inputs(batch.states)).squeeze(2).split_with_sizes([2, 1])
        with torch.no_grad():
            target_q1, target_q2, next_v = self.targets(inputs(batch.next_states)).squeeze(2).unbind()

        advantage = torch.minimum(target_q1, target_q2) - v.squeeze(0)
        asymmetry = torch.where(advantage < 0, 1 - config.expectile, config.expectile)
        backup = torch.addcmul(batch.rewards, batch.continues, next_v, value=config.discount)
        weights = (config.beta * advantage.detach()).exp().clamp(max=MAX_WEIGHT)
        if config.deterministic and not self.policy.is_discrete:
            played = self.policy.mean_action(batch.states, config.actor_dropout)
            misfit = (played - batch.actions).square().sum(dim=1)
        else:
            misfit = -self.policy.log_prob(batch.states, batch.actions, config.actor_dropout)
        return {
            "value_loss": (asymmetry * advantage.square()).mean(),
            "q_loss": mse_loss(q, backup.expand_as(q)),
            "policy_loss": (weights * misfit).mean(),
        }

    def after_update(self, step: int) -> None:
        self.targets.follow(self.critics, self.rates)

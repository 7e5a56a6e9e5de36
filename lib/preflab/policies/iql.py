"""Implicit Q-learning (Kostrikov, Nair and Levine, 2021, arXiv 2110.06169).

V(s) is an upper expectile of Q over the dataset's actions, Q(s, a) is r + discount * V(s'), and the
policy clones actions with weight exp(beta * (Q - V)). No action outside the dataset is ever valued.

Each loss reads the other networks as they were before the update, so one optimiser step does the
work of the usual three. Q1, Q2 and V are members of one stack; V is given zeros for the action.
"""

import copy

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from preflab.policies.config import PolicyConfig
from preflab.policies.policy import Policy
from preflab.policies.transitions import Batch
from preflab.seeds import derive_seed
from preflab.stacked_mlp import StackedMLP

MAX_WEIGHT = 100.0


class IQL(nn.Module):
    rates: Tensor

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__()
        self.policy, self.config = policy, config
        n_inputs = spaces.flatdim(policy.observation_space) + spaces.flatdim(policy.action_space)
        generator = torch.Generator().manual_seed(derive_seed(config.seed, "critic weights"))
        self.critics = StackedMLP(3, [n_inputs, *config.hidden_sizes, 1], generator)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        # The targets of Q1 and Q2 trail them; that of V is V itself.
        self.register_buffer("rates", torch.tensor([config.polyak, config.polyak, 1.0]).view(3, 1, 1))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        config, no_action = self.config, torch.zeros_like(batch.actions)
        actions = torch.stack([batch.actions, batch.actions, no_action])

        def inputs(states_for_v: Tensor) -> Tensor:
            return torch.cat([torch.stack([batch.states, batch.states, states_for_v]), actions], dim=2)

        q, v = self.critics(inputs(batch.states)).squeeze(2).split_with_sizes([2, 1])
        target_q1, target_q2, next_v = self.targets(inputs(batch.next_states)).squeeze(2).unbind()

        advantage = torch.minimum(target_q1, target_q2) - v.squeeze(0)
        asymmetry = torch.where(advantage < 0, 1 - config.expectile, config.expectile)
        backup = torch.addcmul(batch.rewards, batch.continues, next_v, value=config.discount)
        weights = (config.beta * advantage.detach()).exp().clamp(max=MAX_WEIGHT)
        return {
            "value_loss": (asymmetry * advantage.square()).mean(),
            "q_loss": mse_loss(q, backup.expand_as(q)),
            "policy_loss": -(weights * self.policy.log_prob(batch.states, batch.actions)).mean(),
        }

    @torch.no_grad()
    def after_update(self) -> None:
        for target_layer, layer in zip(self.targets.layers, self.critics.layers, strict=True):
            for target, source in zip(target_layer, layer, strict=True):
                target.lerp_(source, self.rates)

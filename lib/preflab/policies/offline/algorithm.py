"""What the training loop asks of an offline algorithm."""

import copy

import torch
from gymnasium import spaces
from torch import Tensor, nn

from preflab.nn.ensemble import StackedMLP
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.policies.offline.replay_buffer import Batch
from preflab.seeds import derive_seed


class Algorithm(nn.Module):
    """The loop takes one backward pass through all losses, so each must reach only what it trains."""

    critics: StackedMLP

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__()
        self.policy, self.config = policy, config
        # For first weights and for noise. It is on the CPU, so that every device draws the same.
        self.generator = torch.Generator().manual_seed(derive_seed(config.seed, "critic weights"))

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Where there are critics, the policy is updated only at steps that give a `policy_loss`."""
        raise NotImplementedError

    def after_update(self, step: int) -> None:
        return None

    def policy_parameters(self) -> list[nn.Parameter]:
        return list(self.policy.parameters())

    def critic_parameters(self) -> list[nn.Parameter]:
        return list(self.critics.parameters()) if hasattr(self, "critics") else []

    def make_critics(self, n_members: int) -> StackedMLP:
        """Networks from a state and an action to a value."""
        n_inputs = self.policy.n_state_features + spaces.flatdim(self.policy.action_space)
        sizes = self.config.critic_hidden_sizes or self.config.hidden_sizes
        return StackedMLP(n_members, [n_inputs, *sizes, 1], self.generator)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator).to(self.policy.log_std.device)


def target_of(network: StackedMLP) -> StackedMLP:
    return copy.deepcopy(network).requires_grad_(False)

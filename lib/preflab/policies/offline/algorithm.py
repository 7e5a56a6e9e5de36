"""What the training loop asks of an offline algorithm."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn

from preflab.nn.devices import pick_device
from preflab.nn.ensemble import StackedMLP
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.seeds import derive_seed


class Pairs(NamedTuple):
    """Labelled pairs of segments, with all their steps end to end."""

    states: Tensor
    actions: Tensor
    segments: Tensor  # of each step: 2 * its pair, and 1 more on the right
    preference: Tensor  # of each pair: the probability that left is better

    def sums(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """From a value for each step to the sums of the left segments and of the right ones."""
        totals = values.new_zeros(2 * len(self.preference)).index_add(0, self.segments, values)
        return totals[0::2], totals[1::2]


class Batch(NamedTuple):
    """Transitions from the replay buffer, one in each row, as `Algorithm.losses` gets them."""

    states: Tensor  # standardised
    actions: Tensor  # one-hot, or scaled to [-1, 1]
    next_states: Tensor
    rewards: Tensor
    continues: Tensor  # 0 after termination only: a time limit does not end the future
    pairs: Callable[[int], Pairs]  # draws that many labelled pairs


class Algorithm(nn.Module):
    """Trains `self.policy`. A subclass has `losses`, and may take options after `policy` and `config`.

    Networks that it keeps as attributes are trained and checkpointed. The loop takes one backward pass
    through all losses, so each must reach only what it trains: detach the rest.
    """

    action_spaces: tuple[type, ...] = (spaces.Box, spaces.Discrete)
    options: tuple[str, ...] = ()  # the settings of `PolicyConfig` that only some algorithms read
    uses_reward = True
    uses_labels = False  # whether it calls `batch.pairs`
    own_spread = False  # whether the policy's network also gives each action's spread
    # If `losses` and `after_update` make the same calls of torch every so many steps, those are recorded
    # and repeated, which is faster. A subclass must say so again.
    period: int | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.period = vars(cls).get("period")

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__()
        self.policy, self.config = policy, config
        # On the CPU, so that first weights are the same on every device.
        self.generator = torch.Generator().manual_seed(derive_seed(config.seed, "critic weights"))
        device = pick_device(config.device)
        self._cuda_generator = torch.Generator(device) if device.type == "cuda" else None

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Named numbers, whose sum is minimised. One without a gradient is only logged."""
        raise NotImplementedError

    def after_update(self, step: int) -> None:
        return None

    def policy_parameters(self) -> list[nn.Parameter]:
        """They learn at `policy_rate`, when a loss reaches them. All others learn at learning_rate."""
        return list(self.policy.parameters())

    def policy_rate(self, step: int) -> float:
        return self.config.policy_rate(step)

    def make_critics(self, n_members: int) -> StackedMLP:
        """Networks from a state and an action to a value."""
        n_inputs = self.policy.n_state_features + spaces.flatdim(self.policy.action_space)
        sizes = self.config.critic_hidden_sizes or self.config.hidden_sizes
        return StackedMLP(n_members, [n_inputs, *sizes, 1], self.generator)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, **self._where_to_draw())

    def uniform(self, *shape: int) -> Tensor:
        """From 0 to 1."""
        return torch.rand(shape, **self._where_to_draw())

    def seed_noise(self, seed: int) -> None:
        for generator in filter(None, [self.generator, self._cuda_generator]):
            generator.manual_seed(seed)

    def _where_to_draw(self) -> dict[str, Any]:
        """Other accelerators draw from torch's global generator, which the loop seeds too."""
        device = self.policy.log_std.device
        generator = {"cpu": self.generator, "cuda": self._cuda_generator}.get(device.type)
        return {"device": device} | ({"generator": generator} if generator else {})

    @staticmethod
    def target_of(network: StackedMLP) -> StackedMLP:
        """A copy that no optimiser moves."""
        return copy.deepcopy(network).requires_grad_(False)

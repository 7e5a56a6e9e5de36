"""Conservative Q-learning (Kumar, Zhou, Tucker and Levine, 2020, arXiv 2006.04779).

For Box actions it is soft actor-critic, whose twin critics also pay for valuing other actions above the
dataset's. Those are drawn uniformly, from the policy at the state, and from the policy at the next state,
and a log-sum-exp weighted by their densities stands for the whole action space. The backup has no entropy.

The policy runs once on each state, and all its samples come from that one output.
"""

import math
from dataclasses import replace

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn.functional import huber_loss, mse_loss, softplus

from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig

ROWS_IN_CACHE = 512  # whose hidden layers a processor keeps at hand
MAX_MULTIPLIER = 1e6


class CQL(Algorithm):
    """Conservative Q-learning (Kumar et al., 2020): SAC, with a penalty on values outside the data."""

    action_spaces = (spaces.Box,)
    options = ("cql_weight", "n_action_samples", "lagrange_gap", "max_backup", "penalty_floor")
    own_spread = True
    period = 1

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__(policy, config)
        self.critics = self.make_critics(2)
        for network in (self.critics, policy.network):
            network.orthogonalize(self.generator)
        self.targets = self.target_of(self.critics)
        self.log_temperature = nn.Parameter(torch.zeros(()))  # of the policy's entropy
        self.log_multiplier = nn.Parameter(torch.ones(()))  # of the penalty, with lagrange_gap

    def policy_parameters(self) -> list[nn.Parameter]:
        return [*self.policy.parameters(), self.log_temperature]

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        outputs = self.policy.network(batch.states)[0]
        with torch.no_grad():
            next_outputs = self.policy.network(batch.next_states)[0]
        losses = self._policy_losses(batch, outputs)
        return losses | self._critic_losses(batch, outputs.detach(), next_outputs)

    def _policy_losses(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        actions, log_density = self._sample(outputs, 1)
        value = self.critics.frozen(torch.cat([batch.states.detach(), actions[0]], dim=1)).amin(dim=0)
        wanted_entropy = -actions.shape[-1]
        return {
            "policy_loss": self.log_temperature.detach().exp() * log_density.mean() - value.mean(),
            "temperature_loss": -self.log_temperature * (log_density.detach().mean() + wanted_entropy),
        }

    def _critic_losses(self, batch: Batch, outputs: Tensor, next_outputs: Tensor) -> dict[str, Tensor]:
        config, n_samples = self.config, self.config.n_action_samples
        with torch.no_grad():
            next_actions, _ = self._sample(next_outputs, n_samples if config.max_backup else 1)
            next_q = _values(self.targets, batch.next_states, next_actions).amin(dim=0).amax(dim=0)
            backup = torch.addcmul(batch.rewards, batch.continues, next_q, value=config.discount)

            uniform = 2 * self.uniform(n_samples, *batch.actions.shape) - 1
            flat = backup.new_full(uniform.shape[:2], -math.log(2) * uniform.shape[2])
            drawn = [(uniform, flat), *(self._sample(x, n_samples) for x in (outputs, next_outputs))]
            others, log_densities = map(torch.cat, zip(*drawn, strict=True))

        values = _values(self.critics, batch.states, torch.cat([batch.actions[None], others]))
        q = values[:, 0]
        gaps = (values[:, 1:] - log_densities).logsumexp(dim=1) - q
        if config.penalty_floor is not None:
            gaps = gaps.clamp(min=config.penalty_floor)
        losses = {"q_loss": 2 * mse_loss(q, backup.expand_as(q))}
        if config.lagrange_gap is None:
            return losses | {"penalty": 2 * config.cql_weight * gaps.mean()}
        multiplier = self.log_multiplier.exp().clamp(max=MAX_MULTIPLIER)
        excess = config.cql_weight * (gaps.mean() - config.lagrange_gap)
        return losses | {
            "penalty": 2 * multiplier.detach() * excess,
            "multiplier_loss": -multiplier * excess.detach(),
        }

    def _sample(self, outputs: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Actions of a tanh-Gaussian as (count, batch, actions), and their log-densities."""
        mean, raw_log_std = outputs.chunk(2, dim=1)
        log_std, noise = (raw_log_std - 1).clamp(-20, 2), self.normal(count, *mean.shape)
        raw = torch.addcmul(mean, log_std.exp(), noise)
        log_slope = 2 * (math.log(2) - raw - softplus(-2 * raw))  # of tanh
        return raw.tanh(), -(noise.square() / 2 + log_std + math.log(2 * math.pi) / 2 + log_slope).sum(dim=2)

    def after_update(self, step: int) -> None:
        self.targets.follow(self.critics, self.config.polyak)


def _values(critics: nn.Module, states: Tensor, actions: Tensor) -> Tensor:
    """Of several actions in each state, as (critics, actions, batch)."""
    pairs = torch.cat([states.expand(len(actions), -1, -1), actions], dim=2).flatten(0, 1)
    parts = pairs.split(ROWS_IN_CACHE) if pairs.is_cpu else [pairs]
    return torch.cat([critics(part) for part in parts], dim=1).view(-1, *actions.shape[:2])


class DiscreteCQL(Algorithm):
    """Double DQN with the same penalty. Its network is the policy, which plays the best-valued action."""

    action_spaces = (spaces.Discrete,)
    options = ("cql_weight",)
    period = 1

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

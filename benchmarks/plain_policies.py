"""Offline RL with Uni-RLHF's MuJoCo settings, written plainly: one network and one optimiser at a time.

These are the baselines of the benchmarks, and the references that the tests hold the fast paths to.
"""

import copy
import math

import torch
from plain import mlp
from torch import nn
from torch.distributions import Normal, TanhTransform
from torch.nn import functional


class IQL:
    def __init__(self, n_states, n_actions, hidden_sizes=(256, 256), n_updates=1_000_000):
        self.q = nn.ModuleList(mlp([n_states + n_actions, *hidden_sizes, 1]) for _ in range(2))
        self.q_target = copy.deepcopy(self.q).requires_grad_(False)
        self.v = mlp([n_states, *hidden_sizes, 1])
        self.mean = mlp([n_states, *hidden_sizes, n_actions])
        self.log_std = nn.Parameter(torch.zeros(n_actions))
        self.v_optimizer = torch.optim.Adam(self.v.parameters(), lr=3e-4)
        self.q_optimizer = torch.optim.Adam(self.q.parameters(), lr=3e-4)
        self.policy_optimizer = torch.optim.Adam([*self.mean.parameters(), self.log_std], lr=3e-4)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.policy_optimizer, n_updates)

    def update(self, states, actions, next_states, rewards, continues):
        both = torch.cat([states, actions], dim=1)
        with torch.no_grad():
            next_v = self.v(next_states).squeeze(1)
            target_q = torch.minimum(*(q(both) for q in self.q_target)).squeeze(1)

        advantage = target_q - self.v(states).squeeze(1)
        value_loss = ((0.7 - (advantage < 0).float()).abs() * advantage**2).mean()
        descend(self.v_optimizer, value_loss)

        backup = rewards + 0.99 * continues * next_v
        q_loss = sum(functional.mse_loss(q(both).squeeze(1), backup) for q in self.q) / 2
        descend(self.q_optimizer, q_loss)
        follow(self.q_target, self.q)

        weights = (3.0 * advantage.detach()).exp().clamp(max=100)
        policy = Normal(self.mean(states).tanh(), self.log_std.clamp(-20, 2).exp())
        policy_loss = -(weights * policy.log_prob(actions).sum(dim=1)).mean()
        descend(self.policy_optimizer, policy_loss)
        self.schedule.step()
        return {"value_loss": value_loss, "q_loss": q_loss, "policy_loss": policy_loss}


class TD3BC:
    def __init__(self, n_states, n_actions, hidden_sizes=(256, 256)):
        self.q = nn.ModuleList(mlp([n_states + n_actions, *hidden_sizes, 1]) for _ in range(2))
        self.mean = mlp([n_states, *hidden_sizes, n_actions])
        self.q_target, self.mean_target = (
            copy.deepcopy(x).requires_grad_(False) for x in (self.q, self.mean)
        )
        self.q_optimizer = torch.optim.Adam(self.q.parameters(), lr=3e-4)
        self.policy_optimizer = torch.optim.Adam(self.mean.parameters(), lr=3e-4)
        self.count = 0

    def update(self, states, actions, next_states, rewards, continues):
        self.count += 1
        with torch.no_grad():
            noise = (0.2 * torch.randn(actions.shape)).clamp(-0.5, 0.5)
            next_actions = (self.mean_target(next_states).tanh() + noise).clamp(-1, 1)
            backup = rewards + 0.99 * continues * lowest(self.q_target, next_states, next_actions)
        losses = {"q_loss": sum(functional.mse_loss(value(q, states, actions), backup) for q in self.q)}
        if self.count % 2 == 0:
            chosen = self.mean(states).tanh()
            q = value(self.q[0], states, chosen)
            losses["policy_loss"] = (
                functional.mse_loss(chosen, actions) - 2.5 / q.abs().mean().detach() * q.mean()
            )
            descend(self.policy_optimizer, losses["policy_loss"])
        descend(self.q_optimizer, losses["q_loss"])
        if self.count % 2 == 0:
            follow(self.q_target, self.q)
            follow(self.mean_target, self.mean)
        return losses


class CQL:
    def __init__(self, n_states, n_actions, hidden_sizes=(256, 256, 256), antmaze=False):
        """With `antmaze`: a tuned penalty with a floor, and the best of ten next actions."""
        self.q = nn.ModuleList(mlp([n_states + n_actions, *hidden_sizes, 1]) for _ in range(2))
        self.q_target = copy.deepcopy(self.q).requires_grad_(False)
        self.policy = mlp([n_states, *hidden_sizes, 2 * n_actions])
        self.log_temperature, self.log_multiplier = (
            nn.Parameter(torch.zeros(())),
            nn.Parameter(torch.ones(())),
        )
        self.antmaze, self.weight, policy_rate = (True, 5.0, 1e-4) if antmaze else (False, 10.0, 3e-5)
        self.q_optimizer = torch.optim.Adam(self.q.parameters(), lr=3e-4)
        self.multiplier_optimizer = torch.optim.Adam([self.log_multiplier], lr=3e-4)
        self.policy_optimizer = torch.optim.Adam(self.policy.parameters(), lr=policy_rate)
        self.temperature_optimizer = torch.optim.Adam([self.log_temperature], lr=policy_rate)

    def sample(self, states):
        mean, log_std = self.policy(states).chunk(2, dim=-1)
        normal, tanh = Normal(mean, (log_std - 1).clamp(-20, 2).exp()), TanhTransform()
        raw = mean + normal.scale * torch.randn(mean.shape)
        return tanh(raw), (normal.log_prob(raw) - tanh.log_abs_det_jacobian(raw, None)).sum(dim=-1)

    def update(self, states, actions, next_states, rewards, continues):
        n_actions, many, next_many = actions.shape[1], states.repeat(10, 1, 1), next_states.repeat(10, 1, 1)
        chosen, log_density = self.sample(states)
        temperature = self.log_temperature.exp().detach()
        losses = {
            "policy_loss": (temperature * log_density - lowest(self.q, states, chosen)).mean(),
            "temperature_loss": -(self.log_temperature * (log_density.detach() - n_actions)).mean(),
        }
        with torch.no_grad():
            after = next_many if self.antmaze else next_states[None]
            backup = rewards + 0.99 * continues * lowest(self.q_target, after, self.sample(after)[0]).amax(
                dim=0
            )
            uniform = (2 * torch.rand(10, *actions.shape) - 1, math.log(0.5**n_actions))
            others = [uniform, self.sample(many), self.sample(next_many)]

        losses["q_loss"], gaps = 0, []
        for q in self.q:
            own = value(q, states, actions)
            losses["q_loss"] += functional.mse_loss(own, backup)
            gap = (
                torch.cat([value(q, many, other) - density for other, density in others]).logsumexp(dim=0)
                - own
            )
            gaps.append(gap.clamp(min=-200).mean() if self.antmaze else gap.mean())
        if self.antmaze:
            multiplier, excess = self.log_multiplier.exp(), sum(self.weight * (gap - 0.8) for gap in gaps)
            losses["penalty"] = multiplier.detach() * excess
            losses["multiplier_loss"] = -multiplier * excess.detach() / 2
            descend(self.multiplier_optimizer, losses["multiplier_loss"])
        else:
            losses["penalty"] = self.weight * sum(gaps)

        descend(self.temperature_optimizer, losses["temperature_loss"])
        descend(self.policy_optimizer, losses["policy_loss"])
        descend(self.q_optimizer, losses["q_loss"] + losses["penalty"])
        follow(self.q_target, self.q)
        return losses


class DiscreteCQL:
    def __init__(self, n_states, n_actions, hidden_sizes=(256, 256, 256)):
        self.q = mlp([n_states, *hidden_sizes, n_actions])
        self.q_target = copy.deepcopy(self.q).requires_grad_(False)
        self.optimizer = torch.optim.Adam(self.q.parameters(), lr=3e-4)

    def update(self, states, actions, next_states, rewards, continues):
        rows, chosen = torch.arange(len(states)), actions.argmax(dim=1)
        with torch.no_grad():
            next_q = self.q_target(next_states)[rows, self.q(next_states).argmax(dim=1)]
        values = self.q(states)
        losses = {
            "q_loss": functional.smooth_l1_loss(values[rows, chosen], rewards + 0.99 * continues * next_q),
            "penalty": functional.cross_entropy(values, chosen),
        }
        descend(self.optimizer, sum(losses.values()))
        follow(self.q_target, self.q)
        return losses


def value(q, states, actions):
    return q(torch.cat([states, actions], dim=-1)).squeeze(-1)


def lowest(twins, states, actions):
    return torch.minimum(*(value(q, states, actions) for q in twins))


@torch.no_grad()
def follow(target, source):
    for own, other in zip(target.parameters(), source.parameters(), strict=True):
        own.lerp_(other, 0.005)


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

"""Uni-RLHF's recipes written plainly, one network and one optimiser at a time.

These are the baselines of the benchmarks, and the references that the tests hold the fast paths to.
"""

import copy
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def mlp(sizes, activation=nn.ReLU):
    layers = []
    for n_in, n_out in pairwise(sizes):
        layers += [nn.Linear(n_in, n_out), activation()]
    return nn.Sequential(*layers[:-1])


def reward_ensemble(n_inputs, hidden_sizes=(256, 256, 256)):
    return nn.ModuleList(
        nn.Sequential(*mlp([n_inputs, *hidden_sizes, 1], nn.LeakyReLU), nn.Tanh()) for _ in range(3)
    )


def segment_scores(member, pairs):
    """From (pairs, 2, steps, inputs) to (pairs, 2)."""
    return member(pairs).sum(dim=(2, 3))


def preference_loss(scores, targets):
    return functional.cross_entropy(scores, torch.stack([targets, 1 - targets], dim=1))


def fit_reward(pairs, targets, n_epochs=100, seed=0):
    """Batches of 64 pairs, shuffled for each member, until training accuracy passes 0.968."""
    torch.manual_seed(seed)
    ensemble = reward_ensemble(pairs.shape[-1])
    optimizer = torch.optim.Adam(ensemble.parameters(), lr=3e-4)
    accuracies = []
    for _ in range(n_epochs):
        n_correct = 0
        for batches in zip(*(torch.randperm(len(targets)).split(64) for _ in ensemble), strict=True):
            loss = 0
            for member, batch in zip(ensemble, batches, strict=True):
                scores = segment_scores(member, pairs[batch])
                loss += preference_loss(scores, targets[batch])
                n_correct += ((scores[:, 0] > scores[:, 1]) == targets[batch]).sum().item()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        accuracies.append(n_correct / len(ensemble) / (targets != 0.5).sum().item())
        if accuracies[-1] > 0.968:
            break
    return ensemble, accuracies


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
        with torch.no_grad():
            for target, source in zip(self.q_target.parameters(), self.q.parameters(), strict=True):
                target.lerp_(source, 0.005)

        weights = (3.0 * advantage.detach()).exp().clamp(max=100)
        policy = torch.distributions.Normal(self.mean(states).tanh(), self.log_std.clamp(-20, 2).exp())
        policy_loss = -(weights * policy.log_prob(actions).sum(dim=1)).mean()
        descend(self.policy_optimizer, policy_loss)
        self.schedule.step()
        return {"value_loss": value_loss, "q_loss": q_loss, "policy_loss": policy_loss}


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def materialize(comparisons):
    """Every pair's steps written out in full, as (pairs, 2, steps, inputs), and the targets."""
    steps = np.concatenate(
        [np.hstack([e.observations[:-1], e.actions.clip(-0.999, 0.999)]) for e in comparisons.episodes]
    )
    length = (comparisons.stops - comparisons.starts).max()
    rows = comparisons.rows[comparisons.starts[..., None] + np.arange(length)]
    return torch.tensor(steps[rows], dtype=torch.float32), torch.tensor(
        comparisons.targets, dtype=torch.float32
    )

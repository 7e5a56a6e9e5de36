"""Uni-RLHF's reward learning written plainly, one network at a time.

It is the baseline of the benchmarks, and the reference that the tests hold the fast path to.
"""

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

"""A loss: generalised cross-entropy (Zhang and Sabuncu, 2018), under which a wrong label costs little."""

import torch


def generalised(left, right, preference, q=0.7):
    chance = torch.sigmoid(left - right).clamp(1e-6, 1 - 1e-6)
    return (preference * (1 - chance**q) + (1 - preference) * (1 - (1 - chance) ** q)) / q

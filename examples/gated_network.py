"""A network: from (steps, features) to one reward a step."""

from torch import nn


class Gated(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(n_features, 64), nn.GLU(), nn.Linear(32, 1))

    def forward(self, features):
        return self.layers(features)

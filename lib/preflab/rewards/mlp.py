"""An ensemble of MLPs that gives each step a reward."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor

from preflab.nn.ensemble import StackedMLP
from preflab.rewards.step_reward import StepReward, Steps


class MLPReward(StepReward):
    kind = "MLP reward model"
    options = ("hidden_sizes",)

    def __init__(
        self, *spaces: Space, ensemble_size: int, hidden_sizes: Sequence[int], seed: int = 0, **shared: Any
    ) -> None:
        super().__init__(*spaces, ensemble_size=ensemble_size, hidden_sizes=list(hidden_sizes), **shared)
        sizes = [self.n_inputs, *hidden_sizes, len(self.heads)]
        self.members = StackedMLP(ensemble_size, sizes, torch.Generator().manual_seed(seed), leak=0.01)

    def network(self, steps: Steps) -> Tensor:
        return self.members(steps.vectors)

"""An ensemble of convolutional networks that gives each step a reward from its image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from preflab.data import Episode
from preflab.nn.encoders import N_IMAGE_FEATURES, Convolutions, n_features
from preflab.nn.ensemble import StackedMLP
from preflab.rewards.step_reward import StepReward, Steps

IMAGES_AT_ONCE = 256
MAX_BACKGROUND_IMAGES = 512
VECTOR_GAIN = 12.0  # or the action's few numbers are lost among the image's thousands


class CNNReward(StepReward):
    kind = "CNN reward model"
    options = ("hidden_sizes",)
    learning_rate = 5e-4
    reads_pixels = True
    background: Tensor

    def __init__(
        self, *spaces: Space, ensemble_size: int, hidden_sizes: Sequence[int], seed: int = 0, **shared: Any
    ) -> None:
        super().__init__(*spaces, ensemble_size=ensemble_size, hidden_sizes=list(hidden_sizes), **shared)
        n_channels = n_features(spaces[0], "pixels") * (1 + self.settings["use_next_observation"])
        self.convolutions = nn.ModuleList(Convolutions(n_channels, seed + i) for i in range(ensemble_size))
        sizes = [N_IMAGE_FEATURES + self.n_inputs, *hidden_sizes, len(self.heads)]
        self.members = StackedMLP(ensemble_size, sizes, torch.Generator().manual_seed(seed), leak=0.01)
        self.register_buffer("background", torch.zeros(n_channels, 84, 84))  # the mean image

    def fit_scaling(self, vectors: np.ndarray, images: np.ndarray | None) -> None:
        super().fit_scaling(vectors, images)
        assert images is not None
        sample = images[:: -(-len(images) // MAX_BACKGROUND_IMAGES)]
        self.background.copy_(torch.from_numpy(np.asarray(sample.mean(axis=0))))

    def network(self, steps: Steps) -> Tensor:
        assert steps.images is not None
        parts = zip(steps.vectors.split(IMAGES_AT_ONCE), steps.images.split(IMAGES_AT_ONCE), strict=True)
        return torch.cat([self._part(*part) for part in parts], dim=1)

    def _part(self, vectors: Tensor, images: Tensor) -> Tensor:
        # Without its background, a screen is its few moving sprites.
        images, vectors = images - self.background, VECTOR_GAIN * vectors
        return self.members(torch.stack([torch.cat([own(images), vectors], 1) for own in self.convolutions]))

    def saliency(self, episode: Episode, chosen: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The images of the chosen steps in grey, and the size of the reward's slope at each pixel."""
        steps = self.as_steps([part[list(chosen)] for part in self.inputs(episode)])
        assert steps.images is not None
        images = steps.images.float().requires_grad_()
        (slopes,) = torch.autograd.grad(self(steps._replace(images=images)).sum(), images)
        grey = images.detach()[:, : n_features(self.observation_space, "pixels")].mean(dim=1)
        return grey.cpu().numpy(), slopes.abs().sum(dim=1).cpu().numpy()

"""The policy network, which is also an Actor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from preflab.data.episodes.space_matching import has_fewer_choices
from preflab.data.episodes.trees import Tree, features, is_image, stack
from preflab.errors import InputError
from preflab.nn.encoders import N_IMAGE_FEATURES, Convolutions, n_features, read_images, read_texts
from preflab.nn.ensemble import StackedMLP
from preflab.nn.weights import SavedModel, Standardizer
from preflab.protocols import Actor, Turn

N_SUMMARY_FEATURES = 64  # of stacked images


def _has_bounds(space: spaces.Box) -> bool:
    """Those that span a whole type are inferred for several whole numbers a step, and say nothing."""
    spans_its_type = space.high.dtype.kind in "iu" and (space.high == np.iinfo(space.high.dtype).max).all()
    return space.is_bounded() and not spans_its_type


def check_actions(space: Space) -> None:
    if not isinstance(space, spaces.Discrete) and not (isinstance(space, spaces.Box) and _has_bounds(space)):
        raise InputError(
            f"Offline RL needs Discrete or bounded Box actions, not {space}. Where a step has several "
            "choices, number their combinations."
        )


class Policy(SavedModel, Actor):
    """A Gaussian with a tanh mean for Box actions, or a softmax for Discrete ones. It plays its mode.

    With `own_spread`, the network also gives each action's spread, as CQL needs.
    """

    kind = "MLP policy"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        hidden_sizes: Sequence[int],
        modality: str = "state",
        n_frames: int = 1,
        own_spread: bool = False,
        seed: int = 0,
    ) -> None:
        self.modality, self.n_frames = modality, n_frames if modality == "pixels" else 1
        settings = {"modality": modality, "n_frames": self.n_frames, "own_spread": own_spread}
        super().__init__(observation_space, action_space, hidden_sizes=list(hidden_sizes), **settings)
        self.is_discrete = isinstance(action_space, spaces.Discrete)
        check_actions(action_space)
        if isinstance(action_space, spaces.Box):
            self.centre = (action_space.high + action_space.low).ravel() / 2
            self.radius = np.maximum((action_space.high - action_space.low).ravel() / 2, 1e-8)
        n_inputs, n_outputs = n_features(observation_space, modality), spaces.flatdim(action_space)
        generator = torch.Generator().manual_seed(seed)
        if modality == "pixels":
            if not is_image(observation_space):
                raise InputError(f"A policy on pixels needs images as observations, not {observation_space}.")
            self.convolutions = Convolutions(n_inputs * n_frames, seed)
            self.projection = StackedMLP(1, [N_IMAGE_FEATURES, n_inputs := N_SUMMARY_FEATURES], generator)
        self.n_state_features = n_inputs
        self.standardize = Standardizer(n_inputs)
        self.network = StackedMLP(1, [n_inputs, *hidden_sizes, n_outputs * (1 + own_spread)], generator)
        self.log_std = nn.Parameter(torch.zeros(n_outputs))
        self._recent: dict[int, list[np.ndarray]] = {}  # each running episode's last images

    def suits_actions(self, action_space: Space) -> bool:
        return has_fewer_choices(self.action_space, action_space)

    def see(self, images: Tensor) -> Tensor:
        """States from stacked images. The critics read these too, and all losses shape them."""
        summary = self.projection(self.convolutions(images))[0]
        return nn.functional.layer_norm(summary, summary.shape[1:]).tanh()

    def encode_actions(self, actions: Tree) -> np.ndarray:
        """One-hot, or scaled to [-1, 1]."""
        rows = features(self.action_space, actions)
        return rows if self.is_discrete else ((rows - self.centre) / self.radius).astype(np.float32)

    def mean_action(self, states: Tensor, dropout: float = 0.0) -> Tensor:
        """For Box actions: the encoded action that it plays."""
        return self.network(states, dropout)[0].tanh()

    def log_prob(self, states: Tensor, actions: Tensor, dropout: float = 0.0) -> Tensor:
        """Of encoded actions, in standardized states."""
        outputs = self.network(states, dropout).squeeze(0)
        if self.is_discrete:
            return (outputs.log_softmax(-1) * actions).sum(-1)
        log_std = nn.functional.hardtanh(self.log_std, -20, 2)  # a clamp, whose gradient is one operation
        squared_errors = nn.functional.mse_loss(outputs.tanh(), actions, reduction="none")
        return squared_errors @ (-0.5 * (-2 * log_std).exp()) - (log_std + math.log(2 * math.pi) / 2).sum()

    @torch.no_grad()
    def act(self, turns: Sequence[Turn]) -> list[Any]:
        actions, rows = self.action_space, torch.from_numpy(self._read(turns)).to(self.log_std.device)
        states = self.see(rows) if self.modality == "pixels" else self.standardize(rows)
        outputs = self.network(states)[0, :, : len(self.log_std)].cpu().numpy()
        if isinstance(actions, spaces.Discrete):
            everything = range(int(actions.start), int(actions.start + actions.n))
            allowed = [everything if turn.admissible is None else turn.admissible for turn in turns]
            # An action that its dataset never used comes last.
            outputs = np.pad(outputs, [(0, 0), (0, 1)], constant_values=-np.inf)
            pairs = zip(allowed, outputs, strict=True)
            return [
                own[row.take(np.subtract(own, actions.start), mode="clip").argmax()] for own, row in pairs
            ]
        return list(self.centre + self.radius * np.tanh(outputs))

    def end(self, turn: Turn, terminated: bool) -> None:
        self._recent.pop(turn.episode, None)

    def _read(self, turns: Sequence[Turn]) -> np.ndarray:
        if self.modality == "text":
            return read_texts([turn.text for turn in turns])
        observations = stack(self.observation_space, [turn.observation for turn in turns])
        if self.modality == "state":
            return features(self.observation_space, observations)
        for turn, image in zip(turns, read_images(observations), strict=True):
            earlier = self._recent.get(turn.episode) if turn.step else None
            self._recent[turn.episode] = [*(earlier or [image] * self.n_frames)[1:], image]
        return np.stack([np.concatenate(self._recent[turn.episode]) for turn in turns])

"""What the reward models for episodes share: their inputs, their heads and prediction."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

from preflab.data import Episode, Episodes
from preflab.data.episodes.space_matching import has_fewer_choices
from preflab.data.episodes.trees import features
from preflab.data.labels.comparisons import Spans
from preflab.errors import InputError, check_choice
from preflab.files import StrPath
from preflab.nn.devices import upload
from preflab.nn.encoders import n_features, read_episode
from preflab.nn.weights import SavedModel, Standardizer
from preflab.protocols import reference_of

OVERALL = "overall"  # the head of all feedback but attributes
PairLoss = Callable[[Tensor, Tensor], Tensor]  # from the left and right sums, with the pairs last


class Steps(NamedTuple):
    vectors: Tensor  # (steps, inputs): the observation unless it is an image, the action, what came of it
    ages: Tensor  # (steps,): how many steps of its episode came before each
    images: Tensor | None = None  # (steps, channels, 84, 84), bytes


class StepReward(SavedModel):
    """An ensemble with one or more heads. The reward is the heads' weighted sum.

    A subclass is a `structure` that makes all members at once. It takes `seed`, `ensemble_size` and its
    `options` as keywords, passes all but `seed` on to this class, and has a `network`.
    """

    kind = "reward model"
    options: tuple[str, ...] = ()  # the settings of `RewardConfig` that only some structures read
    learning_rate = 5e-3  # unless one is given
    reads_pixels = False
    is_trained = True  # in epochs. The others have `solve`
    max_observed: int | None = None  # numbers in an observation
    member: type | None = None  # the user's network that `ModuleEnsemble` is made of
    history: int | None = 0  # the earlier steps that a step's reward reads; None: it reads later ones too

    def __init__(
        self,
        *both_spaces: Space,
        use_action: bool = True,
        modality: str = "state",
        heads: Mapping[str, float] | None = None,
        head_scales: Sequence[float] | None = None,
        **settings: Any,
    ) -> None:
        heads = dict(heads or {OVERALL: 1.0})
        settings["head_scales"] = list(head_scales or [1.0] * len(heads))
        super().__init__(*both_spaces, use_action=use_action, modality=modality, heads=heads, **settings)
        self.heads, self.modality = list(heads), modality
        self.n_observed = 0 if modality == "pixels" else n_features(self.observation_space, modality)
        n_outcomes = (self.n_observed + 1) * settings["use_next_observation"]
        self.n_inputs = self.n_observed + spaces.flatdim(self.action_space) + n_outcomes
        self.standardize = Standardizer(self.n_inputs)

    def network(self, steps: Steps) -> Tensor:
        """Outputs of shape (members, steps, heads), from standardised vectors."""
        raise NotImplementedError

    def forward(self, steps: Steps) -> Tensor:
        outputs = self.network(steps._replace(vectors=self.standardize(steps.vectors)))
        return outputs.tanh() if self.settings["bounded"] else outputs

    def solve(self, pairs: Spans, loss: PairLoss) -> float:
        """Fit the weights at once, and give the mean loss."""
        raise NotImplementedError

    def save(self, path: StrPath, **config: Any) -> None:
        if not (structure := reference_of(self.member or type(self))).startswith("preflab."):
            config["structure"] = structure
        super().save(path, **config)

    def suits_actions(self, action_space: Space) -> bool:
        return has_fewer_choices(action_space, self.action_space)

    def fit_scaling(self, vectors: np.ndarray, images: np.ndarray | None) -> None:
        """From the labelled steps, before training."""
        if self.modality != "text":  # a rare word would be scaled up a thousand times
            self.standardize.fit(torch.from_numpy(vectors))

    def inputs(self, episode: Episode) -> list[np.ndarray]:
        """The parts of `Steps`."""
        seen, images = read_episode(episode, self.observation_space, self.modality), []
        sees_outcome = self.settings["use_next_observation"]
        if self.modality == "pixels":
            images = [np.concatenate([seen[:-1], seen[1:]], axis=1) if sees_outcome else seen[:-1]]
            seen = np.empty((len(seen), 0))
        parts = [seen[:-1], features(self.action_space, episode.actions) * self.settings["use_action"]]
        if sees_outcome:
            # The change, because it is tiny beside the observation and would be lost in it.
            parts += [np.diff(seen, axis=0), episode.terminations[:, None]]
        if (vectors := np.hstack(parts, dtype=np.float32)).shape[1] != self.n_inputs:
            raise InputError(
                f"{self.name} was made for observations in {self.observation_space} "
                f"and actions in {self.action_space}, and this episode has others."
            )
        return [vectors, np.arange(len(episode)), *images]

    def as_steps(self, arrays: Sequence[np.ndarray | Tensor]) -> Steps:
        return Steps(*(upload(x, self.standardize.mean.device) for x in arrays))

    def reweigh(self, attribute_weights: Mapping[str, float]) -> None:
        """Set what each attribute counts in the reward, in standard deviations of its head."""
        for name, weight in attribute_weights.items():
            check_choice("attribute_weights: the question", name, self.heads)
            if not isinstance(weight, int | float) or not np.isfinite(weight):
                raise InputError(f"attribute_weights[{name!r}] must be a number, not {weight!r}.")
        self.settings["heads"].update(attribute_weights)

    @torch.no_grad()
    def predict_heads(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Outputs of shape (steps, members, heads), with the episodes' steps end to end."""
        if isinstance(episodes, Episodes):
            self.check_spaces(episodes.observation_space, episodes.action_space, episodes.name)
            if self.history != 0:
                episodes.check_whole(self.name)
        self.eval()
        outputs = [self(self.as_steps(self.inputs(episode))).transpose(0, 1).cpu() for episode in episodes]
        return torch.cat(outputs).numpy()

    def combine(self, outputs: np.ndarray) -> np.ndarray:
        weights = np.divide(list(self.settings["heads"].values()), self.settings["head_scales"])
        return outputs @ weights.astype(np.float32)

    def predict(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Rewards of shape (steps, members), with the episodes' steps end to end."""
        return self.combine(self.predict_heads(episodes))

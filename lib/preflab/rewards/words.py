"""A reward from words, in the manner of Motif (Klissarov et al., 2023): a weight for each thing a step says.

A step says its action, the phrases that it brings into the text, and at an ending all that the text holds.
Few of these matter, so the weights have a sparse prior (the lasso; Tibshirani, 1996).
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from scipy import sparse
from torch import Tensor, nn

from preflab.data import Episode
from preflab.data.episodes.episode import action_in_words, observations_in_words
from preflab.data.labels.comparisons import Spans
from preflab.errors import InputError
from preflab.nn.phrases import N_FEATURES, features_of, flattened, phrases_of
from preflab.rewards.step_reward import PairLoss, StepReward
from preflab.seeds import stream

N_MEMBERS = 4  # each draws its own labels
LASSO = 0.1  # the cost of a weight of one logit, in nats for each square root of the number of pairs
N_ITERATIONS = 150


class WordReward(StepReward):
    kind = "word reward model"
    is_trained = False

    def __init__(self, *both_spaces: Space, ensemble_size: int, seed: int = 0, **shared: Any) -> None:
        super().__init__(*both_spaces, ensemble_size=N_MEMBERS, **shared)
        if not self.settings["use_next_observation"] or self.settings["bounded"]:
            raise InputError("structure 'words' needs use_next_observation, and cannot be bounded.")
        self.weights, self._seed = nn.Parameter(torch.zeros(N_FEATURES, N_MEMBERS), requires_grad=False), seed

    def features(self, episodes: Sequence[Episode]) -> sparse.csr_array:
        """A row for each step."""
        bags = [bag for episode in episodes for bag in self._said(episode)]
        features, bounds = flattened(bags)
        table = sparse.csr_array(
            (np.ones(len(features), np.float32), features, bounds), (len(bags), N_FEATURES)
        )
        table.sum_duplicates()
        return table.minimum(1)

    def _said(self, episode: Episode) -> list[bytes]:
        if (texts := observations_in_words(episode)) is None:
            raise InputError("structure 'words' needs an environment in words, with info['text'].")
        bags = []
        for step, (before, after) in enumerate(pairwise(set(phrases_of(text)) for text in texts)):
            parts = [features_of("step", "", "")] + [features_of("nothing new", "", "")] * (after <= before)
            parts += [features_of("new", x.heading, x.text) for x in after - before]
            if self.settings["use_action"]:
                parts.append(features_of("action", "", action_in_words(episode, step)))
            if episode.terminations[step]:
                parts += [features_of("end", "", ""), *(features_of("end", x.heading, x.text) for x in after)]
            bags.append(b"".join(parts))
        return bags

    def predict_heads(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Of any game in words, whatever its spaces."""
        return (self.features(episodes) @ self.weights.cpu().numpy())[..., None]

    def solve(self, pairs: Spans, loss: PairLoss) -> float:
        episodes, shown = pairs.episodes, pairs.shown_episodes()
        all_rows = np.flatnonzero(np.isin(np.arange(len(episodes)), shown).repeat(episodes.lengths))
        steps = self.features(episodes[shown])[np.searchsorted(all_rows, pairs.rows)]
        spans, sides = np.unique(
            np.c_[pairs.starts.ravel(), pairs.stops.ravel()], axis=0, return_inverse=True
        )
        members = np.concatenate([np.arange(start, stop) for start, stop in spans.tolist()])
        bounds = np.append(0, np.diff(spans).cumsum())
        sums = (
            sparse.csr_array((np.ones(len(members)), members, bounds), (len(spans), steps.shape[0])) @ steps
        )
        used = np.unique(sums.indices)
        draws = torch.from_numpy(stream(self._seed, "bootstrap").exponential(size=(N_MEMBERS, len(pairs))))
        sums, places = sums[:, used], torch.from_numpy(sides.reshape(-1, 2).T)
        self.weights[used] = lasso(
            sums, LASSO * len(pairs) ** 0.5, lambda x: (loss(*x.T[:, places].unbind(1)) * draws).sum()
        ).float()
        mean = torch.from_numpy(sums @ self.weights[used].mean(dim=1).numpy())
        return loss(*mean[places]).mean().item()


def lasso(sums: sparse.csr_array, cost: float, loss_of_scores: Callable[[Tensor], Tensor]) -> Tensor:
    """Each weight is a product of two with a ridge, which is the lasso made smooth (Hoff, 2017)."""
    squares = torch.from_numpy(sums.power(2).sum(axis=0))[:, None]
    # What recurs within a segment costs more. Its weight may be small, and a policy could repeat it for ever.
    costs = cost * (squares / torch.from_numpy(np.bincount(sums.indices))[:, None]).sqrt()
    pace = (squares + 10) ** -0.25  # or frequent features would set it for all
    factors = torch.zeros(2, sums.shape[1], N_MEMBERS, dtype=torch.float64)
    factors[0] = 1.0
    optimizer = torch.optim.LBFGS(
        [factors], max_iter=N_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        both = factors * pace
        scores = torch.from_numpy(sums @ both.prod(dim=0).numpy()).requires_grad_()
        (slopes,) = torch.autograd.grad(value := loss_of_scores(scores), scores)
        factors.grad = (torch.from_numpy(sums.T @ slopes.numpy()) * both.flip(0) + costs * both) * pace
        return value.detach() + (costs * both.square()).sum() / 2

    optimizer.step(objective)
    return (factors * pace).prod(dim=0)

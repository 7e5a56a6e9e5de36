"""A Bayesian linear reward, for few labels: r = g(s, a) + potential(s') - potential(s), or an ending's worth.

The potential is that of reward shaping (Ng et al., 1999). Each of the three terms is a weighted sum of plain
features. The ensemble is drawn from the Laplace approximation of the weights' posterior, so its members
differ wherever the labels leave the reward open (Sadigh et al., 2017).
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from preflab.data.labels.comparisons import Spans
from preflab.errors import InputError
from preflab.nn.weights import Standardizer
from preflab.rewards.feedback_losses import segment_sums
from preflab.rewards.step_reward import PairLoss, StepReward, Steps
from preflab.rewards.step_table import StepTable

N_MEMBERS = 128
MAX_OBSERVED = 128  # numbers. A fit's time grows with the cube of this
# Standard deviations in logits: of g by state, g by action, g's level, the potential, an ending by state and
# action, and an ending's level.
PRIORS = (
    (0.2, 0.05, 0.1, 0.2, 2.0, 30.0),  # the teacher cares where the agent is
    (0.01, 0.05, 0.1, 2.0, 2.0, 30.0),  # or about its progress
    (0.003, 0.003, 1.0, 0.003, 0.03, 1.0),  # or, where episodes end by themselves, only how long they last
)
AT_REST = 0.1  # no number changes by more than this share of its usual change
N_RELEVANCE_ROUNDS, RELEVANCE_ANCHOR = 5, 0.3
MAX_NEWTON_STEPS = 30


class LinearReward(StepReward):
    """Predicting takes about a gigabyte for a million steps."""

    kind = "linear reward model"
    is_trained, max_observed = False, MAX_OBSERVED

    def __init__(self, *both_spaces: Space, ensemble_size: int, seed: int = 0, **shared: Any) -> None:
        super().__init__(*both_spaces, ensemble_size=N_MEMBERS, **shared)
        if not self.settings["use_next_observation"] or self.settings["bounded"]:
            raise InputError("structure 'linear' needs use_next_observation, and cannot be bounded.")
        n_state, n_action = self.n_observed, self.n_inputs - 2 * self.n_observed - 1
        self._widths, self._seed = [n_state, n_action, n_state, 1], seed
        counts = torch.tensor([3 * n_state, 2 * n_action, 1, 3 * n_state, 2 * (n_state + n_action), 2])
        self._priors = torch.tensor(PRIORS).double().repeat_interleave(counts, dim=1)
        self.standardize, self.standardize_action = Standardizer(2 * n_state), Standardizer(2 * n_action)
        self.standardize_change = Standardizer(n_state)
        self.weights = nn.Parameter(torch.zeros(N_MEMBERS, self._priors.shape[1]), requires_grad=False)

    def fit_scaling(self, vectors: np.ndarray, images: np.ndarray | None) -> None:
        states, actions, changes, _ = torch.from_numpy(vectors).split_with_sizes(self._widths, dim=1)
        self.standardize.fit(_with_sizes(states))
        self.standardize_action.fit(_with_sizes(actions))
        self.standardize_change.fit(changes)

    def features(self, steps: Steps) -> Tensor:
        states, actions, changes, is_end = steps.vectors.split_with_sizes(self._widths, dim=1)
        before, after, one = self._of_state(states), self._of_state(states + changes), torch.ones_like(is_end)
        actions = self.standardize_action(_with_sizes(actions))
        going_on = torch.cat([before, actions, one, after - before], dim=1)
        # Coming to rest has a worth of its own, or the first landing would be taken for one more crash.
        is_moving = (changes.abs() > AT_REST * self.standardize_change.scale).any(dim=1, keepdim=True).float()
        where = after[:, : 2 * self.n_observed].tanh() * is_moving
        ending = torch.cat([where, actions.tanh(), is_moving, 1 - is_moving], dim=1)
        return torch.cat([going_on * (1 - is_end), ending * is_end], dim=1)

    def _of_state(self, states: Tensor) -> Tensor:
        """Each number, its absolute value, and a bowl about its mean, with which a peak can lie anywhere."""
        plain = self.standardize(_with_sizes(states))
        return torch.cat([plain, (plain[:, : self.n_observed].square() + 1).sqrt() / 2], dim=1)

    def forward(self, steps: Steps) -> Tensor:
        return (self.weights @ self.features(steps).T)[..., None]

    def solve(self, pairs: Spans, loss: PairLoss) -> float:
        table = StepTable(pairs.episodes, pairs.rows, self.inputs, self.history)
        self.fit_scaling(table.vectors(pairs.rows), None)
        sums = segment_sums(self.features(self.as_steps(table.take(pairs.rows))).double().T, pairs)
        return self.fit(sums.permute(1, 2, 0), loss)

    def fit(self, sums: Tensor, loss: PairLoss) -> float:
        """To the summed features of (pairs, 2, features). It gives the mean loss.

        Each prior gets a share of the members by how well it predicts the labels (Bayesian model averaging).
        """
        priors = self._priors if sums[..., -2:].any() else self._priors[:-1]  # those features mark endings
        first = [laplace(sums, loss, prior.square(), torch.zeros_like(prior)) for prior in priors]
        shares = torch.stack([posterior.log_evidence for posterior in first]).softmax(dim=0)
        ends = (N_MEMBERS * shares.cumsum(dim=0)).round().long()[:-1].tolist()
        generator = torch.Generator().manual_seed(self._seed)
        groups = self.weights.tensor_split(ends)
        for members, prior, posterior in zip(groups, priors, first, strict=True):
            if len(members):
                members.copy_(_with_relevance(sums, loss, prior, posterior).draw(len(members), generator))
        return loss(*(sums @ self.weights.mean(dim=0).double()).T).mean().item()


def structure_for_few_labels(observation_space: Space) -> str:
    """`linear` for a short vector of measurements. Cards, words and pixels need a network."""
    is_vector = isinstance(observation_space, spaces.Box) and len(observation_space.shape) <= 1
    return "linear" if is_vector and spaces.flatdim(observation_space) <= MAX_OBSERVED else "auto"


def _with_sizes(values: Tensor) -> Tensor:
    return torch.cat([values, values.abs()], dim=1)


class Posterior(NamedTuple):
    mode: Tensor
    factor: Tensor  # Cholesky's, of the precision
    log_evidence: Tensor

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Centred, so that their mean is the mode."""
        noise = torch.randn(count, len(self.mode), generator=generator).double()
        noise -= noise.mean(dim=0)
        return self.mode + torch.linalg.solve_triangular(self.factor, noise, upper=False, left=False)


def _with_relevance(sums: Tensor, loss: PairLoss, prior: Tensor, posterior: Posterior) -> Posterior:
    """Features that explain nothing fade (automatic relevance determination; Tipping, 2001)."""
    for _ in range(N_RELEVANCE_ROUNDS):
        seen = posterior.mode.square() + torch.cholesky_inverse(posterior.factor).diagonal()
        variances = (seen + RELEVANCE_ANCHOR * prior.square()) / (1 + RELEVANCE_ANCHOR)
        posterior = laplace(sums, loss, variances, posterior.mode)
    return posterior


def laplace(sums: Tensor, loss: PairLoss, variances: Tensor, weights: Tensor) -> Posterior:
    """By Newton's method, from `weights`."""
    differences = sums[:, 0] - sums[:, 1]

    def objective(weights: Tensor) -> Tensor:
        return loss(*(sums @ weights).T).sum() + (weights.square() / variances).sum() / 2

    for _ in range(MAX_NEWTON_STEPS):
        with torch.enable_grad():
            value = objective(weights := weights.detach().requires_grad_())
            (gradient,) = torch.autograd.grad(value, weights)
        # The curvature is Bradley-Terry's for any loss, since a hinge has none and others bend both ways.
        chances = torch.sigmoid(differences @ (weights := weights.detach()))
        precision = (differences.T * (chances * (1 - chances))) @ differences + (1 / variances).diag()
        step = torch.cholesky_solve(gradient[:, None], factor := torch.linalg.cholesky(precision))[:, 0]
        while step @ gradient > 1e-4 and not objective(weights - step) < value:
            step /= 2
        if not step @ gradient > 1e-4:
            break
        weights = weights - step
    log_evidence = -objective(weights) - factor.diagonal().log().sum() - variances.log().sum() / 2
    return Posterior(weights, factor, log_evidence)

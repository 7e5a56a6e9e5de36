"""Testing a reward model on episodes that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from preflab.protocols import RewardModel
from preflab.rewards.bradley_terry import RewardConfig, fit_reward
from preflab.rewards.comparisons import Comparisons


@dataclass(frozen=True)
class HeldOut:
    """Predictions for unseen pairs, ties left out, and for the steps of unseen episodes."""

    leads: np.ndarray  # (pairs, members): the left segment's score less the right one's
    left_won: np.ndarray  # (pairs,)
    learned_rewards: np.ndarray  # (steps,): the ensemble's mean
    true_rewards: np.ndarray | None  # (steps,)
    n_models: int
    true_leads: np.ndarray | None = None  # (pairs,)

    @classmethod
    def of(cls, model: RewardModel, comparisons: Comparisons, steps: np.ndarray | None = None) -> Self:
        """`model` on pairs that it was not fitted to. `steps` are the unseen rows; by default, all."""
        rewards, true = model.predict(comparisons.episodes), comparisons.episodes.rewards
        rows = slice(None) if steps is None else steps
        decisive = comparisons.is_decisive
        return cls(
            comparisons.leads(rewards)[decisive],
            comparisons.targets[decisive] == 1,
            rewards[rows].mean(axis=1),
            None if true is None else true[rows],
            n_models=1,
            true_leads=None if true is None else comparisons.leads(true)[decisive],
        )

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        true = [part.true_rewards for part in parts if part.true_rewards is not None]
        leads = [part.true_leads for part in parts if part.true_leads is not None]
        return cls(
            np.concatenate([part.leads for part in parts]),
            np.concatenate([part.left_won for part in parts]),
            np.concatenate([part.learned_rewards for part in parts]),
            np.concatenate(true) if true else None,
            n_models=len(parts),
            true_leads=np.concatenate(leads) if leads else None,
        )

    def __len__(self) -> int:
        return len(self.left_won)

    @property
    def probabilities(self) -> np.ndarray:
        """That the left segment wins, by the ensemble's mean reward."""
        return _sigmoid(self.leads.mean(axis=1))

    @property
    def is_correct(self) -> np.ndarray:
        lead = self.leads.mean(axis=1)
        return np.where(self.left_won, lead > 0, lead < 0)

    @property
    def accuracy(self) -> float:
        return float(self.is_correct.mean())

    @property
    def true_accuracy(self) -> float | None:
        """That of the true reward on the same pairs: a control for how easy and how clean they are."""
        if self.true_leads is None:
            return None
        return float(np.where(self.left_won, self.true_leads > 0, self.true_leads < 0).mean())

    @property
    def disagreement(self) -> np.ndarray:
        """For each pair, the standard deviation of the members' probabilities."""
        return _sigmoid(self.leads).std(axis=1)

    @property
    def calibration_error(self) -> float:
        """The mean gap between predicted and observed frequency, over ten bins of equal width."""
        bins = np.minimum(self.probabilities * 10, 9).astype(int)
        return float(np.abs(np.bincount(bins, self.probabilities - self.left_won)).sum() / len(self))

    @property
    def correlation(self) -> float | None:
        """Pearson's, of learned with true reward by step. None without a true reward that varies."""
        if self.true_rewards is None or not np.ptp(self.true_rewards) or not np.ptp(self.learned_rewards):
            return None
        return float(np.corrcoef(self.learned_rewards, self.true_rewards)[0, 1])


def cross_validate(comparisons: Comparisons, config: RewardConfig, min_pairs: int = 300) -> HeldOut | None:
    """Hold out one fold of episodes after another, until `min_pairs` are scored or no fold is left.

    A pair is scored only if all its steps are in the fold, by a model fitted to the pairs with no step
    in it. None where no fold has both kinds of pair.
    """
    episodes, parts = comparisons.episodes, list[HeldOut]()
    for fold, touches in enumerate(comparisons.folds.T):
        if sum(map(len, parts)) >= min_pairs:
            break
        inside = touches & (comparisons.folds.sum(axis=1) == 1)
        if comparisons.is_decisive[inside].any() and comparisons.is_decisive[~touches].any():
            model, _ = fit_reward(comparisons.select(~touches), config)
            steps = np.repeat(episodes.folds == fold, episodes.lengths)
            parts.append(HeldOut.of(model, comparisons.select(inside), steps))
    return HeldOut.pooled(parts) if parts else None


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(values / 2)) / 2

"""Testing a reward model on episodes that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from preflab.data.labels.comparisons import Comparisons
from preflab.errors import check_choice
from preflab.protocols import RewardModel
from preflab.rewards.feedback import Feedback
from preflab.rewards.reward_config import RewardConfig
from preflab.rewards.reward_training import fit_reward
from preflab.rewards.step_reward import StepReward


@dataclass(frozen=True)
class HeldOut:
    """Predictions for unseen pairs, ties left out, and for the steps of unseen episodes.

    Ratings and keypoints are tested as pairs too: of two segments or steps, which one got more?
    """

    leads: np.ndarray  # (pairs, members): the left segment's score less the right one's
    left_won: np.ndarray  # (pairs,)
    learned_rewards: np.ndarray  # (steps,): the ensemble's mean
    true_rewards: np.ndarray | None  # (steps,)
    n_models: int
    true_leads: np.ndarray | None = None  # (pairs,)
    questions: np.ndarray | None = None  # (pairs,): what each was asked

    @classmethod
    def of(
        cls, model: RewardModel, comparisons: Comparisons | Feedback, steps: np.ndarray | None = None
    ) -> Self:
        """`model` on labels that it was not fitted to. `steps` are the unseen rows; by default, all."""
        episodes, pairs = comparisons.episodes, Feedback.wrap(comparisons).pairs()
        is_unseen = np.zeros(episodes.n_steps, dtype=bool)
        is_unseen[slice(None) if steps is None else steps] = True
        is_needed = np.logical_or.reduceat(is_unseen, episodes.first_rows)
        for own in pairs.values():
            is_needed[own.shown_episodes()] = True
        needed = np.flatnonzero(is_needed)
        few = episodes.view(lambda index: episodes[int(needed[index])], episodes.lengths[needed])
        places = np.repeat(is_needed, episodes.lengths).cumsum() - 1  # of the dataset's rows among theirs

        if isinstance(model, StepReward):
            for question in pairs:
                if question.feedback_type == "attribute":
                    check_choice("The test labels' attribute", question.head, model.heads)
            outputs = model.predict_heads(few)
            rewards = model.combine(outputs)
            heads = dict(zip(model.heads, np.moveaxis(outputs, 2, 0), strict=True))
        else:
            rewards, heads = model.predict(few), {}
        true, none = episodes.rewards, np.zeros(0)
        leads = [
            replace(own, rows=places[own.rows]).leads(heads.get(q.head, rewards)) for q, own in pairs.items()
        ]
        return cls(
            np.concatenate([np.zeros((0, rewards.shape[1])), *leads]),
            np.concatenate([none, *(own.targets for own in pairs.values())]) == 1,
            rewards[places[is_unseen]].mean(axis=1),
            None if true is None else true[is_unseen],
            n_models=1,
            true_leads=None
            if true is None
            else np.concatenate([none, *(x.leads(true) for x in pairs.values())]),
            questions=np.repeat([str(question) for question in pairs], [len(own) for own in pairs.values()]),
        )

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        arrays: dict[str, Any] = {}
        for name in (field.name for field in fields(cls) if field.name != "n_models"):
            present = [getattr(part, name) for part in parts if getattr(part, name) is not None]
            arrays[name] = np.concatenate(present) if present else None
        return cls(**arrays, n_models=len(parts))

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
    def by_question(self) -> pd.DataFrame:
        table = pd.DataFrame({"feedback": self.questions, "right": self.is_correct})
        return table.groupby("feedback", sort=False)["right"].agg(pairs="size", accuracy="mean")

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


def cross_validate(
    comparisons: Comparisons | Feedback,
    config: RewardConfig,
    min_pairs: int = 300,
    *,
    checkpoints: Path | None = None,
) -> HeldOut | None:
    """Hold out one fold of episodes after another, until each question has `min_pairs` or no fold is left.

    A label is scored only if all its steps are in the fold, by a model fitted to the labels with no step
    in it. None where no fold has both kinds. The fits resume from the folder `checkpoints`.
    """
    feedback, episodes = Feedback.wrap(comparisons).used_by(config), comparisons.episodes
    parts: list[HeldOut] = []
    for fold in range(episodes.folds.max() + 1):
        if (HeldOut.pooled(parts).by_question["pairs"].min() if parts else 0) >= min_pairs:
            break
        test, training = feedback.within(fold), feedback.outside(fold)
        test = replace(test, parts={q: x for q, x in test.parts.items() if len(training.parts[q])})
        if test.pairs() and training.pairs():
            model, _ = fit_reward(
                training, config, checkpoint=checkpoints and checkpoints / f"fold-{fold}.pt"
            )
            parts.append(HeldOut.of(model, test, np.repeat(episodes.folds == fold, episodes.lengths)))
    return HeldOut.pooled(parts) if parts else None


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(values / 2)) / 2

"""PPO (Schulman et al., 2017) for a menu of actions that differs from step to step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.signal import lfilter
from torch import nn

from preflab.data import Episode
from preflab.errors import check_range
from preflab.nn.adam import Adam
from preflab.nn.checkpoints import check_finite
from preflab.policies.online.word_policy import Choice, WordPolicy
from preflab.protocols import Turn


@dataclass(frozen=True, kw_only=True)
class PPOSettings:
    """Named as in stable-baselines3."""

    gamma: float
    learning_rate: float = 3e-3  # at the start. It falls to a tenth
    gae_lambda: float = 0.9
    clip_range: float = 0.2
    ent_coef: float = 0.02  # at the start. It falls to zero
    n_epochs: int = 2
    batch_size: int = 512

    def __post_init__(self) -> None:
        check_range(0, learning_rate=self.learning_rate, clip_range=self.clip_range, ent_coef=self.ent_coef)
        check_range(0, 1, gae_lambda=self.gae_lambda)
        check_range(1, n_epochs=self.n_epochs, batch_size=self.batch_size)


class WordPPO(nn.Module):
    """As an actor it plays `policy`, and keeps what it read until it has learned from it."""

    def __init__(self, policy: WordPolicy, settings: PPOSettings) -> None:
        super().__init__()
        self.policy, self.settings, self.optimizer = policy, settings, Adam(policy.parameters())
        self._choices: dict[int, list[Choice]] = {}  # by the episode's number
        self._scale = 1.0

    def start(self, turn: Turn) -> None:
        self.policy.start(turn)
        self._choices[turn.episode] = []

    def end(self, turn: Turn, terminated: bool) -> None:
        self.policy.end(turn, terminated)

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        choices = self.policy.choose(turns)
        for turn, choice in zip(turns, choices, strict=True):
            self._choices[turn.episode].append(choice)
        return [choice.action for choice in choices]

    def remember_only(self, episodes: Sequence[Episode], rewards: Sequence[np.ndarray]) -> None:
        """It keeps no steps, but takes the size of their returns, so that the critic's stay near 1."""
        returns = [_discounted(own, self.settings.gamma)[0] for own in rewards]
        self._scale = float(np.abs(returns).max()) or 1.0

    def learn(self, played: Sequence[tuple[Episode, np.ndarray]], progress: float) -> None:
        """From the episodes just played, in the order of their numbers. `progress` runs from 0 to 1."""
        settings, by_episode, self._choices = self.settings, sorted(self._choices.items()), {}
        choices = [choice for _, own in by_episode for choice in own]
        advantages = np.concatenate(
            [self._advantages(*pair, own) for pair, (_, own) in zip(played, by_episode, strict=True)]
        )
        columns = [
            advantages + [x.value for x in choices],
            (advantages - advantages.mean()) / (advantages.std() + 1e-8),
            np.log([x.chances[x.place] for x in choices]),
        ]
        device = self.policy.embedding.device
        table = torch.tensor(np.array(columns), dtype=torch.float32, device=device)
        places = torch.tensor([[x.place] for x in choices], device=device)
        for _ in range(settings.n_epochs):
            for rows in torch.randperm(len(choices)).chunk(-(-len(choices) // settings.batch_size)):
                returns, advantage, old = table[:, rows]
                log_chances, values = self.policy([choices[row].reading for row in rows.tolist()])
                ratio = (log_chances.gather(1, places[rows])[:, 0] - old).exp()
                clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
                gain = torch.minimum(ratio * advantage, clipped * advantage)
                entropy = -(log_chances.exp() * log_chances.clamp(min=-100)).sum(dim=1)
                loss = (values - returns).square() - gain - settings.ent_coef * (1 - progress) * entropy
                gradients = torch.autograd.grad(loss.mean(), self.optimizer.trained)
                self.optimizer.step(gradients, settings.learning_rate * (1 - 0.9 * progress))
        check_finite(loss.sum().item(), "in the policy")

    def _advantages(self, episode: Episode, rewards: np.ndarray, choices: list[Choice]) -> np.ndarray:
        """Generalised advantage estimation. After a time limit, the last value stands in for the next."""
        gamma, values = self.settings.gamma, np.array([x.value for x in choices])
        following = np.append(values[1:], 0 if episode.terminations[-1] else values[-1])
        errors = rewards / self._scale + gamma * following - values
        return _discounted(errors, gamma * self.settings.gae_lambda)


def _discounted(values: np.ndarray, factor: float) -> np.ndarray:
    return lfilter([1], [1, -factor], values[::-1])[::-1]

"""The episodes that a live agent has played, and the reward that it is given for each step."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from preflab.data import Episode
from preflab.errors import InputError
from preflab.online.online_config import OnlineConfig
from preflab.protocols import RewardModel


class Experience:
    def __init__(self, config: OnlineConfig, given: list[Episode]) -> None:
        self._config, self.episodes, self.n_given = config, given, len(given)
        self.rewards: list[np.ndarray] = []  # of each episode, as the learner has them
        self.reward_of: Callable[[Episode], np.ndarray]
        self.n_forgotten = 0  # steps that were played, and not kept

    @property
    def n_steps(self) -> int:
        """Of the agent's own play."""
        return sum(map(len, self.episodes[self.n_given :])) + self.n_forgotten

    def relabel(self, reward_model: RewardModel | None) -> None:
        """Take up a new reward, scaled so that the steps so far have a root mean square of 1."""
        config, episodes = self._config, self.episodes
        raw = [self._raw_rewards(episode, reward_model) for episode in episodes]
        ended = [bool(episode.terminations[-1]) for episode in episodes]
        # Without the steps that terminate, each of which may be worth a hundred others.
        usual = np.concatenate(
            [x[: max(1, len(x) - is_ended)] for x, is_ended in zip(raw, ended, strict=True)]
        )
        # Where episodes end by themselves, the reward's level says whether going on is good.
        level = 0.0 if any(ended) else usual.mean()
        size = np.sqrt(np.mean((usual - level) ** 2))
        # An agent that pays in full for its first crashes shuns the ground, and never learns to land.
        # So the cap lifts with the steps of episodes that ended by themselves, and at last with all steps.
        n_ended = sum(len(episode) for episode in episodes[self.n_given :] if episode.terminations[-1])
        progress = max(n_ended / config.n_steps, (self.n_steps / config.n_steps) ** 4)
        left = max(1 - progress, 1e-3)
        floor = -np.inf if config.first_max_cost is None else -config.first_max_cost / left**3

        def scaled(rewards: np.ndarray) -> np.ndarray:
            return np.maximum((rewards - level) / (size if size > 1e-6 else 1), floor) + config.reward_shift

        kept = [] if config.relabel else self.rewards
        self.rewards = kept + list(map(scaled, raw[len(kept) :]))
        self.reward_of = lambda episode: scaled(self._raw_rewards(episode, reward_model))

    def reward_last(self) -> np.ndarray:
        self.rewards.append(self.reward_of(self.episodes[-1]))
        return self.rewards[-1]

    def _raw_rewards(self, episode: Episode, reward_model: RewardModel | None) -> np.ndarray:
        if self._config.reward == "true":
            if episode.rewards is None:
                raise InputError("reward is 'true', but the dataset has no rewards.")
            return episode.rewards
        if reward_model is None:
            return np.zeros(len(episode))
        return reward_model.predict([replace(episode, rewards=None)]).mean(axis=1)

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
        self._reward_of: Callable[[Episode], np.ndarray]

    @property
    def n_steps(self) -> int:
        """Of the agent's own play."""
        return sum(map(len, self.episodes[self.n_given :]))

    def relabel(self, reward_model: RewardModel | None) -> None:
        """Take up a new reward, scaled to a spread of 1 over all steps so far."""
        raw = [self._raw_rewards(episode, reward_model) for episode in self.episodes]
        everything = np.concatenate(raw)
        # Where episodes end by themselves, the reward's level says whether going on is good.
        can_end = any(episode.terminations[-1] for episode in self.episodes)
        level, spread = 0.0 if can_end else everything.mean(), everything.std() or 1.0

        def scaled(rewards: np.ndarray) -> np.ndarray:
            return (rewards - level) / spread + self._config.reward_shift

        kept = [] if self._config.relabel else self.rewards
        self.rewards = kept + list(map(scaled, raw[len(kept) :]))
        self._reward_of = lambda episode: scaled(self._raw_rewards(episode, reward_model))

    def reward_last(self) -> np.ndarray:
        self.rewards.append(self._reward_of(self.episodes[-1]))
        return self.rewards[-1]

    def _raw_rewards(self, episode: Episode, reward_model: RewardModel | None) -> np.ndarray:
        if self._config.reward == "true":
            if episode.rewards is None:
                raise InputError("reward is 'true', but the dataset has no rewards.")
            return episode.rewards
        if reward_model is None:
            return np.zeros(len(episode))
        return reward_model.predict([replace(episode, rewards=None)]).mean(axis=1)

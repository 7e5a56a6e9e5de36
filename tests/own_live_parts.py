"""A task with no reward at all, and teachers for it, written as a user would."""

import gymnasium as gym
import numpy as np

from preflab.data import Label
from preflab.data.labels.locator import Locator


class Slider(gym.Env):
    """A point that is pushed along a line. Nothing pays, and nothing ends."""

    def __init__(self, is_discrete=False, pay=0.0):
        self.observation_space = gym.spaces.Box(-1, 1, (1,))
        self.action_space = gym.spaces.Discrete(2, start=1) if is_discrete else gym.spaces.Box(0, 2, (1,))
        self.is_discrete, self.pay = is_discrete, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-0.5, 0.5, 1).astype(np.float32)
        return self.place, {}

    def step(self, action):
        push = 2 * action - 3 if self.is_discrete else action - 1
        self.place = np.clip(self.place + 0.3 * push, -1, 1).astype(np.float32)
        return self.place, self.pay * float(self.place[0]), False, False, {}


class PrefersLeft:
    asked = []  # noqa: RUF012
    side = -1

    def __init__(self, episodes):
        assert episodes.rewards is None
        self.locator = Locator(episodes)
        self.places = self.side * np.concatenate([episode.observations[1:, 0] for episode in episodes])

    def label(self, queries):
        self.asked += [query.id for query in queries]
        return [
            Label(query_id=x.id, annotator="a", value=self.answer(x), source="script", time=0)
            for x in queries
        ]

    def answer(self, query):
        first, second = (self.places[rows].sum() for rows in self.locator.rows(query))
        return "left" if first > second else "right" if second > first else "tie"


class PrefersRight(PrefersLeft):
    side = 1

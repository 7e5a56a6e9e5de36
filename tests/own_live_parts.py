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


class Signposts(gym.Env):
    """A sign says which way leads on. Two right turns win, and a wrong one loses."""

    observation_space, action_space = gym.spaces.Discrete(10**6), gym.spaces.Discrete(3)

    def __init__(self, places=("left", "right", "ahead")):
        self.places = places

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.n_right = 0
        return self.observe("")

    def step(self, action):
        is_right = action == self.way
        self.n_right += is_right
        has_won = self.n_right == 2
        observation, info = self.observe("You are home." if has_won else "" if is_right else "You are lost.")
        return observation, float(has_won), has_won or not is_right, False, info | {"is_success": has_won}

    def observe(self, news):
        self.way, other = self.np_random.permutation(3)[:2]
        text = f"The sign points {self.places[self.way]}. A crow flies {self.places[other]}. {news}"
        labels = [f"go {place}" for place in self.places]
        return self.np_random.integers(10**6), {"text": text, "action_labels": labels}


class MoreSignposts(Signposts):
    pass

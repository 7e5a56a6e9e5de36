"""Parts written as a user would write them, outside the package."""

import zlib

import gymnasium as gym
import numpy as np

from preflab.data import Label
from preflab.protocols import Completion


class Corridor(gym.Env):
    """Walk right to reach the end. It has no time limit, and reuses its observation array."""

    def __init__(self, size=5):
        self.size, self.cell = size, np.zeros(1, dtype=np.float32)
        self.observation_space = gym.spaces.Dict(
            {"cell": gym.spaces.Box(0, size, (1,)), "is_odd": gym.spaces.Discrete(2)}
        )
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell[0] = 0
        return self.observe()

    def step(self, action):
        self.cell[0] = max(0, self.cell[0] + (1 if action else -1))
        observation, info = self.observe()
        return observation, -1.0, bool(self.cell[0] == self.size), False, info

    def observe(self):
        return {"cell": self.cell, "is_odd": int(self.cell[0] % 2)}, {
            "text": f"You are in cell {self.cell[0]:g}."
        }


def go_right(observation):
    return 1


class GoLeft:
    def act(self, turns):
        return [0] * len(turns)


class FirstIsBest:
    def __init__(self, episodes):
        self.episodes = episodes

    def label(self, queries):
        return [
            Label(query_id=query.id, annotator="first", value="left", source="script") for query in queries
        ]


class Doors(gym.Env):
    """The text says which door has the prize. Success earns less than failure."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, weights=None):
        self.weights = weights

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize = int(self.np_random.integers(2))
        return self.prize, self.describe() | {"goal": "Find the prize."}

    def step(self, action):
        won = action == self.prize
        return self.prize, float(not won), won, False, self.describe() | {"is_success": won}

    def describe(self):
        text = f"The prize is {['left', 'right'][self.prize]}."
        return {"text": text, "action_labels": ["go left", "go right"], "action_weights": self.weights}


class Lamps(gym.Env):
    """Pixels in colour. It pays to choose the side that is lit."""

    observation_space, action_space = gym.spaces.Box(0, 255, (20, 30, 3), np.uint8), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.light(), {}

    def step(self, action):
        reward, self.count = float(action == self.side), self.count + 1
        return self.light(), reward, False, self.count == 6, {}

    def light(self):
        self.side, image = self.np_random.integers(2), np.zeros((20, 30, 3), np.uint8)
        image[5:15, 15 * self.side :][:, :15, 0] = 255
        return image


class Fickle:
    """A language model whose scores are a hash of the prompt. Tiny models judge every pair a tie."""

    def generate(self, prompts):
        return [Completion(text=f"Thought {zlib.crc32(str(prompt).encode())}.") for prompt in prompts]

    def score(self, prompts, options):
        streams = [np.random.default_rng(zlib.crc32(str(prompt.messages).encode())) for prompt in prompts]
        return [-rng.exponential(size=len(own)) for rng, own in zip(streams, options, strict=True)]


def shout(game, shows_map):
    return game.rules.upper()


class OldStep(Doors):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated, info


class OldReset(Doors):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class Unseeded(Doors):
    def reset(self, *, seed=None, options=None):
        return super().reset()


class Spaceless(gym.Env):
    observation_space = gym.spaces.Discrete(2)


class Silent:
    def label(self, queries):
        pass

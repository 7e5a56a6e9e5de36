"""An environment: a day in a room with a heater, an hour a step."""

import gymnasium as gym
import numpy as np


class Room(gym.Env):
    """An observation is the temperature inside and outside. Action 1 heats, and 0 does not."""

    observation_space = gym.spaces.Box(-50, 50, (2,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour = 0
        self.inside, self.outside = self.np_random.uniform([14, -5], [24, 10])
        return self.observe()

    def step(self, action):
        self.hour += 1
        self.inside += 0.05 * (self.outside - self.inside) + 2 * action
        observation, info = self.observe()
        return observation, -abs(self.inside - 21), False, self.hour == 24, info

    def observe(self):
        # The words are optional. With them, language models can act and judge here.
        words = {
            "text": f"It is {self.inside:.0f} degrees inside, and {self.outside:.0f} outside.",
            "action_labels": ["leave the heater off", "heat"],
            "goal": "Keep the room at 21 degrees.",
        }
        return np.array([self.inside, self.outside], dtype=np.float32), words

"""A learned reward in place of an environment's own, for online training."""

import copy
from collections import deque
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np

from preflab.data import Episode
from preflab.data.episodes.trees import is_image, stack
from preflab.errors import InputError
from preflab.files import StrPath
from preflab.protocols import RewardModel
from preflab.rewards.reward_loading import load_reward
from preflab.rewards.step_reward import StepReward


class RewardWrapper(gym.Wrapper):
    """Pays the ensemble's mean, exactly as `relabel` would. The environment's own is `info["true_reward"]`.

    A reward model of your own is given the whole episode so far, or as many earlier steps as its `history`.
    """

    def __init__(self, env: gym.Env, reward_model: RewardModel | StrPath) -> None:
        super().__init__(env)
        model: Any = reward_model if isinstance(reward_model, RewardModel) else load_reward(reward_model)
        self._draws = getattr(model, "modality", None) == "pixels" and not is_image(env.observation_space)
        if isinstance(model, StepReward):
            model.check_spaces(env.observation_space, env.action_space, env.spec.id if env.spec else "env")
            if model.history is None:
                raise InputError(f"{model.name} scores whole chunks, so it needs steps that are yet to come.")
        if self._draws and env.render_mode != "rgb_array":
            raise InputError("This reward reads rendered frames. Make env with render_mode='rgb_array'.")
        self.reward_model, history = model, getattr(model, "history", None)
        self._actions: deque[Any] = deque(maxlen=None if history is None else history + 1)
        self._seen: deque[Any] = deque(maxlen=None if history is None else history + 2)

    def reset(self, **options: Any) -> tuple[Any, dict]:
        observation, info = self.env.reset(**options)
        self._actions.clear()
        self._seen.clear()
        self._see(observation, info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, true_reward, terminated, truncated, info = self.env.step(action)
        self._actions.append(copy.deepcopy(action))
        label = self._labels.get(action) if np.isscalar(action) else None
        self._see(observation, info)
        observations, texts, frames = zip(*self._seen, strict=True)
        is_last = np.arange(len(self._actions)) == len(self._actions) - 1
        recent = Episode(
            observations=stack(self.observation_space, observations),
            actions=stack(self.action_space, self._actions),
            terminations=is_last & bool(terminated),
            truncations=is_last & bool(truncated),
            texts=None if None in texts else texts,
            frames=np.stack(frames) if self._draws else None,
            infos={"action_labels": [label]} if label and len(self._actions) == 1 else {},
        )
        reward = float(np.mean(self.reward_model.predict([recent])[-1]))
        return observation, reward, terminated, truncated, info | {"true_reward": float(true_reward)}

    def _see(self, observation: Any, info: dict) -> None:
        labels = info.get("action_labels")
        actions = info.get("admissible", count(getattr(self.action_space, "start", 0)))
        self._labels = {} if labels is None or actions is None else dict(zip(actions, labels, strict=False))
        frame = np.array(self.env.render()) if self._draws else None
        self._seen.append((copy.deepcopy(observation), info.get("text"), frame))

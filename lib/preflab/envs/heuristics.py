"""Simple controllers that play well, as functions from an observation to an action."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from preflab.errors import InputError


def _lander(env: gym.Env, observation: np.ndarray) -> Any:
    from gymnasium.envs.box2d.lunar_lander import heuristic

    return heuristic(env, observation)


def _cart_pole(env: gym.Env, observation: np.ndarray) -> int:
    return int(observation @ [0.1, 0.3, 3.0, 1.0] > 0)


def _mountain_car(env: gym.Env, observation: np.ndarray) -> int:
    return 2 if observation[1] > 0 else 0


def _continuous_mountain_car(env: gym.Env, observation: np.ndarray) -> list[float]:
    return [1.0 if observation[1] > 0 else -1.0]


def _pendulum(env: gym.Env, observation: np.ndarray) -> list[float]:
    cos, sin, speed = observation
    if cos > 0.85:
        return [np.clip(-10 * sin - 2 * speed, -2, 2)]
    missing_energy = 15 * (1 - cos) - speed**2 / 2
    return [np.clip(missing_energy * speed, -2, 2)]


_BY_CLASS = {
    "LunarLander": _lander,
    "CartPoleEnv": _cart_pole,
    "MountainCarEnv": _mountain_car,
    "Continuous_MountainCarEnv": _continuous_mountain_car,
    "PendulumEnv": _pendulum,
}


def heuristic_for(env: gym.Env) -> Callable[[Any], Any]:
    name = type(env.unwrapped).__name__
    if name not in _BY_CLASS:
        raise InputError(
            f"actor 'heuristic' cannot play {env.spec.id if env.spec else name}. It knows LunarLander, "
            "CartPole, MountainCar and Pendulum. Use 'random', a saved policy or your own module:name."
        )
    return lambda observation: _BY_CLASS[name](env, observation)

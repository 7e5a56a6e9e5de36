"""Simple controllers that play well, as functions from an observation to an action."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from preflab.envs.games.physics import CartPole, LunarLander
from preflab.errors import InputError


def _mountain_car(observation: np.ndarray) -> int:
    return 2 if observation[1] > 0 else 0


def _continuous_mountain_car(observation: np.ndarray) -> list[float]:
    return [1.0 if observation[1] > 0 else -1.0]


def _pendulum(observation: np.ndarray) -> list[float]:
    cos, sin, speed = observation
    if cos > 0.85:
        return [np.clip(-10 * sin - 2 * speed, -2, 2)]
    missing_energy = 15 * (1 - cos) - speed**2 / 2
    return [np.clip(missing_energy * speed, -2, 2)]


_BY_CLASS: dict[str, Callable[[gym.Env], Callable[[Any], Any]]] = {
    "LunarLander": lambda env: LunarLander(env).expert,
    "CartPoleEnv": lambda env: CartPole(env).expert,
    "MountainCarEnv": lambda _: _mountain_car,
    "Continuous_MountainCarEnv": lambda _: _continuous_mountain_car,
    "PendulumEnv": lambda _: _pendulum,
}


def heuristic_for(env: gym.Env) -> Callable[[Any], Any]:
    name = type(env.unwrapped).__name__
    if name not in _BY_CLASS:
        raise InputError(
            f"actor 'heuristic' cannot play {env.spec.id if env.spec else name}. It knows LunarLander, "
            "CartPole, MountainCar and Pendulum. Use 'random', a saved policy or your own module:name."
        )
    return _BY_CLASS[name](env)

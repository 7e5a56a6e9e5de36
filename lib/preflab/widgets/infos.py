"""What `rollouts` notes in an episode's infos. Other datasets use the same names for other things."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from preflab.data import EnvRecipe, Episode
from preflab.envs.games.built_in import game_name
from preflab.widgets.traces import describe

# Gymnasium's games note no outcome. This is what their end means, after a last reward below, at or above 0.
_ENDINGS = {
    "Blackjack": ("lost", "drawn", "won"),
    "CartPole": ("lost",) * 3,
    **dict.fromkeys(["FrozenLake", "FrozenLake8x8"], ("lost", "lost", "won")),
    **dict.fromkeys(["LunarLander", "LunarLanderContinuous"], ("lost", "lost", "won")),
    **dict.fromkeys(
        ["Acrobot", "CliffWalking", "MountainCar", "MountainCarContinuous", "Taxi"], ("won",) * 3
    ),
}


def goal(episode: Episode) -> str:
    value = episode.infos.get("goal")
    return value if isinstance(value, str) else ""


def outcome(episode: Episode, env: EnvRecipe | None) -> str:
    """Won, lost or out of time; only "ended" where nothing tells which."""
    won, died = (_flag(episode, name) for name in ("success", "death"))
    if won or died:
        return "won" if won else "lost"
    if not episode.terminations[-1]:
        return "out of time" if episode.truncations[-1] else "cut off"
    if won is not None:
        return "lost"
    endings = _ENDINGS.get(game_name(env.name)) if env and ":" not in env.name else None
    if endings is None or episode.rewards is None:
        return "ended"
    return endings[int(np.sign(episode.rewards[-1])) + 1]


def _flag(episode: Episode, name: str) -> bool | None:
    value = episode.infos.get(name)
    return bool(value) if isinstance(value, bool | np.bool_) else None


def per_step(episode: Episode, name: str) -> Sequence[Any] | np.ndarray:
    """An entry for each step, or none at all."""
    values = episode.infos.get(name)
    if isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.ndim == 1):
        return values if len(values) == len(episode) else ()
    return ()


def text_at(episode: Episode, name: str, step: int) -> str:
    values = per_step(episode, name)
    return values[step] if step < len(values) and isinstance(values[step], str) else ""


def action_at(episode: Episode, step: int) -> str:
    return text_at(episode, "action_labels", step) or describe(episode.actions, step)

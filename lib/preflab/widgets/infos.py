"""What `rollouts` notes in an episode's infos. Other datasets use the same names for other things."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from preflab.data import Episode
from preflab.widgets.traces import describe


def goal(episode: Episode) -> str:
    value = episode.infos.get("goal")
    return value if isinstance(value, str) else ""


def outcome(episode: Episode) -> str:
    for name in ("success", "death"):
        value = episode.infos.get(name)
        if isinstance(value, bool | np.bool_) and value:
            return name
    return "ended" if episode.terminations[-1] else "cut off"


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

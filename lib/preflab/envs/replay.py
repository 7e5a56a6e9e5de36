"""Frames of an episode: the stored ones, or else drawn by playing its actions again."""

import os
import threading
from functools import lru_cache
from operator import itemgetter
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from preflab.data import Episode, Episodes
from preflab.data.episodes.trees import leaves, map_leaves
from preflab.envs.make import dataset_env, make_env
from preflab.errors import InputError

# Effects such as a lander's exhaust fade only when drawn, so a few frames are drawn and thrown away.
WARM_UP_FRAMES = 8


class NotRenderable(InputError):
    """The dataset has no frames and no way to draw any."""


def replay_frames(
    episodes: Episodes,
    index: int,
    start: int = 0,
    stop: int | None = None,
    width: int | None = None,
    every: int = 1,
) -> np.ndarray:
    """Frames of observations `start` to `stop` inclusive, at most `width` pixels wide."""
    episode = episodes[index]
    wanted = range(start, (len(episode) if stop is None else stop) + 1, every)
    if episode.frames is not None:
        return np.stack([_shrink(episode.frames[step], width) for step in wanted])
    if episode.seed is None:
        raise NotRenderable(f"{episodes.name} has no frames, and no reset seed to replay them from.")
    env = _drawing_env(episodes, threading.get_ident())
    frames = []
    observation, _ = env.reset(seed=episode.seed, options=episode.infos.get("reset_options"))
    for step in range(wanted[-1] + 1):
        if step:
            observation, *_ = env.step(_plain(map_leaves(itemgetter(step - 1), episode.actions)))
        _check_observation(observation, episode, step, episodes.name)
        if step in wanted:
            frames.append(_shrink(_render(env), width))
        elif start - WARM_UP_FRAMES <= step < start:
            _render(env)
    return np.stack(frames)


@lru_cache(maxsize=2)
def _drawing_env(episodes: Episodes, thread: int) -> gym.Env:
    """Kept for the next clip: a discarded environment holds its picture until a full garbage collection."""
    # pygame would otherwise greet, and look for a sound card that a server lacks.
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if episodes.env is None:
        raise NotRenderable(f"{episodes.name} has no frames, and names no environment to draw them.")
    played = episodes.view(episodes.__getitem__)
    played.eval_env = None
    try:
        env = make_env(dataset_env(played), render_mode="rgb_array")
    except InputError as error:
        if isinstance(error.__cause__, TypeError) and "render_mode" in str(error.__cause__):
            raise NotRenderable(f"{episodes.env.name} does not draw: it takes no render_mode.") from error
        raise NotRenderable(str(error)) from error
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise NotRenderable(f"{episodes.env.name} has no rgb_array render mode.")
    return env


def _render(env: gym.Env) -> np.ndarray:
    try:
        frame: Any = env.render()
    except NotImplementedError:
        frame = None
    except Exception as error:  # Each graphics library has errors of its own.
        raise NotRenderable(f"The environment cannot draw on this machine: {error}") from error
    if np.ndim(frame) < 2:
        raise NotRenderable("The environment does not draw: it has no render method that returns a picture.")
    return np.asarray(frame, dtype=np.uint8)


def _plain(action: Any) -> Any:
    return action.item() if isinstance(action, np.generic) else action


def _check_observation(observation: Any, episode: Episode, step: int, dataset: str) -> None:
    if step == len(episode) and not episode.final_observation_known:
        return
    for seen, stored in zip(leaves(observation), leaves(episode.observations), strict=True):
        if isinstance(seen, str):
            is_same = seen == stored[step]
        else:
            is_same = np.shape(seen) == np.shape(stored[step]) and np.allclose(seen, stored[step], atol=1e-3)
        if not is_same:
            raise InputError(
                f"Replaying an episode of {dataset} departs from its stored observations at step {step}, "
                "so a clip would show something else. Store frames or videos with the dataset."
            )


def _shrink(frame: np.ndarray, width: int | None) -> np.ndarray:
    height, full_width = frame.shape[:2]
    if width is None or width >= full_width:
        return frame
    size = (width, max(1, round(height * width / full_width)))
    return np.asarray(Image.fromarray(frame).resize(size, Image.Resampling.BOX))

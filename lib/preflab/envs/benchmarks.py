"""The offline benchmarks' environments: D4RL's tasks by their names, Atari, and normalised scores."""

import importlib
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from PIL import Image

from preflab.data import EnvRecipe, Episodes
from preflab.errors import InputError, warn

ATARI_PREFIX = "ALE/"
ATARI_SIDE = 84


class Task(NamedTuple):
    env_id: str | None
    returns: tuple[float, float]  # D4RL's, of random play and of an expert


# v4, because v5 changes the bodies and rewards that D4RL's data has.
D4RL_TASKS = {
    "hopper": Task("Hopper-v4", (-20.272305, 3234.3)),
    "walker2d": Task("Walker2d-v4", (1.629008, 4592.3)),
    "halfcheetah": Task("HalfCheetah-v4", (-280.178953, 12135.0)),
    "antmaze": Task(None, (0.0, 1.0)),
    "pen": Task("AdroitHandPen-v1", (96.262799, 3076.833102)),
    "door": Task("AdroitHandDoor-v1", (-56.512833, 2880.569309)),
    "hammer": Task("AdroitHandHammer-v1", (-274.856578, 12794.134825)),
}
_D4RL_NAME = re.compile(rf"({'|'.join(D4RL_TASKS)})-[a-z-]+-v\d")
_ROBOTICS_ID = re.compile(r"AdroitHand|(Point|Ant)Maze_|FrankaKitchen|Fetch[A-Z]|Hand(Reach|Manipulate)")
_PALM_TO_OBJECT = {"door": lambda x: x[35:38], "hammer": lambda x: x[33:36] - x[36:39]}


def d4rl_family(name: str) -> str | None:
    """`hopper` for `hopper-medium-v2`."""
    return found[1] if (found := _D4RL_NAME.fullmatch(name)) else None


def reference_returns_of(
    episodes: Episodes, env: EnvRecipe, given: Sequence[float] | None
) -> tuple[float, float] | None:
    """The returns that score 0 and 100: those given, or D4RL's for its names, or else the dataset's own."""
    if given is not None:
        if len(given) != 2 or not given[0] < given[1]:
            raise InputError(f"reference_returns must be a lower and a higher return, not {list(given)}.")
        return given[0], given[1]
    if family := d4rl_family(env.name):
        return D4RL_TASKS[family].returns
    own = episodes.eval_env or episodes.env
    if own in (None, env, replace(env, name=env.name.rpartition(":")[2])):
        return episodes.reference_returns
    if own and episodes.reference_returns:
        warn(
            f"The reference returns of {episodes.name} hold only for {own.name} with its arguments and step "
            "limit, so there is no normalized_score. Give reference_returns."
        )
    return None


def normalized_score(returns: np.ndarray, reference_returns: tuple[float, float]) -> np.ndarray:
    """D4RL's scale, on which the two reference returns score 0 and 100. It is not clipped."""
    low, high = reference_returns
    return 100 * (returns - low) / (high - low)


def make_registered(name: str, **options: Any) -> gym.Env:
    """`gym.make`, which also knows D4RL's names, and the ids that the extras register."""
    family = d4rl_family(name)
    env_id = D4RL_TASKS[family].env_id if family else name
    if env_id is None:
        raise InputError(
            f"env {name!r} has no equal in Gymnasium, whose mazes have another ant and other coordinates. "
            "Give your own as module:name."
        )
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")  # the default would open a window to draw in
    if env_id.startswith(ATARI_PREFIX):
        _import_extra("ale_py", "atari", name)
        return gym.make(env_id, **options) if "obs_type" in options else _small_atari(env_id, options)
    is_unknown = env_id not in gym.registry and ":" not in env_id
    if is_unknown and ("NoFrameskip-v" in env_id or {"game", "obs_type"} <= options.keys()):
        _import_extra("ale_py", "atari", name)  # Atari's older ids
    if is_unknown and _ROBOTICS_ID.match(env_id):
        _import_extra("gymnasium_robotics", "mujoco", name)
    entry_point = str(getattr(gym.registry.get(env_id), "entry_point", ""))
    if "gymnasium_robotics" in entry_point or ".mujoco." in entry_point:
        mujoco = _import_extra("mujoco", "mujoco", name)
        mujoco.set_mju_user_warning(mujoco.get_mju_user_warning() or _warn_of_physics)
    # By its spec, since an older version's id draws a warning.
    env = gym.make(gym.spec(env_id) if family else env_id, **options)
    return D4RLReward(env, family) if family in _PALM_TO_OBJECT else env


class D4RLReward(gym.Wrapper):
    """D4RL charges a tenth of the palm's distance from its object, where Gymnasium-Robotics pays it."""

    def __init__(self, env: gym.Env, family: str) -> None:
        super().__init__(env)
        self._offset = _PALM_TO_OBJECT[family]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward = float(reward) - 0.2 * float(np.linalg.norm(self._offset(observation)))
        return observation, reward, terminated, truncated, info


def _small_atari(env_id: str, options: dict[str, Any]) -> gym.Env:
    def shrink(screen: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(screen).resize((ATARI_SIDE, ATARI_SIDE), Image.Resampling.BOX))

    # Atari has a limit of its own, 108,000 frames.
    options = options | {"max_episode_steps": options.get("max_episode_steps") or 27_000}
    space = gym.spaces.Box(0, 255, (ATARI_SIDE, ATARI_SIDE), np.uint8)
    return gym.wrappers.TransformObservation(gym.make(env_id, obs_type="grayscale", **options), shrink, space)


def _warn_of_physics(message: str) -> None:
    """MuJoCo would write a log file, and say of each new environment that Gymnasium's XML is deprecated."""
    if "deprecated" not in message:
        warnings.warn(f"MuJoCo: {message}", RuntimeWarning, stacklevel=2)


def _import_extra(module: str, extra: str, name: str) -> Any:
    try:
        with redirect_stderr(StringIO()):  # gymnasium_robotics prints a notice about other tasks
            return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"env {name!r} needs the {extra} extra ({error}). "
            "preflab doctor gives the command that installs it. "
            f'In a clone of preflab, run: pip install -c constraints.txt -e ".[{extra}]"'
        ) from error

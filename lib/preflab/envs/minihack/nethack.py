"""One NetHack process, driven by keys. All that depends on the insides of nle and minihack is here."""

import shutil
import subprocess
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator
from nle import nethack

from preflab.envs.minihack.goals import PREFIX
from preflab.errors import InputError, suggest

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # about pkg_resources
    from minihack import base
    from minihack.envs.keyroom import MiniHackKeyDoor

TIMEOUT, RUNNING, DEATH, SUCCESS = -1, 0, 1, 2  # nle's end_status
ESCAPE = "\x1b"
# Arguments of minihack that would undo the seed, or that shape an observation which we do not use.
_FIXED_ARGUMENTS = {"seeds", "fix_moon_phase", "observation_keys", "obs_crop_h", "obs_crop_w", "obs_crop_pad"}
_CAUSES_OF_DEATH = {
    "BURNING": "burned to death",
    "DROWNING": "drowned",
    "POISONING": "died of poison",
    "STARVING": "starved",
    "STONING": "turned to stone",
}


@dataclass(frozen=True, slots=True)
class Item:
    letter: str
    kind: int  # NetHack's object class
    text: str


@dataclass(frozen=True, slots=True)
class Scene:
    """What the player knows at one moment."""

    glyphs: np.ndarray
    chars: np.ndarray
    stats: list[int]  # nle's blstats
    inventory: tuple[Item, ...]
    message: str

    @property
    def position(self) -> tuple[int, int]:
        return self.stats[nethack.NLE_BL_X], self.stats[nethack.NLE_BL_Y]


def check_task(name: str) -> None:
    known = [task for task in gym.registry if task.startswith(PREFIX)]
    if name not in known:
        raise InputError(f"env {name!r} is not a MiniHack task. {suggest(name, known)}")


class Game:
    def __init__(self, name: str, step_limit: int | None, kwargs: dict[str, Any]) -> None:
        if fixed := sorted(_FIXED_ARGUMENTS & kwargs.keys()):
            raise InputError(f"env_kwargs cannot set {fixed[0]!r} for a MiniHack task.")
        spec = gym.spec(name)
        task = _repaired(str(spec.entry_point))
        self._env = env = task(**(spec.kwargs | kwargs), observation_keys=(), fix_moon_phase=True)
        if step_limit is not None:
            env._max_episode_steps = step_limit
        self.step_limit: int = env._max_episode_steps
        self.character: str = env.character
        self.completes_unlocking = isinstance(env, MiniHackKeyDoor)
        self.commands = frozenset(map(chr, env.actions))
        # The game's questions may need answers that are not among the task's commands.
        env.actions = (*env.actions, *(code for code in range(128) if chr(code) not in self.commands))
        self._index = {chr(code): index for index, code in enumerate(env.actions)}
        self._recorder = env.nethack.step = _Recorder(env.nethack)
        self.status = RUNNING

    def reset(self, seed: int) -> None:
        self._env.seed(seed, seed, reseed=False)  # reset(seed=...) does not reach NetHack
        self._env._frozen_steps = 0  # or the last episode's idle keys would add to this one's penalty
        self._env.reset()
        self._recorder.messages.clear()
        self._recorder.record()
        self.status = RUNNING

    def play(self, keys: str) -> float:
        """Give a command and the answers to its questions, and leave no question open."""
        self._recorder.messages.clear()
        reward = self._press(keys[0])
        # Asked for an item, NetHack first offers what is underfoot: a corpse, a fountain.
        while keys[1:] and "[yn" in self._question():
            reward += self._press("n")
        for key in keys[1:]:
            if self._question():  # a refused command asks nothing, and an answer would be a new command
                reward += self._press(key)
        while self._question():
            reward += self._press(ESCAPE)
        return reward

    def scene(self) -> Scene:
        glyphs, chars, stats, *inventory = self._recorder.latest
        if self.status == DEATH:
            stats[nethack.NLE_BL_HP] = 0
        return Scene(glyphs, chars, stats, _items(*inventory), " ".join(self._recorder.messages))

    def cause_of_death(self) -> str:
        return _CAUSES_OF_DEATH.get(self._env.nethack.how_done().name, "died")

    def close(self) -> None:
        self._env.close()

    def _press(self, key: str) -> float:
        _, reward, _, _, info = self._env.step(self._index[key])
        self.status = int(info["end_status"])
        return reward

    def _question(self) -> str:
        is_asking = self.status == RUNNING and self._recorder.is_asking()
        return self._recorder.message() if is_asking else ""


class _Recorder:
    """Stands in for NetHack's `step`, since nle skips all but a turn's last message, and zeroes a death."""

    def __init__(self, process: Any) -> None:
        self._step = process.step
        self._buffers = process._obs_buffers
        self.messages: list[str] = []

    def __call__(self, key: int) -> Any:
        result = self._step(key)
        self.record()
        return result

    def record(self) -> None:
        seen = self._buffers
        if not seen["blstats"][nethack.NLE_BL_HPMAX]:  # not yet begun, or zeroed
            return
        message = self.message()
        is_news = message not in ("", "Never mind.", *self.messages[-1:])
        if is_news and not self.is_asking():
            self.messages.append(message)
        is_over = seen["program_state"][0]
        if not is_over:  # or the closing menus would have wiped the map
            self.latest = (
                seen["glyphs"].copy(),
                seen["chars"].copy(),
                seen["blstats"].tolist(),
                seen["inv_letters"].tobytes(),
                seen["inv_oclasses"].tobytes(),
                seen["inv_strs"].tobytes(),
            )

    def message(self) -> str:
        return " ".join(_text(self._buffers["message"].tobytes()).split())

    def is_asking(self) -> bool:
        _, in_question, _, in_more = self._buffers["internal"][:4].tolist()
        return bool(in_question and not in_more)


def _text(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode("latin-1")


@lru_cache(maxsize=256)
def _items(letters: bytes, kinds: bytes, lines: bytes) -> tuple[Item, ...]:
    width = len(lines) // len(letters)
    return tuple(
        Item(letter, kinds[i], _text(lines[i * width : (i + 1) * width]))
        for i, letter in enumerate(_text(letters))
    )


class _Repairs:
    """Replacements for two methods of every MiniHack task."""

    nethack: Any

    def _quit_game(self, observation: Any, done: bool) -> None:
        """Quitting would zero the last observation, and the next reset ends the game anyway."""

    def _patch_nhdat(self, des_file: str) -> None:
        """minihack's shell script fails in silence at a bad level, or at a space in a path."""
        if des_file.endswith(".des"):
            path = Path(des_file) if Path(des_file).exists() else Path(base.PATH_DAT_DIR, des_file)
            des_file = path.read_text(encoding="utf-8")
        archive = Path(self.nethack._vardir, "nhdat")
        archive.unlink()  # at first a link to the installed one
        archive.write_bytes(_compile(des_file))


@cache
def _repaired(entry_point: str) -> type:
    task: Any = load_env_creator(entry_point)
    return type(task.__name__, (_Repairs, task), {})


@lru_cache(maxsize=32)
def _compile(level: str) -> bytes:
    """NetHack's data archive, with this as its only level."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(base.LIB_DIR, Path(scratch, "lib")))
        Path(scratch, "mylevel.des").write_text(level, encoding="utf-8")
        _run_tool(folder, "lev_comp", "../mylevel.des")
        if not (folder / "mylevel.lev").exists():
            raise InputError('The level in des_file must be named "mylevel".')
        _run_tool(folder, "dlb", "cf", "nhdat", *sorted(path.name for path in folder.iterdir()))
        return (folder / "nhdat").read_bytes()


def _run_tool(folder: Path, tool: str, *arguments: str) -> None:
    done = subprocess.run([Path(base.HACKDIR, tool), *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        cause = (done.stderr or done.stdout)[:300].strip()
        raise InputError(f"The level in des_file does not compile: {cause}")

"""Few-shot example files, in the layout of Text-Gym-Agents (Sheng et al., 2023)."""

import json
import math
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from preflab.data.episodes.episode import Episodes
from preflab.errors import InputError, warn
from preflab.files import StrPath, find_artifact, read_json, write_json
from preflab.paths import locate

Step = dict[str, Any]

_DESCRIPTIONS = ("goal_description", "action_description", "game_description")
TEXT_KEYS = ("observation", *_DESCRIPTIONS, "question", "answer")
NUMBER_KEYS = ("action", "reward", "cum_reward")
HEADER = "Current game state:\n"
ANSWER = "The action is: "
PATTERN = "*_l[24].json"
_ACTION_LIST = re.compile(r"\[1(?:, ?\d+)+\]")


def file_name(game: str, level: int) -> str:
    stem = "mountaincarContinuous" if game == "MountainCarContinuous" else game.lower().replace("/", "-")
    return f"{stem}_l{level}.json"


def example_files(path: StrPath) -> list[Path]:
    """A file itself, or those in a `few_shot` run or anywhere below a folder."""
    found = locate(path)
    if not found.is_dir():
        return [find_artifact(found, ".")]
    find_artifact(found, ".")  # refuses a run that has not finished
    files = [x for x in found.rglob(PATTERN) if not any(p[0] == "." for p in x.relative_to(found).parts)]
    return sorted(files)


def load_few_shot(path: StrPath, *, realign: bool = False) -> list[list[Step]]:
    """The episodes of an example file or of a `few_shot` run, each a list of steps with the file's keys.

    `action` becomes a number from 1, or a list of floats. Where `reward` is prose, that moves to
    `reward_text`. `realign` is for the original's level 2 files, which pair each action with the
    observation after it: each observation gets the next step's action, so an episode loses one step.
    """
    files = example_files(path)
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} files named like {PATTERN}. Give one file.")
    content = read_json(files[0])
    if not isinstance(content, list) or not content:
        raise InputError(f"{files[0]} must hold a list of episodes, each a list of steps.")
    episodes = [_read_episode(steps, f"{files[0]}, episode {n}") for n, steps in enumerate(content, 1)]
    if not realign:
        return episodes
    if episodes[0][0]["answer"].startswith(ANSWER) or "reward_text" in episodes[0][0]:
        warn(f"{files[0]} looks like ours or their CliffWalking, which realign puts out of step.")
    shifted = [[_shift(*pair) for pair in pairwise(steps)] for steps in episodes]
    if n_empty := shifted.count([]):
        warn(f"{files[0]}: {n_empty} episodes have a single step, of which realigning leaves nothing.")
    return [steps for steps in shifted if steps]


def _shift(before: Step, after: Step) -> Step:
    return after | {key: before[key] for key in ("observation", "question")}


def _read_episode(steps: Any, where: str) -> list[Step]:
    if not isinstance(steps, list) or not steps:
        raise InputError(f"{where} must be a list of steps, with at least one.")
    read: list[Step] = []
    for number, step in enumerate(steps, 1):
        read.append(_read_step(step, read[-1]["cum_reward"] if read else 0.0, f"{where}, step {number}"))
    return read


def _read_step(step: Any, earned: float, where: str) -> Step:
    if missing := [key for key in TEXT_KEYS + NUMBER_KEYS if not isinstance(step, dict) or key not in step]:
        raise InputError(f"{where} lacks the key {', '.join(missing)}.")
    if wrong := [key for key in TEXT_KEYS if not isinstance(step[key], str)]:
        raise InputError(f"{where}: {wrong[0]} must be text, not {step[wrong[0]]!r:.40}.")
    total, reward = _number(step["cum_reward"]), _number(step["reward"])
    if total is None or (reward is None and not isinstance(step["reward"], str)):
        key = "cum_reward" if total is None else "reward"
        raise InputError(f"{where}: {key} must be a number, not {step[key]!r:.40}.")
    if reward is None:  # the original's prose often names the wrong cell, so only the totals are trusted
        reward, step = total - earned, step | {"reward_text": step["reward"]}
    return step | {"reward": reward, "cum_reward": total, "action": _read_action(step, where)}


def _read_action(step: Step, where: str) -> int | list[float]:
    action, lists = step["action"], _ACTION_LIST.findall(step["action_description"])
    if isinstance(action, str) and (inner := re.fullmatch(r"\s*\[(.*)\]\s*", action, re.DOTALL)):
        action = inner[1].replace(",", " ").split()  # NumPy prints no commas
    numbers = [_number(value) for value in (action if isinstance(action, list) else [action])]
    values = [number for number in numbers if number is not None]
    if not values or len(values) < len(numbers):
        raise InputError(f"{where}: action must be a number or a list of them, not {step['action']!r:.40}.")
    # We write continuous actions as floats in brackets, whatever their description lists.
    is_ours = isinstance(action, list) and step["answer"] == f"{ANSWER}{values}"
    if is_ours or (not lists and (isinstance(action, list) or not values[0].is_integer())):
        return values
    highest = len(lists[-1].split(",")) if lists else math.inf
    if len(values) > 1 or not values[0].is_integer() or not 1 <= values[0] <= highest:
        span = f"from 1 to {highest}" if lists else "from 1"
        raise InputError(f"{where}: action {step['action']!r:.40} is out of range. Actions count {span}.")
    return int(values[0])


def _number(value: Any) -> float | None:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_few_shot(episodes: Episodes, rules: str, action_help: str) -> list[list[Step]]:
    """Episodes that have texts, as `load_few_shot` gives them. Each action meets the text that led to it."""
    space, made = episodes.action_space, []
    for episode in episodes:
        assert episode.texts is not None and episode.rewards is not None
        if isinstance(space, spaces.Discrete):
            actions = (episode.actions - space.start + 1).tolist()
        else:
            assert isinstance(space, spaces.Box)
            rounded = episode.actions.astype(float).round(6).clip(space.low, space.high)
            actions = rounded.reshape(len(episode), -1).tolist()
        goal, totals = episode.infos.get("goal", ""), np.cumsum(episode.rewards)
        steps = zip(episode.texts[:-1], actions, episode.rewards, totals, strict=True)
        made.append(
            [
                {
                    "observation": HEADER + text,
                    "goal_description": goal,
                    "action_description": action_help,
                    "game_description": rules,
                    "action": action,
                    "question": f"{HEADER}{text}\n{goal}\n{action_help}",
                    "answer": f"{ANSWER}{action}",
                    "reward": float(reward),
                    "cum_reward": float(total),
                }
                for text, action, reward, total in steps
            ]
        )
    return made


def write_few_shot(path: Path, episodes: Sequence[Sequence[Step]], level: int) -> None:
    """As in the original, an action is a number only at level 2 and in a discrete game."""

    def written(action: Any) -> Any:
        return action if level == 2 and isinstance(action, int) else json.dumps(action)

    write_json(path, [[step | {"action": written(step["action"])} for step in steps] for steps in episodes])

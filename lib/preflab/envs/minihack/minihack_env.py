"""A MiniHack task as a Gymnasium environment whose steps are admissible actions."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from nle import nethack

from preflab.envs.minihack.actions import ACTIONS, Option, abilities, admissible
from preflab.envs.minihack.describe import describe
from preflab.envs.minihack.glyphs import window
from preflab.envs.minihack.goals import TASKS
from preflab.envs.minihack.nethack import DEATH, RUNNING, SUCCESS, TIMEOUT, Game, check_task
from preflab.envs.minihack.screen import draw
from preflab.errors import InputError, check_choice, check_range

CROP = (9, 9)
_ROLES = {
    "arc": "an archeologist",
    "bar": "a barbarian",
    "cav": "a cave dweller",
    "hea": "a healer",
    "kni": "a knight",
    "mon": "a monk",
    "pri": "a priest",
    "ran": "a ranger",
    "rog": "a rogue",
    "sam": "a samurai",
    "tou": "a tourist",
    "val": "a valkyrie",
    "wiz": "a wizard",
}

Observation = dict[str, np.ndarray]


class MiniHackEnv(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        name: str,
        /,
        goal: str | None = None,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        brief: bool = False,
        **kwargs: Any,
    ) -> None:
        check_task(name)
        if goal is None and name in TASKS:
            goal = TASKS[name].goal
        if not isinstance(goal, str) or not goal.strip():
            raise InputError(
                f"env {name!r} needs a goal sentence, such as "
                'env_kwargs={"goal": "Reach the staircase down."}.'
            )
        check_range(1, max_episode_steps=max_episode_steps)
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self._game = Game(name, max_episode_steps, kwargs)
        self._options: dict[int, Option] = {}
        self.max_episode_steps = self._game.step_limit
        self.render_mode = render_mode
        self.goal, self._is_brief = goal, brief
        role = _ROLES.get(self._game.character[:3].lower(), "an adventurer")
        self.rules = f"You are {role} in the game NetHack. You can {abilities(self._game.commands)}."
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.observation_space = spaces.Dict(
            blstats=spaces.Box(-(2**31), 2**31 - 1, nethack.BLSTATS_SHAPE, np.int32),
            chars_crop=spaces.Box(0, 255, CROP, np.uint8),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.reset(int(self.np_random.integers(2**31)) if seed is None else seed)
        return self._observe()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._options or self._game.status != RUNNING:
            raise gym.error.ResetNeeded("No episode is in progress. Call reset first.")
        if int(action) not in self._options:
            menu = ", ".join(f"{option.action} ({option.label})" for option in self._options.values())
            raise InputError(f"Action {action} is not admissible now. Choose from: {menu}.")
        reward = self._game.play(self._options[int(action)].keys)
        observation, info = self._observe()
        status = self._game.status
        return observation, reward, status in (SUCCESS, DEATH), status == TIMEOUT, info

    def render(self) -> Any:
        return draw(self._scene, self._ending()) if self.render_mode else None

    def close(self) -> None:
        self._game.close()

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        game = self._game
        self._scene = scene = game.scene()
        options = admissible(scene, game.commands, game.completes_unlocking)
        self._options = {option.action: option for option in options}
        info: dict[str, Any] = {
            "text": describe(scene, self._is_brief),
            "admissible": [option.action for option in options],
            "action_labels": [option.label for option in options],
            "action_keys": [option.keys for option in options],
            "action_weights": [option.weight for option in options],
            "goal": self.goal,
            "rules": self.rules,
        }
        if game.status != RUNNING:
            info["text"] += f"\nEnd: {self._ending()}"
            info |= {"is_success": game.status == SUCCESS, "is_death": game.status == DEATH}
        observation = {
            "blstats": np.array(scene.stats, np.int32),
            "chars_crop": window(scene.chars, scene.position, CROP, ord(" ")),
        }
        return observation, info

    def _ending(self) -> str:
        if self._game.status == DEATH:
            return f"You {self._game.cause_of_death()}."
        return {RUNNING: "", SUCCESS: "You completed the task.", TIMEOUT: "Time ran out."}[self._game.status]

"""The games of TextWorld (Côté et al., 2018), whose actions are typed commands."""

import re
import string
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from preflab.errors import InputError
from preflab.paths import locate

MAX_TEXT = 4000  # characters
_ASKED_FOR = ("objective", "description", "inventory", "verbs", "admissible_commands", "won", "lost")


class TextWorld(gym.Env):
    """`games` is a file from tw-make or a folder of them, and each episode draws one."""

    def __init__(self, games: str | None = None, hints: bool = False) -> None:
        try:
            import textworld
        except ImportError as error:
            raise InputError(
                f"env 'TextWorld' needs the textworld extra ({error}). "
                "preflab doctor gives the command that installs it."
            ) from error
        place = locate(games) if games else None
        self._files = [] if place is None else sorted(place.glob("*.z8")) if place.is_dir() else [place]
        if not self._files or not all(x.suffix == ".z8" and x.is_file() for x in self._files):
            raise InputError(
                f"TextWorld's games, in env_kwargs, must name .z8 files from tw-make, not {games!r}."
            )
        if lone := [x for x in self._files if not x.with_suffix(".json").is_file()]:
            raise InputError(f"{lone[0]} lacks the .json file that tw-make writes beside it.")
        self.observation_space = spaces.Text(MAX_TEXT, charset=string.printable)
        self.action_space = spaces.Text(150, charset=string.ascii_letters + string.digits + " '-")
        wanted = textworld.EnvInfos(**dict.fromkeys(_ASKED_FOR, True))
        self._start, self._hints = lambda file: textworld.start(str(file), wanted), hints
        self._game: Any = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict]:
        super().reset(seed=seed)
        self.close()
        self._game = self._start(self._files[self.np_random.integers(len(self._files))])
        self._state, self._score = self._game.reset(), 0
        return self._observe("")

    def step(self, action: str) -> tuple[str, float, bool, bool, dict]:
        words, before = action.lower().split(), self._score
        # The interpreter has commands of its own, with which a player could write files or start again.
        is_one_command = self.action_space.contains(action) and "then" not in words
        if is_one_command and words and words[0] in self._state.verbs:
            self._state, self._score, _ = self._game.step(action)
            message = re.split(r"\n>|\*\*\*", self._state.feedback)[0]
        else:
            message = "That is no command."
        text, info = self._observe(message)
        has_won, has_lost = bool(self._state.won), bool(self._state.lost)
        return text, float(self._score - before), has_won or has_lost, False, info | {"is_success": has_won}

    def close(self) -> None:
        if self._game is not None:
            self._game.close()
        self._game = None

    def _observe(self, message: str) -> tuple[str, dict[str, Any]]:
        state = self._state
        parts = (" ".join((part or "").split()) for part in (state.description, state.inventory, message))
        text = "\n".join(filter(None, dict.fromkeys(parts))).encode("ascii", "replace").decode()[-MAX_TEXT:]
        info = {"text": text, "goal": state.objective, "rules": "You play an adventure, by typing commands."}
        if self._hints:
            return text, info | dict.fromkeys(("admissible", "action_labels"), state.admissible_commands)
        return text, info | {"action_help": f"Type a command that begins with: {', '.join(state.verbs)}."}


gym.register("TextWorld-v0", f"{__name__}:TextWorld", max_episode_steps=50)

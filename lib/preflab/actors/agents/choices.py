"""The actions of a turn as an agent is told them, counted from 1, and reading one from a reply."""

import re
from typing import Any

import numpy as np
from gymnasium import spaces

from preflab.actors.menus import menu_of
from preflab.envs.games.text_game import name_action
from preflab.envs.games.text_wrapper import number_actions
from preflab.protocols import Turn

_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d{1,20})?|\.\d{1,20})(?:e[-+]?\d{1,2})?(?!\.?\d)"
_VALUE = rf"""["']?(\[[^\[\]]{{1,500}}\]|{_NUMBER})"""
_IN_JSON = re.compile(r"""(?i)["']action["']\s*:([^{}]*)""")
_FIELD = re.compile(rf"""(?i)\baction\*{{0,2}}\s?:[\s*]{{0,9}}{_VALUE}""")
_FIELD_VALUE = re.compile(rf"""\s*{_VALUE}["']?\s*(?:,\s*["']|$)""")
_ALONE = re.compile(rf"{_VALUE}\W?")


class Choices:
    """A choice is a tuple of numbers: one that counts from 1, or those of a continuous action."""

    def __init__(self, turn: Turn) -> None:
        is_box = isinstance(turn.action_space, spaces.Box) and turn.text is not None and turn.action_help
        self._box: Any = turn.action_space if is_box else None
        self._menu = {} if is_box else menu_of(turn)
        self.help = turn.action_help or number_actions(list(self._menu))

    def read(self, reply: str) -> tuple[float, ...] | None:
        """The last `action` in JSON, else in prose, or a reply that is only its value. None unless valid."""
        if fields := _IN_JSON.findall(reply):
            found = [value[1]] if (value := _FIELD_VALUE.match(fields[-1])) else []
        elif alone := _ALONE.fullmatch(reply.strip()):
            found = [alone[1]]
        else:
            found = _FIELD.findall(reply)
        try:
            values = tuple(map(float, found[-1].strip("[]").split(",")))
        except (IndexError, ValueError):
            return None
        if self._box is None:
            return values if len(values) == 1 and values[0] in range(1, len(self._menu) + 1) else None
        is_inside = len(values) == self._box.low.size and self._box.contains(self.action(values))
        return values if is_inside else None

    def action(self, choice: tuple[float, ...]) -> Any:
        if self._box is None:
            return list(self._menu.values())[int(choice[0]) - 1]
        with np.errstate(over="ignore"):
            return np.array(choice, dtype=self._box.dtype).reshape(self._box.shape)

    def name(self, action: Any) -> str:
        label = next((label for label, own in self._menu.items() if own == action), None)
        return name_action(np.ravel(action), label)

"""The actions of a turn as an agent is told them, counted from 1, and reading one from a reply."""

import json
import re
from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces

from preflab.actors.holding import Option
from preflab.actors.menus import as_command, menu_of, read_command, takes_any_text
from preflab.envs.games.text_game import name_action
from preflab.envs.games.text_wrapper import number_actions
from preflab.protocols import Turn

_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d{1,20})?|\.\d{1,20})(?:e[-+]?\d{1,2})?(?!\.?\d)"
_VALUE = rf"""["']?(\[[^\[\]]{{1,500}}\]|{_NUMBER})"""
_IN_JSON = re.compile(r"""(?i)["']action["']\s*:([^{}]*)""")
_FIELD = re.compile(rf"""(?i)\baction\*{{0,2}}\s?:[\s*]{{0,9}}{_VALUE}""")
_FIELD_VALUE = re.compile(rf"""\s*{_VALUE}["']?\s*(?:,\s*["']|$)""")
_ALONE = re.compile(rf"{_VALUE}\W?")
_COMMAND = re.compile(r"""(?i)["']action["']\s*:\s*(["'])(.{1,500}?)\1""")
MOST_HELD_NUMBERS = 3  # of a continuous action

Choice = tuple[float, ...] | str


class Choices:
    """A choice is a command, or numbers: one that counts from 1, or those of a continuous action."""

    def __init__(self, turn: Turn) -> None:
        is_box = isinstance(turn.action_space, spaces.Box) and turn.text is not None and turn.action_help
        self._box: Any = turn.action_space if is_box else None
        self._text: Any = turn.action_space if takes_any_text(turn) else None
        self._menu = {} if is_box or self._text else menu_of(turn)
        self.help = turn.action_help or (
            "Type a command." if self._text else number_actions(list(self._menu))
        )
        self.kind = '"command"' if self._text else "number"

    def options(self) -> list[Option]:
        """The answers that a model can be held to. For a few continuous numbers, a grid of them."""
        values: list[Any] = list(range(1, len(self._menu) + 1))
        if self._box and self._box.is_bounded() and self._box.low.size <= MOST_HELD_NUMBERS:
            levels = np.linspace(
                self._box.low.ravel(), self._box.high.ravel(), 5 if self._box.low.size == 1 else 3
            )
            values = [
                x[0] if len(x) == 1 else list(x) for x in product(*levels.T.astype(float).round(6).tolist())
            ]
        answers = [json.dumps({"action": value}) for value in values]
        actions = [self.action(tuple(np.ravel(value))) for value in values]
        return [Option(self.name(x), x, text, text) for x, text in zip(actions, answers, strict=True)]

    def read(self, reply: str) -> Choice | None:
        """The last `action` in JSON, else in prose, or a reply that is only its value. None unless valid."""
        if self._text:
            quoted = _COMMAND.findall(reply)
            return as_command(quoted[-1][1], self._text) if quoted else read_command(reply, self._text)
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

    def action(self, choice: Choice) -> Any:
        if isinstance(choice, str):
            return choice
        if self._box is None:
            return list(self._menu.values())[int(choice[0]) - 1]
        with np.errstate(over="ignore"):
            return np.array(choice, dtype=self._box.dtype).reshape(self._box.shape)

    def name(self, action: Any) -> str:
        if self._text:
            return str(action)
        label = next((label for label, own in self._menu.items() if own == action), None)
        return name_action(np.ravel(action), label)

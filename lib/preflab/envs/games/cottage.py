"""A small adventure whose actions are typed commands."""

import re
import string
from typing import Any

import gymnasium as gym
from gymnasium import spaces

ROOMS = ("kitchen", "hall", "garden", "attic")
THINGS = ("apple", "candle", "book", "spoon")
_VERBS = {
    "go": "go",
    "walk": "go",
    "enter": "go",
    "take": "take",
    "get": "take",
    "pick": "take",
    "grab": "take",
}
_VERBS |= {"drop": "drop", "put": "drop", "leave": "drop"}


class Cottage(gym.Env):
    """Fetch one thing to one room. The hall leads to the others. With `hints`, it lists what can be done."""

    def __init__(self, hints: bool = False) -> None:
        self.observation_space = spaces.Text(400, charset=string.printable)
        self.action_space = spaces.Text(60, charset=string.ascii_letters + string.digits + " ,'-")
        self._hints = hints

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict]:
        super().reset(seed=seed)
        self._room, *places = (ROOMS[i] for i in self.np_random.integers(len(ROOMS), size=1 + len(THINGS)))
        self._places = dict(zip(THINGS, places, strict=True))  # a room, or "hand"
        self._wanted = THINGS[self.np_random.integers(len(THINGS))]
        others = [room for room in ROOMS if room != self._places[self._wanted]]
        self._target = others[self.np_random.integers(len(others))]
        self._goal = (
            f"Fetch the {self._wanted} from the {self._places[self._wanted]}. Drop it in the {self._target}."
        )
        return self._observe("You come in from the rain.")

    def step(self, action: str) -> tuple[str, float, bool, bool, dict]:
        words = re.findall(r"[a-z]+", action.lower())
        verb = next((_VERBS[word] for word in words if word in _VERBS), None)
        noun = next((word for word in words if word in (ROOMS if verb == "go" else THINGS)), None)
        if verb is None or noun is None:
            message = "That is no command. Say go, take or drop, and a room or a thing."
        elif f"{verb} {noun}" not in self._commands():
            message = f"You cannot {verb} {'to ' * (verb == 'go')}the {noun} now."
        elif verb == "go":
            self._room, message = noun, "You walk on."
        else:
            self._places[noun] = "hand" if verb == "take" else self._room
            message = f"You {verb} the {noun}."
        is_done = self._places[self._wanted] == self._target
        text, info = self._observe(f"{message} The errand is done." if is_done else message)
        return text, float(is_done), is_done, False, info | {"is_success": is_done}

    def _at(self, place: str) -> list[str]:
        return [thing for thing in THINGS if self._places[thing] == place]

    def _exits(self) -> list[str]:
        return [room for room in ROOMS if (room == "hall") != (self._room == "hall")]

    def _commands(self) -> list[str]:
        nouns = {"go": self._exits(), "take": self._at(self._room), "drop": self._at("hand")}
        return [f"{verb} {noun}" for verb, own in nouns.items() for noun in own]

    def _observe(self, message: str) -> tuple[str, dict[str, Any]]:
        lists = {"Exits": self._exits(), "You see": self._at(self._room), "You carry": self._at("hand")}
        lines = [f"{heading}: {', '.join(own) or 'nothing'}." for heading, own in lists.items()]
        text = "\n".join([f"You are in the {self._room}.", *lines, message])
        info = {
            "text": text,
            "goal": self._goal,
            "rules": "You run errands in a cottage, by typing commands.",
        }
        if self._hints:
            return text, info | dict.fromkeys(("admissible", "action_labels"), self._commands())
        return text, info | {"action_help": "Type go and a room, take and a thing, or drop and a thing."}


gym.register("Cottage-v0", f"{__name__}:Cottage", max_episode_steps=12)

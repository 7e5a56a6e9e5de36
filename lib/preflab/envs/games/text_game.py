"""What it takes to put a game into words, and the wordings of a game and of its steps, by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from preflab.errors import InputError, check_choice
from preflab.protocols import is_reference, load_reference

Summarizer = Callable[..., str]


class TextGame:
    """Subclass it, and give `module:Class` as `env`. The texts may also be properties that read `self.env`.

    With a method `expert(observation)` that returns an action, the game has an expert without training.
    """

    env_id: str  # the Gymnasium environment
    rules: str
    goal: str
    actions: Sequence[str]  # Discrete: each action in words, in order. Box: what each number does
    layout: str = ""  # the map, which is_only_local_obs hides

    def __init__(self, env: gym.Env) -> None:
        self.env: Any = env.unwrapped

    def describe(self, observation: Any) -> str:
        """The state, in a sentence or two."""
        raise NotImplementedError(f"{type(self).__name__} needs a method describe(observation).")

    def describe_attempt(self, observation: Any, action: Any) -> str:
        """What an action tries to do, where its name and the next state do not tell."""
        return ""


@dataclass(frozen=True, slots=True, kw_only=True)
class TextStep:
    """One step in words.

    A user's `curr_summarizer` or `future_summarizer` is called with a list of these.
    """

    state: str  # in which the action was chosen
    action: str
    reward: float
    attempt: str = ""  # what the action tried to do


def _whole_game(game: TextGame, shows_map: bool) -> str:
    return f"{game.rules} {game.layout if shows_map else ''}".strip()


def _first_sentence(game: TextGame, shows_map: bool) -> str:
    return f"{game.rules.partition('. ')[0].rstrip('.')}. {game.layout if shows_map else ''}".strip()


def _whole_steps(steps: Sequence[TextStep]) -> str:
    return "\n".join(
        " ".join(filter(None, [s.state, f"Action: {s.action}.", s.attempt, f"Reward: {s.reward:.3g}."]))
        for s in steps
    )


def _actions_only(steps: Sequence[TextStep]) -> str:
    return "; ".join(f"{step.action} earned {step.reward:.3g}" for step in steps) + "."


OF_GAMES: dict[str, Summarizer] = {"full": _whole_game, "brief": _first_sentence}
OF_STEPS: dict[str, Summarizer] = {"full": _whole_steps, "brief": _actions_only}


def find_summarizer(parameter: str, name: str, known: Mapping[str, Summarizer]) -> Summarizer:
    if not is_reference(name):
        check_choice(parameter, name, [*known, "module:name"])
        return known[name]
    function = load_reference(name)

    def checked(*arguments: Any) -> str:
        if not isinstance(text := callable(function) and function(*arguments), str):
            raise InputError(f"{parameter} {name!r} must be a function that returns text.")
        return text

    return checked


def name_action(action: Any, label: str | None) -> str:
    """A discrete action by its label, and a continuous one by its numbers."""
    return label or str([round(float(value), 2) for value in action])

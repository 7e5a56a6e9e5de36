"""The interfaces that carry the kit, and loading a user's own part as `module:name`.

Arguments and results are records, so that a release can add a field without breaking a plug-in.
"""

from __future__ import annotations

import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from preflab.errors import InputError, check_choice
from preflab.paths import starting_points

if TYPE_CHECKING:
    import numpy as np
    from gymnasium import Space

    from preflab.data import Episode, Label, Query

__all__ = ["Actor", "LanguageModel", "Part", "RewardModel", "Teacher"]
__all__ += ["Completion", "Decision", "Prompt", "Turn"]  # the records that they take and give

# As the type of a notebook's parameter: `module:name`, or the class, function or object itself.
Part: TypeAlias = Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """What an actor knows when it must act in one episode."""

    episode: int
    step: int
    observation: Any
    rng: np.random.Generator  # the episode's own stream, so that batching changes nothing
    text: str | None = None
    admissible: Sequence[Any] | None = None  # None: the whole action space
    last_reward: float | None = None  # None on the first step
    action_labels: Sequence[str] | None = None  # the admissible actions in words, no two alike
    action_weights: Sequence[float] | None = None  # of the admissible actions in random play
    goal: str | None = None  # the task in words
    rules: str | None = None  # the game in words: who the player is, and what they can do
    action_space: Space | None = None
    task: str = ""  # the environment's name
    action_help: str | None = None  # the actions in a sentence, counted from 1
    last_action: Any = None  # as it was played, which noise may have changed
    last_attempt: str | None = None  # what the last action tried to do
    outlook: str | None = None  # steps that might follow, in words
    trial: int = 0  # earlier episodes with this number, from which the actor may have learned
    n_trials: int = 1  # the last of them is scored


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """An action, with what led to it. An actor may return it in place of the bare action."""

    action: Any
    prompt: str = ""
    reply: str = ""
    probabilities: Mapping[str, float] | None = None  # by action label
    is_invalid: bool = False  # no action could be read from the reply, and `action` stands in
    reasoning: str = ""  # what a thinking model wrote before its reply
    messages: Sequence[Mapping[str, str]] = ()  # the prompt and an answer that gives `action`, to train on
    is_held: bool = False  # the answer was drawn from the admissible ones, not read from a reply


@runtime_checkable
class Actor(Protocol):
    """Chooses actions, for several episodes at once. Subclass it to inherit the empty hooks."""

    def act(self, turns: Sequence[Turn]) -> Sequence[Any]:
        """One action, or one `Decision`, for each turn."""

    def start(self, turn: Turn) -> None:
        """An episode begins with this turn."""
        return None

    def end(self, turn: Turn, terminated: bool) -> None:
        """An episode is over; `turn` holds its last observation and reward."""
        return None


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """A chat of `{role, content}` messages, and how to sample its reply.

    Where it is too long, the oldest exchanges between the system message and the last go first.
    """

    messages: Sequence[Mapping[str, str]]
    max_new_tokens: int = 256
    temperature: float = 0.0
    seed: int = 0
    top_p: float = 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    """The reply to one `Prompt`, with its counts of tokens."""

    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    reasoning: str = ""  # what a thinking model wrote before `text`
    is_cut_off: bool = False  # it reached its limit of tokens. If that was in its reasoning, `text` is empty


@runtime_checkable
class LanguageModel(Protocol):
    """Writes and scores replies, for many prompts at once. It need not expose any weights."""

    def generate(self, prompts: Sequence[Prompt]) -> Sequence[Completion]:
        """One reply for each prompt."""

    def score(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> Sequence[np.ndarray]:
        """For each prompt, the log-likelihood that the reply starts with each of its options."""


@runtime_checkable
class Teacher(Protocol):
    """Answers queries in place of a person.

    To judge in hindsight, give `label` an argument `hindsight`, a number of steps.
    `Locator(episodes).following(query, hindsight)` gives the rows after each segment.
    """

    def label(self, queries: Sequence[Query]) -> Sequence[Label]:
        """Labels for the queries; each names the query that it answers."""


@runtime_checkable
class RewardModel(Protocol):
    """A reward for each step, from one model or an ensemble.

    An optional attribute `history` says how many earlier steps `RewardWrapper` must show it.
    """

    def predict(self, episodes: Sequence[Episode]) -> np.ndarray:
        """Rewards of shape (steps, ensemble members), with the episodes' steps end to end."""


def is_reference(value: object) -> bool:
    """Whether `value` has the form `module:name`."""
    return isinstance(value, str) and re.fullmatch(r"(?!\d)[\w.]+:(?!\d)[\w.]+", value) is not None


def load_reference(reference: str) -> Any:
    """The object that `module:name` names. The module may lie in the project's root or notebooks."""
    sys.path += [place for place in map(str, starting_points()) if place not in sys.path]
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        places = " and ".join(map(str, sorted(starting_points())))
        where = f" Looked in {places}, and among the installed packages." * isinstance(
            error, ModuleNotFoundError
        )
        raise InputError(f"Cannot load {reference!r}: {error}.{where}") from error


def reference_of(part: Any) -> str:
    """The `module:name` of a class or function, or of an object's class."""
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{named.__module__}:{named.__qualname__}"


def name_of(part: Part) -> str:
    return part if isinstance(part, str) else reference_of(part).partition(":")[2]


def find_part(parameter: str, part: Part, built_in: Mapping[str, str]) -> Any:
    """What `part` stands for. `built_in` has the short names of our own, each for a `module:name`."""
    if not isinstance(part, str):
        return part
    if is_reference(part):
        return load_reference(part)
    check_choice(parameter, part, [*built_in, "module:name"])
    return pkgutil.resolve_name(built_in[part])


def check_call(what: str, function: Callable[..., Any], /, *arguments: str, **keywords: Any) -> None:
    """Refuse a function or class that does not take such arguments."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{name}=..." for name in keywords)])
        raise InputError(f"{what} must take ({call}): {error}.") from error
    except ValueError:  # written in C, so only the call can tell
        pass


def load_part(part: Part, **offered: Any) -> Any:
    """A user's object, given as itself or as `module:name`. A class is called with what it asks for."""
    found: Any = load_reference(part) if isinstance(part, str) else part
    if not isinstance(found, type):
        return found
    wanted = inspect.signature(found).parameters
    given = {name: value for name, value in offered.items() if name in wanted}
    check_call(f"The class {name_of(part)}", found, **given)
    return found(**given)

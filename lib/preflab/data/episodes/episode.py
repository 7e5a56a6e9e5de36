"""Episodes in memory: one episode, and a dataset of them."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from gymnasium import Space

from preflab.data.episodes.space_matching import unite
from preflab.data.episodes.trees import Tree, leaves, map_leaves
from preflab.errors import InputError, warn

MAX_FOLDS = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class Episode:
    """T steps. Observations and actions are arrays, or tuples or dicts of arrays, with time first."""

    observations: Tree  # T + 1
    actions: Tree  # T
    terminations: np.ndarray  # T
    truncations: np.ndarray  # T
    rewards: np.ndarray | None = None  # T; None where there are none, never zeros
    seed: int | None = None  # given to reset()
    texts: Sequence[str] | None = None  # T + 1: each observation in words
    frames: np.ndarray | None = None  # (T + 1, height, width, 3), uint8
    video: Path | None = None  # a file that shows the whole episode
    actor: str | None = None  # who acted
    infos: dict[str, Any] = field(default_factory=dict)
    # Flat files may lack the observation after the last action; the one before it then stands in.
    final_observation_known: bool = True

    def __len__(self) -> int:
        return len(self.terminations)

    def __repr__(self) -> str:
        return f"Episode({len(self)} steps)"

    @cached_property
    def fingerprint(self) -> str:
        """Identifies what happened. Rewards, the final observation and number types are left out."""
        digest = hashlib.sha256()
        for leaf in [*leaves(map_leaves(lambda x: x[:-1], self.observations)), *leaves(self.actions)]:
            values = np.asarray(leaf)
            is_text = values.dtype.kind in "OU"
            digest.update("\0".join(values).encode() if is_text else values.astype("<f4").tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class EnvRecipe:
    """How to make an environment: a Gymnasium id or `module:name`, and its arguments."""

    name: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_steps: int | None = None
    # How a game is put into words. It changes nothing that happens, and is not stored with a dataset.
    wording: dict[str, Any] = field(default_factory=dict, compare=False, kw_only=True)
    # What a Minari dataset adds: Gymnasium's records of wrappers, and the packages that it was played with.
    wrappers: list[dict[str, Any]] = field(default_factory=list, repr=False, kw_only=True)
    requirements: list[str] = field(default_factory=list, repr=False, compare=False, kw_only=True)


class Episodes(Sequence[Episode]):
    """A dataset. A step's *row* is its place when all episodes are laid end to end.

    A range, a list of indices or a mask gives a dataset of those episodes, and `a + b` joins two.
    Neither copies anything. A slice gives a plain list. Joined spaces may differ only in their bounds.
    """

    eval_env: EnvRecipe | None = None  # where policies are scored, if not in `env`
    # rearranged: taken from other datasets. shuffled: each episode is one step of a replay buffer.
    row_order: Literal["original", "rearranged", "shuffled"] = "original"

    def __init__(
        self,
        episodes: Sequence[Episode] | Callable[[int], Episode],
        observation_space: Space,
        action_space: Space,
        *,
        env: EnvRecipe | None = None,
        name: str = "the dataset",
        lengths: Sequence[int] | None = None,
        reference_returns: tuple[float, float] | None = None,
    ) -> None:
        """`episodes` may be a function that reads one from disk; `lengths` is then required."""
        self._read = episodes if callable(episodes) else episodes.__getitem__
        self.lengths = np.array(lengths if callable(episodes) else [len(e) for e in episodes], dtype=np.int64)
        self.observation_space = observation_space
        self.action_space = action_space
        self.env = env
        self.name = name  # for messages: the path or id that it came from
        self.reference_returns = reference_returns  # of random play and of an expert: scores 0 and 100
        self._fingerprints: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.lengths)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    @overload
    def __getitem__(self, index: Sequence[int] | np.ndarray) -> "Episodes": ...
    def __getitem__(self, index: Any) -> "Episode | list[Episode] | Episodes":
        if isinstance(index, slice):
            return [self._read(place) for place in range(len(self))[index]]
        if np.ndim(index) == 0:
            return self._read(range(len(self))[index])
        chosen = np.arange(len(self))[list(index)].tolist()
        part = self.view(lambda place: self._read(chosen[place]), self.lengths[chosen])
        if chosen != list(range(len(chosen))) and part.row_order == "original":
            part.row_order = "rearranged"
        return part

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Episodes):
            return [*self, *other] if isinstance(other, list) else NotImplemented
        lengths, n_own = np.concatenate([self.lengths, other.lengths]), len(self)
        both = self.view(lambda index: self[index] if index < n_own else other[index - n_own], lengths)
        both.name = self.name if self.name == other.name else f"{self.name} + {other.name}"
        both.row_order = "shuffled" if "shuffled" in (self.row_order, other.row_order) else "rearranged"
        for name in ("observation_space", "action_space"):
            try:
                setattr(both, name, unite(getattr(self, name), getattr(other, name)))
            except ValueError as error:
                raise InputError(
                    f"{self.name} and {other.name} cannot be joined: the {name} has {error}. If one only "
                    f"lacks some choices, save it with that {name}."
                ) from None
        if (self.env, self.eval_env) != (other.env, other.eval_env):
            warn(f"{self.name} and {other.name} do not name the same environment, so joined they name none.")
            both.env = both.eval_env = both.reference_returns = None
        elif self.reference_returns != other.reference_returns:
            warn(f"{self.name} and {other.name} differ in reference returns, so joined they have none.")
            both.reference_returns = None
        return both

    def __iter__(self) -> Iterator[Episode]:
        return map(self._read, range(len(self)))

    def __repr__(self) -> str:
        return f"Episodes({len(self):,} episodes, {self.n_steps:,} steps)"

    def fingerprint(self, index: int) -> str:
        """That of one episode, without reading it from disk a second time."""
        if index not in self._fingerprints:
            self._fingerprints[index] = self[index].fingerprint
        return self._fingerprints[index]

    def view(self, read: Callable[[int], Episode], lengths: np.ndarray | None = None) -> "Episodes":
        """A dataset like this one, whose episodes are made by `read` when they are asked for."""
        like = Episodes(
            read,
            self.observation_space,
            self.action_space,
            env=self.env,
            name=self.name,
            lengths=(self.lengths if lengths is None else lengths).tolist(),
            reference_returns=self.reference_returns,
        )
        like.eval_env, like.row_order = self.eval_env, self.row_order
        return like

    def check_whole(self, purpose: str) -> None:
        """Refuse steps that stand alone."""
        if self.row_order == "shuffled":
            raise InputError(
                f"{purpose} needs steps in the order in which they were played, and those of {self.name} are "
                "shuffled: its next_observations are not the rows that follow."
            )

    def check_rewards(self, rewards: np.ndarray) -> None:
        """Refuse any but one reward for each row."""
        if np.shape(rewards) != (self.n_steps,):
            raise InputError(
                f"{self.name} has {self.n_steps:,} steps, but the rewards have shape {np.shape(rewards)}."
            )

    def with_rewards(self, rewards: np.ndarray) -> "Episodes":
        """The same episodes with another reward for each row."""
        self.check_rewards(rewards)
        parts = np.split(np.asarray(rewards, np.float64), self.first_rows[1:])
        return self.view(lambda index: replace(self[index], rewards=parts[index]))

    @property
    def n_steps(self) -> int:
        return int(self.lengths.sum())

    @property
    def task(self) -> str:
        """The name for the `task` column of results."""
        env = self.eval_env or self.env
        return env.name if env else Path(self.name).stem

    @cached_property
    def first_rows(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def rewards(self) -> np.ndarray | None:
        """The reward of every row, or None unless all episodes have rewards."""
        parts = [episode.rewards for episode in self if episode.rewards is not None]
        return np.concatenate(parts) if parts and len(parts) == len(self) else None

    @property
    def returns(self) -> np.ndarray:
        """The sum of each episode's rewards."""
        self.check_whole("A return")
        if self.rewards is None:
            raise InputError(f"{self.name} has no rewards, and so no returns.")
        return np.add.reduceat(self.rewards, self.first_rows)

    @cached_property
    def folds(self) -> np.ndarray:
        """Each episode's fold for held-out tests.

        It depends on no seed, so that whoever chooses pairs and whoever scores them agree. Folds are
        dealt in shuffled rounds, which keeps them level and out of step with any order in the data.
        """
        n_folds = int(np.clip(len(self) // 2, 1, MAX_FOLDS))
        rounds = np.random.default_rng(0).random((len(self) // n_folds + 1, n_folds)).argsort(axis=1)
        return rounds.ravel()[: len(self)]


def observations_in_words(episode: Episode) -> Sequence[str] | None:
    """Its texts, or else the observations themselves where they are text."""
    texts = episode.observations if episode.texts is None else episode.texts
    return None if isinstance(texts, dict) or not isinstance(texts[0], str) else texts


def action_in_words(episode: Episode, step: int) -> str:
    """Its label where the episode has labels, and otherwise its value."""
    if len(labels := episode.infos.get("action_labels", ())) == len(episode):
        return labels[step]
    action = map_leaves(lambda values: values[step], episode.actions)
    return action if isinstance(action, str) else json.dumps(action, default=lambda x: x.tolist())

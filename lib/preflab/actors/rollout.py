"""Playing episodes, many at a time so that an actor sees full batches."""

import copy
from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from preflab.actors.mixture import Member, Mixture, make_mixture
from preflab.data import EnvRecipe, Episode, Episodes
from preflab.data.trees import stack
from preflab.envs import make_env
from preflab.errors import InputError, check_range
from preflab.progress import progress
from preflab.protocols import Actor, Turn
from preflab.seeds import derive_seed, stream

EPISODES_AT_ONCE = 32


def roll_out(
    env: EnvRecipe,
    actor: Mixture | Actor | str,
    n_episodes: int,
    *,
    seed: int = 0,
    purpose: str = "data",
    store_frames: bool = False,
) -> Episodes:
    """Episode i depends only on `seed`, `purpose`, i and its actor: other purposes get other starts."""
    check_range(1, n_episodes=n_episodes)
    mixture = actor if isinstance(actor, Mixture) else make_mixture(actor, env)
    members = mixture.deal(n_episodes, stream(seed, purpose, "mixture"))
    waiting = list(reversed(range(n_episodes)))
    finished: dict[int, Episode] = {}
    playing: list[_Game] = []
    drawing = {"render_mode": "rgb_array"} if store_frames else {}
    with ExitStack() as stack_, progress(None, "episodes", total=n_episodes, leave=False) as bar:
        idle = [stack_.enter_context(make_env(env, **drawing)) for _ in waiting[:EPISODES_AT_ONCE]]
        observation_space, action_space = idle[0].observation_space, idle[0].action_space
        while waiting or playing:
            while waiting and idle:
                index = waiting.pop()
                playing.append(_Game(idle.pop(), members[index], index, seed, purpose, store_frames))
            _step_all(playing)
            for game in playing:
                if game.is_over:
                    finished[game.turn.episode] = game.to_episode()
                    idle.append(game.env)
                    bar.update()
            playing = [game for game in playing if not game.is_over]
    return Episodes([finished[i] for i in range(n_episodes)], observation_space, action_space, env=env)


def _step_all(games: list["_Game"]) -> None:
    by_member = defaultdict(list)
    for game in games:
        by_member[id(game.member)].append(game)
    for group in by_member.values():
        member = group[0].member
        actions = member.actor.act([game.turn for game in group])
        if not hasattr(actions, "__len__") or len(actions) != len(group):
            raise InputError(f"actor {member.name!r} must return one action for each of {len(group)} turns.")
        for game, action in zip(group, actions, strict=True):
            game.step(action)


class _Game:
    """One episode in progress."""

    def __init__(
        self, env: gym.Env, member: Member, index: int, seed: int, purpose: str, store_frames: bool
    ) -> None:
        self.env, self.member, self.index = env, member, index
        self.action_space = env.action_space
        self.seed = derive_seed(seed, purpose, "reset", index)
        self.rng = stream(seed, purpose, "actor", index)
        self.observations: list[Any] = []
        self.actions: list[Any] = []
        self.rewards: list[float] = []
        self.texts: list[Any] = []
        self.frames: list[Any] | None = [] if store_frames else None
        self.terminated = self.truncated = False
        self._observe(*env.reset(seed=self.seed))
        member.actor.start(self.turn)

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated

    def step(self, action: Any) -> None:
        action = self._checked(action)
        observation, reward, self.terminated, self.truncated, info = self.env.step(action)
        self.actions.append(action)
        self.rewards.append(float(reward))
        self._observe(observation, info)
        if self.is_over:
            self.member.actor.end(self.turn, bool(self.terminated))

    def _checked(self, action: Any) -> Any:
        """The action exactly as it is stored, so that a replay gives the same episode."""
        space = self.action_space
        if isinstance(space, spaces.Box):
            values = np.array(action, dtype=space.dtype)
            if values.size == space.low.size and np.isfinite(values).all():
                return values.reshape(space.shape).clip(space.low, space.high)
        elif space.contains(action):
            return int(action) if isinstance(space, spaces.Discrete) else copy.deepcopy(action)
        raise InputError(f"actor {self.member.name!r} chose {action!r}, which is not in {space}.")

    def _observe(self, observation: Any, info: dict[str, Any]) -> None:
        # Some environments write each observation into the same array.
        self.observations.append(copy.deepcopy(observation))
        self.texts.append(info.get("text"))
        if self.frames is not None:
            self.frames.append(np.array(self.env.render()))
        self.turn = Turn(
            episode=self.index,
            step=len(self.actions),
            observation=observation,
            rng=self.rng,
            text=info.get("text"),
            admissible=info.get("admissible"),
            last_reward=self.rewards[-1] if self.rewards else None,
        )

    def to_episode(self) -> Episode:
        is_last = np.arange(len(self.actions)) == len(self.actions) - 1
        return Episode(
            observations=stack(self.env.observation_space, self.observations),
            actions=stack(self.action_space, self.actions),
            rewards=np.array(self.rewards),
            terminations=is_last & bool(self.terminated),
            truncations=is_last & bool(self.truncated),
            seed=self.seed,
            texts=None if None in self.texts else self.texts,
            frames=None if self.frames is None else np.stack(self.frames),
            actor=self.member.name,
        )

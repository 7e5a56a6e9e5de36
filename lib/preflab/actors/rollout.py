"""Playing episodes, many at a time so that an actor sees full batches."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

import gymnasium as gym

from preflab.actors.mixture import Mixture, make_mixture
from preflab.actors.recorder import EpisodeRecorder
from preflab.data import EnvRecipe, Episode, Episodes, load_episodes, save_episodes
from preflab.envs import env_recipe, make_env
from preflab.errors import InputError, check_range
from preflab.files import StrPath, remove
from preflab.lm.answer_cache import has_failed_reply
from preflab.progress import progress, tell_start
from preflab.protocols import Actor
from preflab.runs.folder import short_hash
from preflab.seeds import derive_seed, stream

EPISODES_AT_ONCE = 32
MAX_EPISODES = 10**7  # a dataset is held in memory
CHECKPOINT_SECONDS = 10.0


def roll_out(
    env: EnvRecipe | str,
    actor: Mixture | Actor | str,
    n_episodes: int,
    *,
    seed: int = 0,
    purpose: str = "data",
    store_frames: bool = False,
) -> Episodes:
    """Episode i depends only on `seed`, `purpose`, i and its actor: other purposes get other starts."""
    env = env_recipe(env, {}) if isinstance(env, str) else env
    if not isinstance(env, EnvRecipe):
        raise InputError(
            f"env must be a name such as my_module:MyEnv, not {env!r:.80}: episodes are played side by side "
            "and replayed later, each in an environment of its own."
        )
    mixture = actor if isinstance(actor, Mixture) else make_mixture(actor, env)
    tasks = [(env, mixture)]
    return roll_out_each(tasks, n_episodes, seed=seed, purpose=purpose, store_frames=store_frames)[0]


def roll_out_each(
    tasks: Sequence[tuple[EnvRecipe, Mixture]],
    n_episodes: int,
    *,
    seed: int = 0,
    purpose: str = "data",
    store_frames: bool = False,
    checkpoint: StrPath | None = None,
    trial: int = 0,
    n_trials: int = 1,
) -> list[Episodes]:
    """`roll_out` in several environments, whose turns share batches where they share an actor.

    Until it returns, finished episodes are kept in the folder `checkpoint`, so that after an interruption
    the same call plays only the rest. Actors are known there by name alone.

    For actors that learn, call it for each `trial` in turn. Episode i keeps its actor throughout. The last
    trial has the starts that a single one would have, and the others have their own.
    """
    check_range(1, n_trials=n_trials)
    check_range(1, MAX_EPISODES, n_episodes=n_episodes)
    check_range(0, n_trials - 1, trial=trial)
    members = [m for _, mix in tasks for m in mix.deal(n_episodes, stream(seed, purpose, "mixture"))]
    purpose = purpose if trial == n_trials - 1 else f"{purpose}, trial {trial}"
    recipes = [recipe for recipe, _ in tasks]
    if checkpoint:
        plan = [recipes, [member.name for member in members], seed, purpose, store_frames]
        checkpoint = Path(checkpoint) / f"episodes-{short_hash(repr(plan))}"
    playing: list[EpisodeRecorder] = []
    with (
        _Finished(checkpoint) as finished,
        _Envs(recipes, store_frames) as envs,
        progress(None, "episodes", total=len(members), initial=len(finished.episodes), leave=False) as bar,
    ):
        if checkpoint:
            tell_start(len(finished.episodes), len(members), "episodes")
        waiting = [number for number in reversed(range(len(members))) if number not in finished.episodes]
        while waiting or playing:
            while waiting and len(playing) < EPISODES_AT_ONCE:
                task, index = divmod(number := waiting.pop(), n_episodes)
                start, rng = derive_seed(seed, purpose, "reset", index), stream(seed, purpose, "actor", index)
                setting = {"task": recipes[task].name, "trial": trial, "n_trials": n_trials}
                env, member = envs.take(task), members[number]
                playing.append(EpisodeRecorder(env, member, number, start, rng, store_frames, setting))
            for recorder in step_all(playing):
                finished.add(recorder)
                envs.give_back(recorder.number // n_episodes, recorder.env)
                bar.update()
            playing = [recorder for recorder in playing if not recorder.is_over]
            finished.save_if_due()
            bar.update(0)
        ordered = [finished.episodes[number] for number in range(len(members))]
        return [
            Episodes(ordered[task * n_episodes : (task + 1) * n_episodes], *envs.spaces(task), env=recipe)
            for task, recipe in enumerate(recipes)
        ]


def step_all(recorders: list[EpisodeRecorder]) -> Iterator[EpisodeRecorder]:
    """Yields those whose episodes end."""
    by_actor = defaultdict(list)
    for recorder in recorders:
        by_actor[id(recorder.member.actor)].append(recorder)
    for group in by_actor.values():
        member = group[0].member
        actions = member.actor.act([recorder.turn for recorder in group])
        if not hasattr(actions, "__len__") or len(actions) != len(group):
            raise InputError(f"actor {member.name!r} must return one action for each of {len(group)} turns.")
        for recorder, action in zip(group, actions, strict=True):
            recorder.step(action)
            if recorder.is_over:
                yield recorder


class _Envs(ExitStack):
    """Environments for tasks that start in order. Those of earlier tasks are closed once they are idle."""

    def __init__(self, recipes: list[EnvRecipe], draws: bool) -> None:
        super().__init__()
        self._recipes, self._options = recipes, {"render_mode": "rgb_array"} if draws else {}
        self._idle: list[tuple[int, gym.Env]] = []
        self._open: list[gym.Env] = []
        self._spaces: dict[int, tuple[gym.Space, gym.Space]] = {}
        self.callback(lambda: [env.close() for env in self._open])

    def take(self, task: int) -> gym.Env:
        while self._idle:
            owner, env = self._idle.pop()
            if owner == task:
                return env
            self._open.remove(env)
            env.close()
        self._open.append(env := make_env(self._recipes[task], **self._options))
        self._spaces[task] = env.observation_space, env.action_space
        return env

    def give_back(self, task: int, env: gym.Env) -> None:
        self._idle.append((task, env))

    def spaces(self, task: int) -> tuple[gym.Space, gym.Space]:
        if task not in self._spaces:
            self.take(task)
        return self._spaces[task]


class _Finished:
    """Finished episodes by number. Those not yet on disk go there every few seconds, and on any error."""

    def __init__(self, checkpoint: StrPath | None) -> None:
        self.episodes: dict[int, Episode] = {}
        self._folder = Path(checkpoint) if checkpoint else None
        self._unsaved: dict[int, Episodes] = {}
        self._saved_at = time.monotonic()
        for path in self._folder.glob("episode-*") if self._folder else ():
            episode = load_episodes(path)[0]
            frames = None if episode.frames is None else episode.frames[:]
            self.episodes[int(path.name.removeprefix("episode-"))] = replace(episode, frames=frames)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is not None:
            self._save()
        elif self._folder:
            remove(self._folder)

    def add(self, recorder: EpisodeRecorder) -> None:
        self.episodes[recorder.number] = episode = recorder.to_episode()
        if self._folder and not has_failed_reply(self._folder.parent):
            self._unsaved[recorder.number] = Episodes(
                [episode], recorder.env.observation_space, recorder.action_space
            )

    def save_if_due(self) -> None:
        if self._unsaved and time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._save()

    def _save(self) -> None:
        while self._folder and self._unsaved:
            number, episode = self._unsaved.popitem()
            save_episodes(self._folder / f"episode-{number}", episode)
        self._saved_at = time.monotonic()

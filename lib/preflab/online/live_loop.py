"""Online RL from preferences (Christiano et al., 2017), with PEBBLE's relabelling (Lee et al., 2021)."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from preflab.actors import make_mixture, roll_out
from preflab.data import (
    EnvRecipe,
    Episode,
    Episodes,
    Labels,
    Query,
    load_episodes,
    load_labels,
    save_episodes,
    save_labels,
)
from preflab.envs import make_env
from preflab.errors import InputError, warn
from preflab.files import remove
from preflab.nn.checkpoints import ResumableLoop
from preflab.nn.devices import one_thread, pick_device, seeded
from preflab.online.answerers import AskedTeacher, People, TeacherMaker
from preflab.online.experience import Experience
from preflab.online.online_config import OnlineConfig
from preflab.online.questioning import choose, refit
from preflab.policies.online.sb3_learners import Learner, find_algorithm
from preflab.rewards import RewardConfig, warn_of_variable_horizon
from preflab.seeds import derive_seed

POLL_SECONDS = 0.25  # between looks for people's answers


@dataclass(frozen=True)
class Taught:
    """Where the loop stood between two rounds. Further training changes none of it."""

    policy: Any
    reward_model: Any  # None while no answer prefers a side
    episodes: Episodes
    labels: Labels
    history: pd.DataFrame  # after each round: step, n_labels, unit, return and, where it is known, success
    n_steps: int
    is_finished: bool = False


class _Paused(Exception):
    pass


class LiveLoop:
    """`teacher` makes a teacher for the episodes so far, or is the folder in which people answer.

    It may start from a `dataset` and its `labels`. `explorer` plays the first steps, and if it is a policy
    with the learner's network, the learner starts from its weights. With `checkpoints`, `run` resumes.
    """

    taught: Taught

    def __init__(
        self,
        env: EnvRecipe,
        config: OnlineConfig,
        reward_config: RewardConfig,
        teacher: TeacherMaker | Path,
        *,
        dataset: Episodes | None = None,
        labels: Labels | None = None,
        explorer: Any = "biased_random",
        checkpoints: Path | None = None,
    ) -> None:
        if not (dataset or config.n_explored):
            raise InputError("With no dataset to start from, n_exploration_steps must be at least 1.")
        if config.reward == "learned" and not (config.num_query or labels):
            raise InputError("reward is 'learned', so it needs num_query above 0, or earlier labels.")
        self.env, self.config, self._reward_config = env, config, reward_config
        self._dataset, self._given_labels = dataset, labels or Labels()
        self._explorer, self._checkpoints = explorer, checkpoints
        self.folder = teacher if isinstance(teacher, Path) else None
        self._answerer = People(teacher) if isinstance(teacher, Path) else AskedTeacher(teacher, checkpoints)
        self.is_waiting = False  # for people
        self._stop: threading.Event | None = None
        with make_env(env) as example:
            self._spaces = example.observation_space, example.action_space
            self._look_at(example)
        reward_config.modality_for(self._spaces[0])  # so that it refuses before anybody has answered
        self._begin()

    def run(self, stop: threading.Event | None = None, watch: Callable[[], None] = lambda: None) -> Taught:
        """To the end, or until people's answers are missing. It waits for them while `stop` is unset.

        The result has the `policy`, `reward_model`, `episodes`, `labels` and `history`.
        `watch` is called whenever `taught` or `is_waiting` has changed.
        """
        self._stop, self._watch = stop, watch
        with one_thread(), suppress(_Paused):
            self._begin()
            self._run()
        return self.taught

    def _look_at(self, example: gym.Env) -> None:
        if not example.has_wrapper_attr("_max_episode_steps"):
            raise InputError(f"{self.env.name} lists its admissible actions, and needs algorithm 'words'.")
        self._step_limit = example.get_wrapper_attr("_max_episode_steps")
        self.config = self.config.for_step_limit(self._step_limit)

    def _make_learner(self) -> Any:
        config = self.config
        # Networks this small are slower on a GPU.
        device = "cpu" if config.device == "auto" else pick_device(config.device)
        settings = {"gamma": config.discount, "device": device, **config.algorithm_kwargs}
        kind = find_algorithm(config.algorithm, self._spaces[1])
        capacity = (self._dataset.n_steps if self._dataset else 0) + config.n_steps
        return Learner(kind, self._spaces, settings, config.policy_hidden_sizes, capacity, config.hold_chance)

    def _begin(self) -> None:
        config, given = self.config, self._dataset
        with seeded(derive_seed(config.seed, "policy weights")):
            self._learner = self._make_learner()
        if given:
            self._learner.policy.check_spaces(given.observation_space, given.action_space, given.name)
        self._experience = Experience(config, list(given or []))
        self._batches: list[list[Query]] = []  # one for each round
        self._labels, self._reward_model = self._given_labels, None
        self._take_stock([])

    def _run(self) -> None:
        config, stops, experience = self.config, self.config.stops, self._experience
        self._explore()
        if config.reward == "learned":
            self._reward_model = self._refit()
            if not config.allow_variable_horizon:
                warn_of_variable_horizon(self._episodes)
        self._choose_batch()

        checkpoint = self._checkpoints and self._checkpoints / "learner.pt"
        made_of = {"config": config, "rounds": [*stops, *config.n_asked]}
        loop = ResumableLoop(checkpoint, made_of, learner=self._learner)
        for stop in (stop for stop in stops if stop <= loop.done):
            self._restore_round(stop)
        if loop.done:
            experience.n_forgotten = loop.history[-1][0] - experience.n_steps
            self._reward_model = self._refit()
        self._take_stock(loop.history)
        self._watch()

        for _, stop in loop.rounds(stops, "steps", config.seed, every=1):
            n_before = len(experience.episodes)
            self._answerer.post(self._episodes, self._batches[-1])
            # People answer this round's queries while the agent learns from the earlier ones.
            is_ahead = self.folder is not None and self._reward_model is not None
            self._take_answers(self._batches[: -1 if is_ahead else None])
            experience.relabel(self._reward_model)
            self._learner.remember_only(experience.episodes, experience.rewards)
            self._play_round(stop, loop.advance)
            self._choose_batch()
            self._save_round(stop, n_before)
            loop.history += (scores := self._score())
            self._take_stock(loop.history)
            loop.draw(experience.n_steps, {"return": float(np.mean([row[3] for row in scores]))})
            self._watch()

        self._take_answers(self._batches)
        if config.reward == "learned" and self._reward_model is None:
            warn("No answer prefers a side, so the agent has learned from no reward.")
        self._take_stock(loop.history, is_finished=True)
        self._watch()

    @property
    def _episodes(self) -> Episodes:
        return Episodes(list(self._experience.episodes), *self._spaces, env=self.env, name="the agent's play")

    @property
    def _asking(self) -> OnlineConfig:
        return self.config

    def _check_stop(self) -> None:
        if self._stop and self._stop.is_set():
            raise _Paused

    def _explore(self) -> None:
        while self._experience.n_steps < self.config.n_explored:
            self._play(self._explorer)
        self._learner.begin(self._experience.episodes, self._explorer)

    def _play(self, actor: Any) -> Episode:
        """One whole episode, unless the budget ends first."""
        self._check_stop()
        left, played = self.config.n_steps - self._experience.n_steps, self._experience.episodes
        env = replace(self.env, max_episode_steps=min(self._step_limit, left))
        played += roll_out(
            env, make_mixture(actor, env), 1, seed=self.config.seed, purpose=f"play {len(played)}"
        )
        return played[-1]

    def _play_round(self, stop: int, advance: Callable[[int], None]) -> None:
        config, experience, learner = self.config, self._experience, self._learner
        learner.model.set_random_seed(derive_seed(config.seed, "learner", stop))
        while (start := experience.n_steps) < stop:
            played = []
            while experience.n_steps < min(start + learner.steps_per_update, config.n_steps):
                played.append((self._play(learner), experience.reward_last()))
            learner.learn(played, config.updates_per_step, experience.n_steps / config.n_steps)
            advance(min(experience.n_steps, stop) - start)

    def _play_for_curve(self) -> Sequence[Episode]:
        config = self.config
        return roll_out(
            self.env, self._learner.policy, config.n_curve_episodes, seed=config.seed, purpose="curve"
        )

    def _choose_batch(self) -> None:
        """The next round's queries."""
        config, asked = self._asking, [query for batch in self._batches for query in batch]
        count = config.n_asked[min(len(self._batches), config.n_rounds - 1)] - len(asked)
        so_far = Labels([], [*self._given_labels.queries.values(), *asked])
        is_asking = config.reward == "learned" and count > 0
        self._batches.append(
            choose(self._episodes, count, so_far, self._reward_model, config) if is_asking else []
        )

    def _take_answers(self, batches: list[list[Query]]) -> None:
        queries, given = [query for batch in batches for query in batch], self._given_labels
        while (answers := self._answerer.answers(queries)) is None:
            if not self.is_waiting:
                self.is_waiting = True
                self._watch()
            if self._stop is None or self._stop.wait(POLL_SECONDS):
                raise _Paused
        if self.is_waiting:
            self.is_waiting = False
            self._watch()
        earlier = list(self._labels)
        self._labels = Labels([*given, *answers], [*given.queries.values(), *queries])
        if list(self._labels) != earlier:
            self._reward_model = self._refit()

    def _refit(self) -> Any:
        return refit(self._episodes, self._labels, self._reward_config, self.config.n_crops)

    def _score(self) -> list[tuple[float, ...]]:
        stand = self._experience.n_steps, len(self._labels)
        return [
            (*stand, unit, float(x.rewards.sum()), float(x.infos.get("success", np.nan)))  # type: ignore[union-attr]
            for unit, x in enumerate(self._play_for_curve())
        ]

    def _take_stock(self, history: list[Any], is_finished: bool = False) -> None:
        table = pd.DataFrame(history, columns=["step", "n_labels", "unit", "return", "success"])
        # A round that found its steps played already repeats the one before.
        table = table.drop_duplicates(["step", "unit"])
        parts = self._learner.policy.copy(), self._reward_model, self._episodes, self._labels
        self.taught = Taught(*parts, table, self._experience.n_steps, is_finished)

    def _save_round(self, stop: int, n_before: int) -> None:
        if folder := self._checkpoints and self._checkpoints / f"round-{stop}":
            remove(folder)
            if played := self._experience.episodes[n_before:]:
                save_episodes(folder / "episodes", Episodes(played, *self._spaces))
            save_labels(folder / "labels", self._labels)
            save_labels(folder / "next", Labels([], self._batches[-1]))
            if not self.config.relabel:
                np.save(folder / "rewards.npy", np.concatenate(self._experience.rewards))

    def _restore_round(self, stop: int) -> None:
        folder, experience = Path(self._checkpoints or "", f"round-{stop}"), self._experience
        experience.episodes += load_episodes(folder / "episodes") if (folder / "episodes").exists() else []
        self._labels = load_labels(folder / "labels")
        self._batches.append(list(load_labels(folder / "next").queries.values()))
        if not self.config.relabel:
            experience.rewards = np.split(np.load(folder / "rewards.npy"), self._episodes.first_rows[1:])

"""The curriculum as a Gymnasium environment, whose action is the grammar's rule weights, and its policy."""

import copy
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import torch
from gymnasium import Space, spaces

from preflab.errors import InputError, check_choice, check_range
from preflab.files import StrPath
from preflab.nn.weights import SavedModel, load_model
from preflab.synthesis.bootstrap import Bootstrap
from preflab.synthesis.grading import Grade
from preflab.synthesis.language import KINDS
from preflab.synthesis.rule_uses import count_uses, divergence, draw_uses
from preflab.synthesis.sampling import NoUsefulPrograms
from preflab.synthesis.training import StudentTrainer

MAX_LOG_WEIGHT = 5.0  # what an action of 1 stands for
MIN_WEIGHT = 1e-5  # of the original's actions


@dataclass(frozen=True, kw_only=True)
class CurriculumConfig:
    num_gen_per_iter: int = 256
    max_episode_steps: int = 1
    learning_rate: float = 0.002
    observation: Literal["compact", "original"] = "compact"
    action: Literal["log_weights", "original"] = "log_weights"
    reward: Literal["improvement", "found_programs", "original"] = "improvement"
    n_bootstrap_attempts: int = 128  # at each task, to find those programs

    def __post_init__(self) -> None:
        check_range(1, 10**6, num_gen_per_iter=self.num_gen_per_iter)
        check_range(1, 10**6, max_episode_steps=self.max_episode_steps)
        check_range(0, 1, learning_rate=self.learning_rate)
        check_choice("observation", self.observation, ("compact", "original"))
        check_choice("action", self.action, ("log_weights", "original"))
        check_choice("reward", self.reward, ("improvement", "found_programs", "original"))


class CurriculumEnv(gym.Env):
    """A step samples programs, trains the model and grades it on the reward's tasks.

    A reset restores the model, and its optimiser, to what they were when the environment was made. With the
    reward `found_programs` a step trains nothing, and earns by how alike its programs are to those found.
    """

    def __init__(self, classroom: StudentTrainer, config: CurriculumConfig | None = None) -> None:
        self.trainer = self.classroom = trainer = classroom  # the second is its name in version 1
        self.config = config or CurriculumConfig()
        self._first_state = copy.deepcopy(trainer.student.state.state_dict())
        self.first_grade = self._grade = trainer.grade(trainer.tasks.reward)
        self._n_steps, self.bootstrap = 0, Bootstrap(trainer, self.config.n_bootstrap_attempts)
        self.action_space = spaces.Box(-1, 1, (len(trainer.language.rules),), np.float32)
        self.observation_space = spaces.Box(0, 1, self.observe(self._grade, 0).shape, np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.trainer.student.state.load_state_dict(self._first_state)
        self._grade, self._n_steps = self.first_grade, 0
        return self.observe(self._grade, 0), self._grade.summary()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        weights, seed = self.weights(action), int(self.np_random.integers(2**31))
        if self.config.reward == "found_programs":
            reward, info = self._compare(weights, seed)
        else:
            reward, info = self._teach(weights, seed)
        self._n_steps += 1
        elapsed = min(1, self._n_steps / self.config.max_episode_steps)
        return (
            self.observe(self._grade, elapsed),
            float(reward),
            elapsed == 1,
            False,
            info | {"weights": weights},
        )

    def _teach(self, weights: np.ndarray, seed: int) -> tuple[float, dict[str, Any]]:
        config, starved = self.config, False
        try:
            self.trainer.teach(weights, config.num_gen_per_iter, lambda _: config.learning_rate, seed)
        except NoUsefulPrograms:
            starved = True  # a search may stray there, and should learn that it gains nothing
        before, self._grade = self._grade, self.trainer.grade(self.trainer.tasks.reward)
        reward = self._grade.points if config.reward == "original" else self._grade.score - before.score
        return reward, {**self._grade.summary(), "starved": starved}

    def _compare(self, weights: np.ndarray, seed: int) -> tuple[float, dict[str, Any]]:
        language, starved = self.trainer.language, False
        try:
            drawn = draw_uses(language, weights, seed, self.config.num_gen_per_iter)
        except NoUsefulPrograms:
            drawn, starved = count_uses(language, []), True
        return -divergence(self._found_uses, drawn), {"starved": starved}

    @cached_property
    def _found_uses(self) -> np.ndarray:
        return self.bootstrap.find_uses()

    def weights(self, action: Any) -> np.ndarray:
        """The rule weights that an action stands for. Zeros are uniform."""
        values, n_rules = np.asarray(action, float), len(self.trainer.language.rules)
        if values.shape != (n_rules,) or not np.isfinite(values).all():
            raise InputError(
                f"An action is a finite number for each of {n_rules} rules. This has shape {values.shape}."
            )
        values = values.clip(-1, 1)
        if self.config.action == "original":
            weights = np.interp(values, (-1, 1), (MIN_WEIGHT, 1))
        else:
            weights = np.exp(MAX_LOG_WEIGHT * values)
        return weights / weights.sum()

    def observe(self, grade: Grade, elapsed: float) -> np.ndarray:
        """`elapsed` is the share of the episode that has passed."""
        if self.config.observation == "original":
            return np.eye(len(KINDS), dtype=np.float32)[[KINDS.index(kind) for kind in grade.kinds]]
        counts = Counter(grade.kinds)
        shares = [counts[kind] / counts.total() for kind in KINDS]
        return np.array([elapsed, grade.score, *shares], np.float32)


class CurriculumPolicy(SavedModel):
    """Linear, since a search has only hundreds of steps to learn from. It starts at uniform weights.

    Saved as weights alone, because stable-baselines3's zip runs code when it is opened.
    """

    kind = "curriculum policy"

    def __init__(
        self, observation_space: Space, action_space: Space, *, rules: list[str], action: str
    ) -> None:
        super().__init__(observation_space, action_space, rules=rules, action=action)
        self.layer = torch.nn.Linear(int(np.prod(observation_space.shape or ())), len(rules))
        torch.nn.init.zeros_(self.layer.weight)
        torch.nn.init.zeros_(self.layer.bias)

    @torch.no_grad()
    def weights(self, env: CurriculumEnv, grade: Grade, elapsed: float) -> np.ndarray:
        """The rule weights of its likeliest action."""
        return env.weights(self.layer(torch.from_numpy(env.observe(grade, elapsed).ravel())).numpy())


def new_policy(env: CurriculumEnv) -> CurriculumPolicy:
    rules = list(env.trainer.language.rules)
    return CurriculumPolicy(env.observation_space, env.action_space, rules=rules, action=env.config.action)


def load_curriculum(path: StrPath, env: CurriculumEnv) -> CurriculumPolicy:
    """A saved policy, from its own folder or from the run that made it."""
    policy, fitting = load_model(path, "policy", CurriculumPolicy), new_policy(env)
    if (policy.settings, policy.observation_space) != (fitting.settings, fitting.observation_space):
        raise InputError(f"{policy.name} was made for another language, observation or action.")
    return policy

"""Two searches for rule weights, which spend the same number of the environment's steps."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, SupportsFloat

import gymnasium as gym
import pandas as pd
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from preflab.errors import InputError, check_choice, check_range
from preflab.nn.checkpoints import ResumableLoop
from preflab.seeds import derive_seed, stream
from preflab.synthesis.env import CurriculumEnv, CurriculumPolicy, new_policy
from preflab.synthesis.step_log import Log, Recorder


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    search: Literal["ppo", "random_search"] = "ppo"
    num_iter: int = 384  # steps of the environment, in all
    steps_per_collection: int = 16  # between PPO's updates
    exploration: float = 0.3  # the spread of the first actions, which lie between -1 and 1
    learning_rate: float = 0.008  # about how far one of PPO's updates moves an action
    n_passes: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("search", self.search, ("ppo", "random_search"))
        check_range(2, num_iter=self.num_iter, steps_per_collection=self.steps_per_collection)
        check_range(0.001, 1, exploration=self.exploration)
        check_range(0, 1, policy_learning_rate=self.learning_rate)
        check_range(1, n_passes=self.n_passes)

    def check_episodes(self, length: int) -> None:
        if self.num_iter % self.span(length):
            raise InputError(
                f"num_iter ({self.num_iter}) must be a multiple of steps_per_collection "
                f"({self.steps_per_collection}) and of max_episode_steps ({length}), so that the search "
                "takes just the steps that it is given."
            )

    def span(self, episode_length: int) -> int:
        """The steps between checkpoints: whole collections, and whole episodes."""
        return math.lcm(self.steps_per_collection, episode_length)


def search_curriculum(
    env: CurriculumEnv,
    config: SearchConfig,
    *,
    checkpoint: Path | None = None,
    record: Recorder | None = None,
) -> tuple[CurriculumPolicy, pd.DataFrame]:
    """The policy that was found, and a row for each step: its reward, grade, result kinds and weights.

    Each span starts from its own seed, so that with `checkpoint` a search resumes exactly.
    """
    config.check_episodes(env.config.max_episode_steps)
    policy, logged = new_policy(env), _Logged(env)
    searcher = (_Ppo if config.search == "ppo" else _RandomSearch)(logged, policy, config)
    loop = ResumableLoop(checkpoint, learner=policy, searcher=searcher)
    logged.log, span = Log("search", record, loop.history), config.span(env.config.max_episode_steps)
    for start, _ in loop.rounds(range(span, config.num_iter + 1, span), "steps", config.seed, every=1):
        searcher.collect(derive_seed(config.seed, "collection", start))
    env.reset()
    return policy, logged.log.to_frame()


class _Logged(gym.Wrapper):
    env: CurriculumEnv
    log: Log

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.log.add(len(self.log.rows) + 1, reward=reward, **info)
        return observation, reward, terminated, truncated, {}


class _Ppo:
    def __init__(self, env: _Logged, policy: CurriculumPolicy, config: SearchConfig) -> None:
        self._policy, self._span = policy, config.span(env.env.config.max_episode_steps)
        first = env.env.first_grade
        unit = first.most_points if env.env.config.reward == "original" else 1
        self._ppo = PPO(
            "MlpPolicy",
            gym.wrappers.TransformReward(env, lambda reward: float(reward) / unit),
            # Adam moves every weight alike, so an action moves with the sum of the observation.
            learning_rate=config.learning_rate / (1 + float(env.env.observe(first, 0).sum())),
            n_steps=config.steps_per_collection,
            batch_size=config.steps_per_collection,
            n_epochs=config.n_passes,
            gamma=1.0,
            gae_lambda=0.5,
            max_grad_norm=math.inf,
            policy_kwargs={"net_arch": [], "log_std_init": math.log(config.exploration)},
            seed=derive_seed(config.seed, "policy"),
            device="cpu",
        )
        self._ppo.set_logger(Logger(None, []))

    def collect(self, seed: int) -> None:
        self._ppo.set_random_seed(seed)
        self._ppo.set_env(self._ppo.get_env(), force_reset=True)  # type: ignore[arg-type]
        self._ppo.learn(self._span, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        self._policy.layer.load_state_dict(self._ppo.policy.action_net.state_dict())

    def state_dict(self) -> dict[str, Any]:
        return self._ppo.get_parameters()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._ppo.set_parameters(state)


class _RandomSearch:
    """Holds a random action for a whole episode, and keeps the one with the highest return."""

    def __init__(self, env: _Logged, policy: CurriculumPolicy, config: SearchConfig) -> None:
        self._env, self._policy, self._config = env, policy, config
        self._best = -math.inf

    def collect(self, seed: int) -> None:
        length, n_rules = self._env.env.config.max_episode_steps, len(self._env.env.trainer.language.rules)
        for episode in range(self._config.span(length) // length):
            action = stream(seed, "action", episode).normal(0, self._config.exploration, n_rules)
            self._env.reset(seed=derive_seed(seed, "reset", episode))
            total = sum(float(self._env.step(action)[1]) for _ in range(length))
            if total > self._best:
                self._best, self._policy.layer.bias.data = total, torch.from_numpy(action).float()

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._best = state["best"]

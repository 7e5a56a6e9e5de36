"""The learners of stable-baselines3, fed with recorded episodes. They never touch an environment.

So a reward reaches them only as it is given, and any of it can be replaced.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import LinearSchedule

from preflab.data import Episode
from preflab.data.episodes.trees import features
from preflab.errors import InputError
from preflab.nn.checkpoints import check_finite
from preflab.policies.online.sac import FastSAC
from preflab.policies.online.sb3_policy import SB3Policy, flat_spaces
from preflab.protocols import Actor, Part, Turn, check_call, find_part, name_of, reference_of

ALGORITHMS = {"sac": reference_of(FastSAC), "dqn": "stable_baselines3:DQN", "ppo": "stable_baselines3:PPO"}
# Where the library's defaults, which are for millions of steps, would learn too slowly.
_SETTINGS: dict[type, dict[str, Any]] = {
    SAC: {
        "learning_rate": LinearSchedule(2e-3, 1e-4, 1),
        "batch_size": 128,
        "tau": 0.05,
        "n_steps": 3,
        "ent_coef": "auto_0.2",
    },
    DQN: {
        "learning_rate": LinearSchedule(1e-3, 2e-5, 1),
        "batch_size": 128,
        "n_steps": 10,
        "target_update_interval": 200,
        "exploration_fraction": 0.3,
    },
    PPO: {"learning_rate": 1e-3, "batch_size": 128, "n_steps": 1024},
}
# The library's options for what the live loop does itself, each with what takes its place.
_NOT_READ = {
    "buffer_size": "every step is kept",
    "train_freq": "set updates_per_step",
    "gradient_steps": "set updates_per_step",
    "learning_starts": "set n_exploration_steps",
    "action_noise": "set hold_chance",
}
LONGEST_HOLD = 100  # steps
HOLD_AFTER = 300  # steps of an episode: earlier holds would mostly spoil play that is going well


class _Spaces(gym.Env):
    def __init__(self, observation_space: Space, action_space: Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space


def find_algorithm(algorithm: Part, action_space: Space) -> Any:
    is_discrete = isinstance(action_space, spaces.Discrete)
    usual = "dqn" if is_discrete else "sac"
    kind = find_part("algorithm", usual if algorithm == "auto" else algorithm, ALGORITHMS)
    if not (isinstance(kind, type) and issubclass(kind, OffPolicyAlgorithm | OnPolicyAlgorithm)):
        raise InputError(
            f"algorithm {name_of(algorithm)} must be a class of algorithm for stable-baselines3."
        )
    if issubclass(kind, SAC if is_discrete else DQN):
        raise InputError(f"algorithm {name_of(algorithm)!r} cannot take {action_space}. {usual} and ppo can.")
    return kind


class Learner(Actor):
    """As an Actor it explores. `policy` is the same network, playing its best."""

    def __init__(
        self,
        kind: Any,
        both_spaces: tuple[Space, Space],
        settings: Mapping[str, Any],
        hidden_sizes: Sequence[int],
        capacity: int,
        hold_chance: float,
    ) -> None:
        self.hold_chance, self._held_until = hold_chance, 0
        if name := next((name for name in settings if name in _NOT_READ), None):
            raise InputError(f"algorithm_kwargs has {name}, which is not read here: {_NOT_READ[name]}.")
        usual = next((own for base, own in _SETTINGS.items() if issubclass(kind, base)), {})
        self.is_off_policy = issubclass(kind, OffPolicyAlgorithm)
        options = {**usual, **({"buffer_size": capacity + 1} if self.is_off_policy else {}), **settings}
        network = {"net_arch": list(hidden_sizes), **options.pop("policy_kwargs", {})}
        check_call(f"With these algorithm_kwargs, {kind.__name__}", kind, "policy", "env", **options)
        try:
            json.dumps(network)
        except TypeError as error:
            raise InputError(
                f"policy_kwargs are saved with the policy, and must be plain values: {error}."
            ) from error
        fast = {"optimizer_kwargs": {"fused": True}} | network
        self.model = kind("MlpPolicy", _Spaces(*flat_spaces(*both_spaces)), policy_kwargs=fast, **options)
        self.model.set_logger(Logger(None, []))
        own = {key: x for key, x in self.model.policy_kwargs.items() if key in (*network, "use_sde")}
        policy = self.model.policy
        self.policy = SB3Policy(
            *both_spaces, policy_class=reference_of(policy), policy_kwargs=own, network=policy
        )
        self._unclipped: list[np.ndarray] = []  # on-policy: the actions as they were drawn

    @property
    def steps_per_update(self) -> int:
        """At least so many are played between two calls of `learn`."""
        return 1 if self.is_off_policy else self.model.n_steps

    def act(self, turns: Sequence[Turn]) -> list[Any]:
        states = self.policy.states_of(turns)
        if self.is_off_policy:
            return self.policy.decode(
                self._nudged(self.model.predict(states, deterministic=False)[0], *turns)
            )
        with torch.no_grad():
            actions = self.model.policy(torch.as_tensor(states, device=self.model.device))[0].cpu().numpy()
        self._unclipped.append(actions)
        return self.policy.decode(actions)

    def _nudged(self, actions: np.ndarray, turn: Turn) -> np.ndarray:
        """Late in an episode, one random push now and then lasts for many steps (Dabney et al., 2021).

        Noise that is drawn anew at each step cancels out, and so never sets a hovering lander down.
        """
        space, rng = self.model.action_space, turn.rng
        is_discrete = isinstance(space, spaces.Discrete)
        if turn.step == 0:
            self._held_until = 0
        if turn.step >= max(self._held_until, HOLD_AFTER) and rng.random() < self.hold_chance:
            self._held = (
                rng.integers(space.n, size=1)
                if is_discrete
                else rng.uniform(-1, 1, space.shape) * rng.random()
            )
            self._held_until = turn.step + int(rng.integers(1, LONGEST_HOLD + 1))
        if turn.step >= self._held_until:
            return actions
        return self._held if is_discrete else np.clip(actions + self._held, -1, 1)

    def begin(self, episodes: Sequence[Episode], explorer: Any) -> None:
        """Take the weights of an `explorer` with the same network, or else scale the inputs to `episodes`."""
        policy = self.policy
        if isinstance(explorer, SB3Policy) and explorer.settings == policy.settings:
            policy.load_state_dict(explorer.state_dict())
        else:
            seen = [features(policy.observation_space, episode.observations) for episode in episodes]
            policy.standardize.fit(torch.from_numpy(np.concatenate(seen)))

    def remember_only(self, episodes: Sequence[Episode], rewards: Sequence[np.ndarray]) -> None:
        if self.is_off_policy:
            self.model.replay_buffer.reset()
            for episode, own in zip(episodes, rewards, strict=True):
                self._remember(episode, own)

    def _remember(self, episode: Episode, rewards: np.ndarray) -> None:
        buffer, states = self.model.replay_buffer, self.policy.states(episode.observations)
        rows = slice(buffer.pos, buffer.pos + len(episode))
        buffer.observations[rows, 0], buffer.next_observations[rows, 0] = states[:-1], states[1:]
        buffer.actions[rows, 0], buffer.rewards[rows, 0] = self.policy.encode(episode.actions), rewards
        buffer.dones[rows, 0] = episode.terminations | episode.truncations
        buffer.timeouts[rows, 0] = episode.truncations & ~episode.terminations
        buffer.pos = rows.stop

    def learn(
        self, played: Sequence[tuple[Episode, np.ndarray]], updates_per_step: float, progress: float
    ) -> None:
        """After it has `played` these episodes for these rewards. `progress` runs from 0 to 1."""
        model = self.model
        model._current_progress_remaining = 1 - progress
        if self.is_off_policy:
            for episode, rewards in played:
                self._remember(episode, rewards)
            n_updates = round(updates_per_step * sum(len(episode) for episode, _ in played))
            for at_once in [n_updates] if isinstance(model, FastSAC) else [1] * n_updates:
                model._on_step()  # DQN's target network and exploration follow this
                model.train(gradient_steps=at_once, batch_size=model.batch_size)
        else:
            self._fill_rollout_buffer(played)
            model.train()
        check_finite(sum(own.sum().item() for own in model.policy.parameters()), "in the policy")

    @torch.no_grad()
    def _fill_rollout_buffer(self, played: Sequence[tuple[Episode, np.ndarray]]) -> None:
        model, actions = self.model, np.concatenate(self._unclipped)
        self._unclipped, start = [], 0
        buffer = model.rollout_buffer
        buffer.buffer_size = len(actions)
        buffer.reset()
        for episode, rewards in played:
            rows = slice(start, start := start + len(episode))
            states = torch.as_tensor(self.policy.states(episode.observations), device=model.device)
            values, log_probs, _ = model.policy.evaluate_actions(
                states[:-1], torch.as_tensor(actions[rows]).to(model.device)
            )
            buffer.observations[rows, 0], buffer.actions[rows, 0] = (
                states[:-1].cpu(),
                actions[rows].reshape(len(episode), -1),
            )
            buffer.values[rows], buffer.log_probs[rows, 0] = values.cpu(), log_probs.cpu()
            buffer.rewards[rows, 0], buffer.episode_starts[rows.start] = rewards, 1
            if not episode.terminations[-1]:  # a time limit does not end the future
                buffer.rewards[start - 1] += model.gamma * model.policy.predict_values(states[-1:]).item()
        buffer.full = True
        buffer.compute_returns_and_advantage(torch.zeros(1), np.ones(1, dtype=bool))

    def state_dict(self) -> dict[str, Any]:
        model = self.model
        tensors = {name: getattr(model, name).detach() for name in model._get_torch_save_params()[1]}
        counts = {
            name: x
            for name in ("_n_updates", "_n_calls", "exploration_rate")
            if (x := getattr(model, name, None)) is not None
        }
        return {"parameters": model.get_parameters(), "tensors": tensors, "counts": counts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.set_parameters(state["parameters"])
        for name, tensor in state["tensors"].items():
            getattr(self.model, name).data.copy_(tensor)
        vars(self.model).update(state["counts"])

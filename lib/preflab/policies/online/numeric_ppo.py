"""PPO on numeric observations, through stable-baselines3."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from preflab.data import EnvRecipe
from preflab.data.episodes.trees import features, stack
from preflab.envs import make_env
from preflab.envs.games.built_in import game_name
from preflab.nn.checkpoints import check_finite
from preflab.nn.devices import pick_device
from preflab.nn.weights import Standardizer
from preflab.policies.online.expert_config import ExpertConfig
from preflab.policies.online.game_policy import GamePolicy
from preflab.protocols import Turn

CLIP = 10.0  # of standardised observations


def _rows(space: Space, observations: Sequence[Any]) -> np.ndarray:
    return features(space, stack(space, observations))


def _flat_space(space: Space) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, _rows(space, [space.sample()])[0].shape)


def _unit_space(space: Space) -> Space:
    return spaces.Box(-1, 1, space.shape) if isinstance(space, spaces.Box) else space


class NumericPolicy(GamePolicy):
    """Saved as weights alone, because the library's own zip runs code when it is opened."""

    kind = "PPO policy"

    def __init__(self, observation_space: Space, action_space: Space, *, game: str, hidden_size: int) -> None:
        super().__init__(observation_space, action_space, game=game, hidden_size=hidden_size)
        flat = _flat_space(observation_space)
        self.standardize = Standardizer(flat.shape[0])
        self.network = ActorCriticPolicy(flat, _unit_space(action_space), lambda _: 0, [hidden_size] * 2)

    @torch.no_grad()
    def act(self, turns: Sequence[Turn]) -> list[Any]:
        rows = torch.from_numpy(_rows(self.observation_space, [turn.observation for turn in turns]))
        states = self.standardize(rows).clamp(-CLIP, CLIP)
        outputs = self.network.action_net(self.network.mlp_extractor.forward_actor(states)).numpy()
        return [self.mode(row, turn.admissible) for row, turn in zip(outputs, turns, strict=True)]


class NumericLearner:
    def __init__(self, recipe: EnvRecipe, config: ExpertConfig) -> None:
        with make_env(recipe) as env:
            settings: Any = {"game": game_name(recipe.name), "hidden_size": config.hidden_size}
            self._policy = NumericPolicy(env.observation_space, env.action_space, **settings)
        plain = DummyVecEnv([lambda: self._wrap(make_env(recipe))] * config.n_envs)
        self._envs = VecNormalize(plain, clip_obs=CLIP, gamma=config.discount)
        self._ppo = PPO(
            "MlpPolicy",
            self._envs,
            n_steps=config.steps_per_collection // config.n_envs,
            batch_size=config.batch_size,
            n_epochs=config.n_passes,
            gamma=config.discount,
            ent_coef=config.entropy_weight,
            policy_kwargs={"net_arch": [config.hidden_size] * 2},
            # Networks this small are slower on a GPU.
            device="cpu" if config.device == "auto" else pick_device(config.device),
        )
        self._ppo.policy.action_net.register_forward_hook(self._check_finite)
        self._ppo.set_logger(Logger(None, []))
        self._n_steps = config.steps_per_collection
        self._moments: list[Any] = [self._envs.obs_rms, self._envs.ret_rms]

    def _check_finite(self, _: Any, __: Any, outputs: torch.Tensor) -> None:
        spread = getattr(self._ppo.policy, "log_std", outputs[:0]).detach().abs().exp()
        check_finite((outputs.detach().sum() + spread.sum()).item(), "in the policy")

    def _wrap(self, env: gym.Env) -> gym.Env:
        space = env.observation_space
        env = gym.wrappers.TransformObservation(env, lambda x: _rows(space, [x])[0], _flat_space(space))
        if isinstance(env.action_space, spaces.Box):
            env = gym.wrappers.TransformAction(env, self._policy.mode, _unit_space(env.action_space))
        return env

    def restart(self, seed: int) -> None:
        self._ppo.set_random_seed(seed)
        self._ppo.set_env(self._envs, force_reset=True)

    def improve(self, learning_rate: float) -> None:
        self._ppo.lr_schedule = lambda _: learning_rate
        self._ppo.learn(self._n_steps, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]

    def policy(self) -> GamePolicy:
        self._policy.network.load_state_dict(self._ppo.policy.state_dict())
        self._policy.standardize.mean.copy_(torch.from_numpy(self._moments[0].mean))
        self._policy.standardize.scale.copy_(
            torch.from_numpy(self._moments[0].var + self._envs.epsilon).sqrt()
        )
        return self._policy

    def state_dict(self) -> dict[str, Any]:
        moments = [{key: np.asarray(x).tolist() for key, x in vars(own).items()} for own in self._moments]
        return {"parameters": self._ppo.get_parameters(), "moments": moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._ppo.set_parameters(state["parameters"])
        for own, saved in zip(self._moments, state["moments"], strict=True):
            vars(own).update({key: np.array(x) for key, x in saved.items()})

    def close(self) -> None:
        self._envs.close()

"""PPO on text, through tianshou 2. Nothing else in the package knows that library."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import OptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils import RunningMeanStd
from tianshou.utils.torch_utils import policy_within_training_step
from torch import Tensor, distributions, nn

from preflab.data import EnvRecipe
from preflab.envs import make_env
from preflab.envs.games.built_in import game_name
from preflab.nn.checkpoints import check_finite
from preflab.nn.devices import pick_device
from preflab.paths import locate
from preflab.policies.online.expert_config import ExpertConfig
from preflab.policies.online.game_policy import GamePolicy
from preflab.policies.online.text_policy import Sentence, TextPolicy

PADDING = -1


class Tokens(gym.Wrapper):
    """The sentence's tokens in place of the observation, and no `info`: the learner gets text alone."""

    def __init__(self, env: gym.Env, policy: TextPolicy, discount: float, earned: list[float]) -> None:
        """Each step adds the episode's discounted return so far to `earned`."""
        super().__init__(env)
        self._policy, self._discount, self._earned = policy, discount, earned
        self.observation_space = spaces.Box(PADDING, 2**31 - 1, (policy.tokenize.max_length,), np.int32)

    def reset(self, **options: Any) -> tuple[np.ndarray, dict]:
        self._return = 0.0
        return self._tokens(self.env.reset(**options)[1]), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        action = self._policy.mode(action) if isinstance(self.action_space, spaces.Box) else int(action)
        _, reward, terminated, truncated, info = self.env.step(action)
        self._return = self._discount * self._return + float(reward)
        self._earned.append(self._return)
        return self._tokens(info), float(reward), terminated, truncated, {}

    def _tokens(self, info: dict) -> np.ndarray:
        row = np.full(self._policy.tokenize.max_length, PADDING, np.int32)
        sentence = self._policy.tokenize(info.get("text"))
        row[: len(sentence)] = sentence
        return row


class SharedTrunk:
    """tianshou asks each head on its own, and reads a collection four times before it updates."""

    def __init__(self, policy: TextPolicy) -> None:
        self._trunk = policy.trunk
        self.forget()

    def forget(self) -> None:
        self._known: dict[Sentence, Tensor] = {}  # since the last update
        self._last: tuple[Any, Tensor] | None = None

    def __call__(self, rows: np.ndarray) -> Tensor:
        if self._last and self._last[0] is rows:
            vectors, self._last = self._last[1], None
            return vectors
        lengths = (rows != PADDING).sum(axis=1)
        sentences = [tuple(row[:length].tolist()) for row, length in zip(rows, lengths, strict=True)]
        if torch.is_grad_enabled():
            self._known, self._last = {}, (rows, self._trunk(sentences))
            return self._last[1]
        if new := [sentence for sentence in sentences if sentence not in self._known]:
            self._known |= zip(new, self._trunk(new), strict=True)
        return torch.stack([self._known[sentence] for sentence in sentences])


class Head(nn.Module):
    def __init__(self, policy: TextPolicy, trunk: SharedTrunk, is_actor: bool) -> None:
        super().__init__()
        self.policy, self.trunk, self.is_actor = policy, trunk, is_actor

    def forward(self, rows: np.ndarray, **_: Any) -> Any:
        vectors = self.trunk(rows)
        return (self.policy.actor(vectors), None) if self.is_actor else self.policy.critic(vectors)


class FusedAdam(OptimizerFactory):
    """The embedding has a row for every token of the vocabulary, which plain Adam is slow to walk."""

    def _create_optimizer_for_params(self, params: Any) -> torch.optim.Optimizer:
        self.made = torch.optim.Adam(params, eps=1e-5, fused=True)
        return self.made


class TextLearner:
    def __init__(self, recipe: EnvRecipe, config: ExpertConfig) -> None:
        model = config.trans_model_name
        with make_env(recipe) as env:
            self._policy = policy = TextPolicy(
                env.observation_space,
                env.action_space,
                game=game_name(recipe.name),
                encoder=str(config.encoder),
                trans_model_name=str(locate(model).resolve()) if locate(model).is_dir() else model,
                max_length=config.max_length,
                hidden_size=config.hidden_size,
            ).to(pick_device(config.device))
        self._config, self._trunk, optimizer = config, SharedTrunk(policy), FusedAdam()
        explorer = ProbabilisticActorPolicy(
            actor=Head(policy, self._trunk, is_actor=True),  # type: ignore[arg-type]
            dist_fn=self._distribution,
            action_space=policy.action_space,
            action_scaling=False,
            action_bound_method=None,
        )
        self._ppo = PPO(
            policy=explorer,
            critic=Head(policy, self._trunk, is_actor=False),
            optim=optimizer,
            gamma=config.discount,
            ent_coef=config.entropy_weight,
            max_grad_norm=0.5,
        )
        self._optimizer = optimizer.made
        # For scaling rewards. tianshou's own return_scaling feeds on the critic's output, and can blow up.
        self._moments, self._earned = RunningMeanStd(), list[float]()
        self._envs = DummyVectorEnv(
            [lambda: Tokens(make_env(recipe), policy, config.discount, self._earned)] * config.n_envs
        )
        buffer = VectorReplayBuffer(config.steps_per_collection, config.n_envs)
        self._collector: Collector = Collector(self._ppo, self._envs, buffer)

    def _distribution(self, outputs: Any) -> Any:
        check_finite(outputs.detach().sum().item(), "in the policy")
        if isinstance(self._policy.action_space, spaces.Discrete):
            return distributions.Categorical(logits=outputs, validate_args=False)
        return distributions.Independent(distributions.Normal(outputs, self._policy.log_std.exp()), 1)

    def restart(self, seed: int) -> None:
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002 (tianshou shuffles with the global generator)
        self._trunk.forget()
        self._envs.seed(seed)
        self._collector.reset()

    def improve(self, learning_rate: float) -> None:
        self._optimizer.param_groups[0]["lr"], config = learning_rate, self._config
        with policy_within_training_step(self._ppo.policy):
            self._collector.collect(n_step=config.steps_per_collection)
            self._moments.update(np.array(self._earned))
            self._earned.clear()
            self._collector.buffer.rew[:] /= np.sqrt(self._moments.var) or 1
            self._ppo.update(self._collector.buffer, config.batch_size, config.n_passes)
        self._collector.reset_buffer(keep_statistics=True)

    def policy(self) -> GamePolicy:
        return self._policy

    def state_dict(self) -> dict[str, Any]:
        scale = {key: float(getattr(self._moments, key)) for key in ("mean", "var", "count")}
        return {
            "policy": self._policy.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scale": scale,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._policy.load_state_dict(state["policy"])
        self._optimizer.load_state_dict(state["optimizer"])
        vars(self._moments).update(state["scale"])

    def close(self) -> None:
        self._envs.close()

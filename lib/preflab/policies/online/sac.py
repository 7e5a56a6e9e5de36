"""Soft actor-critic (Haarnoja et al., 2018): stable-baselines3's, with the gradients written out.

On small networks, autograd, distributions and optimisers cost several times the arithmetic. The update is
the library's own, step for step, and a test holds the two together.
"""

import math
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN
from torch import Tensor, nn
from torch.nn.functional import linear

from preflab.nn.adam import Adam
from preflab.nn.recorded_step import RecordedStep

BATCHES_AT_ONCE = 64  # drawn from the replay buffer
EPSILON = 1e-6  # the library's, in the log-density of tanh
_relu_backward = torch.ops.aten.threshold_backward.default


class Backprop:
    """Linear layers, each with a ReLU, and linear heads. The gradients are those of the latest call."""

    def __init__(self, trunk: Iterable[nn.Module], *heads: Any) -> None:
        self.trunk, self.heads = (
            [(x.weight.detach(), x.bias.detach()) for x in layers if isinstance(x, nn.Linear)]
            for layers in (trunk, heads)
        )

    def __call__(self, inputs: Tensor) -> list[Tensor]:
        self.seen = [inputs]  # by each layer of the trunk, and then by the heads
        for layer in self.trunk:
            self.seen.append(linear(self.seen[-1], *layer).relu_())
        return [linear(self.seen[-1], *head) for head in self.heads]

    def backward(self, *by_outputs: Tensor, of_weights: bool = True) -> list[Tensor]:
        """The gradients of the weights and biases in order, or else of the inputs, for the first rows."""
        seen = [x[: len(by_outputs[0])] for x in self.seen]
        layers, slopes = self.heads, by_outputs
        gradients: list[Tensor] = []
        for depth in reversed(range(len(seen))):
            if of_weights:
                gradients[:0] = [x for slope in slopes for x in (slope.T @ seen[depth], slope.sum(dim=0))]
                if depth == 0:
                    return gradients
            slope = reduce(torch.add, (own @ weight for own, (weight, _) in zip(slopes, layers, strict=True)))
            if depth:
                layers, slopes = [self.trunk[depth - 1]], (_relu_backward(slope, seen[depth], 0),)
        return [slope]


class FastSAC(SAC):
    def _setup_model(self) -> None:
        super()._setup_model()
        temperature = [] if self.log_ent_coef is None else [self.log_ent_coef]
        self.actor_adam = Adam([*self.actor.parameters(), *temperature])
        self.critic_adam = Adam(self.critic.parameters())
        self._actor = Backprop(self.actor.latent_pi, self.actor.mu, self.actor.log_std)
        self._critics, self._targets = (
            [Backprop(trunk, head) for *trunk, head in map(nn.Module.children, critic.q_networks)]
            for critic in (self.critic, self.critic_target)
        )
        self._rate, self._batch = torch.zeros((), device=self.device), torch.zeros(0)
        # Otherwise the library's own update serves.
        self._is_plain = not self.use_sde and set(self.policy.optimizer_kwargs) <= {"fused"}

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_batch", "_recorded"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        modules, tensors = super()._get_torch_save_params()
        return [*modules, "actor_adam", "critic_adam"], tensors

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        if deterministic or not self._is_plain:
            return super().predict(observation, state, episode_start, deterministic)
        with torch.inference_mode():
            return self._draw(torch.as_tensor(observation, device=self.device))[0].cpu().numpy(), None

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        if not self._is_plain:
            return super().train(gradient_steps, batch_size)
        self._rate.fill_(self.lr_schedule(self._current_progress_remaining))
        own, trailing = list(self.critic.parameters()), list(self.critic_target.parameters())
        for done in range(0, gradient_steps, BATCHES_AT_ONCE):
            drawn: Any = self.replay_buffer.sample(min(BATCHES_AT_ONCE, gradient_steps - done) * batch_size)  # type: ignore[union-attr]
            discounts = (1 - drawn.dones) * (self.gamma if drawn.discounts is None else drawn.discounts)
            columns = drawn.observations, drawn.actions, drawn.rewards, drawn.next_observations, discounts
            table = torch.cat(columns, dim=1)
            if len(self._batch) != batch_size:
                self._batch = table[:batch_size].clone()
                parts = self._batch.split([column.shape[1] for column in columns], dim=1)
                self._recorded = RecordedStep(self.device, partial(self._update, self._rate, *parts))
            with torch.no_grad():
                for batch in table.split(batch_size):
                    self._batch.copy_(batch)
                    self._recorded()
                    if self._n_updates % self.target_update_interval == 0:
                        torch._foreach_lerp_(trailing, own, self.tau)  # type: ignore[arg-type]
                    self._n_updates += 1
        return None

    def _draw(self, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Actions tanh(mean + noise * std), with the noise and the log of std."""
        mean, log_std = self._actor(states)
        log_std, noise = log_std.clamp_(LOG_STD_MIN, LOG_STD_MAX), torch.randn_like(mean)
        return mean.addcmul_(noise, log_std.exp()).tanh_(), noise, log_std

    def _update(
        self, rate: Tensor, states: Tensor, actions: Tensor, rewards: Tensor, after: Tensor, discounts: Tensor
    ) -> None:
        size, n_actions = actions.shape
        alpha = self.ent_coef_tensor if self.log_ent_coef is None else self.log_ent_coef.exp()
        played, noise, log_std = self._draw(torch.cat([states, after]))
        flatness = 1 - played.square()  # the slope of tanh
        terms = (flatness + EPSILON).log_().add_(log_std).addcmul_(noise, noise, value=0.5)
        entropy = terms.sum(dim=1, keepdim=True).add_(n_actions * math.log(2 * math.pi) / 2)

        # The critics' loss is half the mean of (Q - backup)^2.
        inputs = torch.cat([after, played[size:]], dim=1)
        value = reduce(torch.minimum, (target(inputs)[0] for target in self._targets))
        backup = rewards.addcmul(discounts, value.addcmul_(alpha, entropy[size:]))
        inputs = torch.cat([states, actions], dim=1)
        gradients = [x for q in self._critics for x in q.backward(q(inputs)[0].sub_(backup).div_(size))]
        self.critic_adam.step(gradients, rate)

        # The actor's is the mean of -(alpha * entropy + the lowest Q).
        played, noise, log_std, flatness = (x[:size] for x in (played, noise, log_std, flatness))
        inputs = torch.cat([states, played], dim=1)
        lowest = torch.cat([q(inputs)[0] for q in self._critics], dim=1).argmin(dim=1, keepdim=True)
        by_action = (2 * alpha * played).div_(flatness + EPSILON)
        for index, q in enumerate(self._critics):
            by_action.sub_(q.backward((lowest == index).float(), of_weights=False)[0][:, -n_actions:])
        by_mean = by_action.mul_(flatness).div_(size)
        is_free = (log_std > LOG_STD_MIN) & (log_std < LOG_STD_MAX)
        by_log_std = (by_mean * noise).mul_(log_std.exp()).sub_(alpha / size).mul_(is_free)
        gradients = self._actor.backward(by_mean, by_log_std)
        if self.log_ent_coef is not None:
            gradients.append(entropy[:size].mean(dim=0).sub_(self.target_entropy))  # type: ignore[arg-type]
        self.actor_adam.step(gradients, rate)

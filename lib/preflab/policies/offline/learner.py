"""A policy with its algorithm and optimisers, and one update of them."""

from dataclasses import replace
from inspect import signature
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn

from preflab.errors import InputError
from preflab.nn.adam import Adam
from preflab.nn.devices import pick_device, pick_dtype, seeded
from preflab.nn.encoders import pick_modality, set_compute_dtype
from preflab.nn.weights import check_registered
from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.protocols import check_call, name_of
from preflab.seeds import derive_seed


def make_algorithm(observation_space: Space, action_space: Space, config: PolicyConfig) -> Algorithm:
    kind, what = config.algorithm_class(action_space), f"algorithm {name_of(config.algorithm)}"
    options = dict(config.algorithm_kwargs)
    in_config = set(options).intersection(kind.options).difference(signature(kind).parameters)
    config = replace(config, **{name: options.pop(name) for name in in_config})
    check_call(f"With these algorithm_kwargs, {what}", kind, "policy", "config", **options)
    policy = Policy(
        observation_space,
        action_space,
        hidden_sizes=config.hidden_sizes,
        modality=pick_modality(config.modality, observation_space),
        n_frames=config.n_frames,
        own_spread=kind.own_spread,
        seed=derive_seed(config.seed, "policy weights"),
    )
    layout = _layout(policy)
    with seeded(derive_seed(config.seed, "algorithm weights")):
        algorithm = kind(policy, config, **options)
    if getattr(algorithm, "policy", None) is not policy or _layout(policy) != layout:
        raise InputError(
            f"{what} must call super().__init__(policy, config), and keep that policy and its layers, "
            "since they are what is saved. Its own networks go in other attributes."
        )
    check_registered(algorithm, what)
    check_call(f"The losses of {what}", algorithm.losses, "batch", "step")
    return algorithm


def _layout(policy: Policy) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in policy.state_dict().items()}


class Learner(nn.Module):
    """A new policy and its algorithm, with an optimiser for the policy and one for all other networks."""

    def __init__(self, observation_space: Space, action_space: Space, config: PolicyConfig) -> None:
        super().__init__()
        device, self.config = pick_device(config.device), config
        self.algorithm = algorithm = make_algorithm(observation_space, action_space, config).to(device)
        set_compute_dtype(algorithm, pick_dtype(config.precision, device, algorithm))
        self.policy_optimizer = Adam(algorithm.policy_parameters())
        # Networks before single numbers, which is the order in a checkpoint.
        owned = [*(x for part in algorithm.children() for x in part.parameters()), *algorithm.parameters()]
        taken = set(self.policy_optimizer.trained)
        others = [x for x in dict.fromkeys(owned) if x.requires_grad and x not in taken]
        self.critic_optimizer = Adam(others) if others else None
        self._trained, self._is_checked = [*self.policy_optimizer.trained, *others], False
        self._policy_rate = torch.zeros((), device=device)

    def update(self, batch: Batch, step: int) -> dict[str, Tensor]:
        self.set_rate(step)
        return self.descend(batch, step)

    def set_rate(self, step: int) -> None:
        self._policy_rate.fill_(self.algorithm.policy_rate(step))

    def descend(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """The part of an update that can be recorded."""
        losses = self.algorithm.losses(batch, step)
        if not self._is_checked:
            self._check(losses)
        terms = [loss for loss in losses.values() if loss.requires_grad]
        gradients = torch.autograd.grad(terms, self._trained, allow_unused=True) if terms else ()
        n_own = len(self.policy_optimizer.trained)
        self.policy_optimizer.step(gradients[:n_own], self._policy_rate)
        if self.critic_optimizer:
            self.critic_optimizer.step(gradients[n_own:], self.config.learning_rate)
        self.algorithm.after_update(step)
        return {name: loss.detach() for name, loss in losses.items()}

    def _check(self, losses: Any) -> None:
        wanted = f"The losses of algorithm {name_of(self.config.algorithm)} must be a dict of single numbers"
        if not isinstance(losses, dict):
            raise InputError(f"{wanted} as tensors, such as {{'policy_loss': x.mean()}}, not {losses!r:.60}.")
        for name, loss in losses.items():
            if not torch.is_tensor(loss) or loss.numel() != 1:
                found = f"has shape {tuple(loss.shape)}" if torch.is_tensor(loss) else "is no tensor"
                raise InputError(f"{wanted} as tensors, but {name!r} {found}.")
        if not any(loss.requires_grad for loss in losses.values()):
            raise InputError(f"{wanted}, of which one at least has a gradient.")
        self._is_checked = True

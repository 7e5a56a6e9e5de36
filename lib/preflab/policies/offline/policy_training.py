"""The training loop that all offline algorithms share."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from preflab.data import Episodes
from preflab.errors import InputError, check_range
from preflab.nn.adam import Adam
from preflab.nn.devices import pick_device, pick_dtype
from preflab.nn.encoders import pick_modality, set_compute_dtype
from preflab.nn.weights import check_finite, load_checkpoint, save_checkpoint
from preflab.policies.offline.algorithm import Algorithm
from preflab.policies.offline.bc import BehaviourCloning
from preflab.policies.offline.cql import CQL
from preflab.policies.offline.discrete_cql import DiscreteCQL
from preflab.policies.offline.iql import IQL
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.policies.offline.replay_buffer import Batch, Transitions
from preflab.policies.offline.td3bc import TD3BC
from preflab.progress import progress
from preflab.seeds import derive_seed, stream

FOR_BOX: dict[str, type[Algorithm]] = {"iql": IQL, "cql": CQL, "td3bc": TD3BC, "bc": BehaviourCloning}
FOR_DISCRETE: dict[str, type[Algorithm]] = {"iql": IQL, "cql": DiscreteCQL, "bc": BehaviourCloning}
FOR_DISCRETE |= {"discrete_iql": IQL, "discrete_cql": DiscreteCQL}
BLOCK = 250  # updates between looks at the losses
CHECKPOINT_EVERY = 8 * BLOCK
CHECKPOINT_SECONDS = 30.0  # or sooner, where updates are slow


def pick_algorithm(name: str, action_space: Space) -> type[Algorithm]:
    is_discrete = isinstance(action_space, spaces.Discrete)
    if name not in (fitting := FOR_DISCRETE if is_discrete else FOR_BOX):
        raise InputError(
            f"algorithm {name!r} needs {'continuous' if is_discrete else 'discrete'} actions, and the "
            f"dataset's are {action_space}. Choose from: {', '.join(fitting)}."
            + ("" if is_discrete else " If they are choices, save them as integers.")
        )
    return fitting[name]


class Learner(nn.Module):
    """A new policy and its algorithm, with an optimiser for the policy and one for the critics."""

    def __init__(self, observation_space: Space, action_space: Space, config: PolicyConfig) -> None:
        super().__init__()
        kind, device = pick_algorithm(config.algorithm, action_space), pick_device(config.device)
        policy = Policy(
            observation_space,
            action_space,
            hidden_sizes=config.hidden_sizes,
            modality=pick_modality(config.modality, observation_space),
            n_frames=config.n_frames,
            own_spread=kind is CQL,
            seed=derive_seed(config.seed, "policy weights"),
        )
        if kind is DiscreteCQL:  # its policy is its critic
            config = replace(config, policy_learning_rate=None)
        self.config, self.algorithm = config, kind(policy, config).to(device)
        set_compute_dtype(self.algorithm, pick_dtype(config.precision, device))
        self.policy_optimizer = Adam(self.algorithm.policy_parameters())
        self.critic_optimizer = Adam(own) if (own := self.algorithm.critic_parameters()) else None

    def update(self, batch: Batch, step: int) -> dict[str, Tensor]:
        config, losses = self.config, self.algorithm.losses(batch, step)
        steps = [(self.critic_optimizer, config.learning_rate)] if self.critic_optimizer else []
        if "policy_loss" in losses or not steps:
            steps.append((self.policy_optimizer, config.policy_rate(step)))
        trained = [parameter for optimizer, _ in steps for parameter in optimizer.trained]
        gradients = torch.autograd.grad(list(losses.values()), trained, materialize_grads=True)
        for optimizer, rate in steps:
            optimizer.step(gradients[: len(optimizer.trained)], rate)
            gradients = gradients[len(optimizer.trained) :]
        self.algorithm.after_update(step)
        return losses


@dataclass(frozen=True)
class Training:
    policy: Policy  # the last one: evaluations never pick a checkpoint
    history: pd.DataFrame  # step, unit, metric, value
    n_dropped: int  # steps whose next observation is unknown


def train_policy(
    episodes: Episodes,
    rewards: np.ndarray,
    config: PolicyConfig,
    *,
    evaluate: Callable[[Policy], Sequence[float]] | None = None,
    n_evaluations: int = 5,
    checkpoint: Path | None = None,
) -> Training:
    """Train, calling `evaluate` for returns at even intervals. With `checkpoint`, it resumes exactly."""
    check_range(0, n_evaluations=n_evaluations)
    learner = Learner(episodes.observation_space, episodes.action_space, config)
    policy = learner.algorithm.policy
    rewards = config.reward_scale * np.asarray(rewards) + config.reward_shift
    transitions = Transitions(episodes, rewards, policy, config.normalize_states)
    saved, saved_at = load_checkpoint(checkpoint, learner), time.monotonic()
    done, history = saved.get("done", 0), saved.get("history", [])

    evaluations = {math.ceil(config.n_updates * (i + 1) / n_evaluations) for i in range(n_evaluations)}
    with progress(None, "updates", total=config.n_updates, initial=done, leave=False) as bar:
        for start in range(done, config.n_updates, BLOCK):
            # Streams for each block, so that a checkpoint needs no random state.
            learner.algorithm.generator.manual_seed(derive_seed(config.seed, "noise", start))
            drawn = stream(config.seed, "batches", start).integers(
                len(transitions), size=(BLOCK, config.batch_size)
            )
            batches = torch.from_numpy(drawn[: config.n_updates - start]).to(transitions.table.device)
            for done, rows in enumerate(batches, start + 1):
                losses = learner.update(transitions.batch(rows), done - 1)
                if evaluate and done in evaluations:
                    _check(losses, policy, done)
                    history += [(done, i, "return", float(value)) for i, value in enumerate(evaluate(policy))]
                bar.update()
            _check(losses, policy, done)
            history += [(done, None, name, loss.item()) for name, loss in losses.items()]
            is_due = done % CHECKPOINT_EVERY == 0 or time.monotonic() - saved_at > CHECKPOINT_SECONDS
            if checkpoint and is_due:
                save_checkpoint(checkpoint, learner, done=done, history=history)
                saved_at = time.monotonic()
    # So that the policy acts the same before and after saving.
    set_compute_dtype(policy, torch.float32)
    frame = pd.DataFrame(history, columns=["step", "unit", "metric", "value"]).astype({"unit": "Int64"})
    return Training(policy, frame, episodes.n_steps - len(transitions))


def _check(losses: dict[str, Tensor], policy: Policy, done: int) -> None:
    for name, loss in losses.items():
        check_finite(loss.item(), f"({name}) by update {done:,}")
    check_finite(sum(own.sum().item() for own in policy.parameters()), f"(in the policy) by update {done:,}")

"""The training loop that all offline algorithms share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from preflab.adam import Adam, cosine_decay
from preflab.compute import pick_device, pick_dtype
from preflab.data import Episodes
from preflab.errors import check_choice, check_range
from preflab.files import atomic
from preflab.networks import check_finite
from preflab.policies.bc import BehaviourCloning
from preflab.policies.config import PolicyConfig
from preflab.policies.iql import IQL
from preflab.policies.policy import Policy
from preflab.policies.transitions import Batch, Transitions
from preflab.progress import progress
from preflab.seeds import derive_seed, stream
from preflab.stacked_mlp import StackedMLP

ALGORITHMS: dict[str, type[IQL | BehaviourCloning]] = {"iql": IQL, "bc": BehaviourCloning}
BLOCK = 250  # updates between looks at the losses
CHECKPOINT_EVERY = 8 * BLOCK


class Learner(nn.Module):
    """An algorithm with an optimiser for each of its networks."""

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__()
        check_choice("algorithm", config.algorithm, ALGORITHMS)
        self.config, device = config, pick_device(config.device)
        self.algorithm = ALGORITHMS[config.algorithm](policy, config).to(device)
        for module in self.algorithm.modules():
            if isinstance(module, StackedMLP):
                module.compute_dtype = pick_dtype(config.precision, device)
        self.policy_optimizer = Adam(policy.parameters())
        self.critic_optimizer = Adam(self.algorithm.critics.parameters()) if self.algorithm.critics else None

    def update(self, batch: Batch, step: int) -> dict[str, Tensor]:
        config, for_policy, for_critics = self.config, self.policy_optimizer, self.critic_optimizer
        losses = self.algorithm.losses(batch)
        trained = for_policy.trained + (for_critics.trained if for_critics else [])
        gradients = torch.autograd.grad(list(losses.values()), trained, materialize_grads=True)
        split = len(for_policy.trained)
        for_policy.step(gradients[:split], config.learning_rate * cosine_decay(step, config.n_updates))
        if for_critics:
            for_critics.step(gradients[split:], config.learning_rate)
        self.algorithm.after_update()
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
    seed = derive_seed(config.seed, "policy weights")
    policy = Policy(
        episodes.observation_space, episodes.action_space, hidden_sizes=config.hidden_sizes, seed=seed
    )
    learner = Learner(policy, config)
    transitions = Transitions(episodes, rewards, policy)
    done, history = 0, []
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        learner.load_state_dict(saved["learner"])
        done, history = saved["done"], saved["history"]

    evaluations = {math.ceil(config.n_updates * (i + 1) / n_evaluations) for i in range(n_evaluations)}
    with progress(None, "updates", total=config.n_updates, initial=done, leave=False) as bar:
        for start in range(done, config.n_updates, BLOCK):
            # A stream for each block, so that a checkpoint needs no random state.
            drawn = stream(config.seed, "batches", start).integers(
                len(transitions), size=(BLOCK, config.batch_size)
            )
            batches = torch.from_numpy(drawn[: config.n_updates - start]).to(transitions.table.device)
            for done, rows in enumerate(batches, start + 1):
                losses = learner.update(transitions.batch(rows), done - 1)
                if evaluate and done in evaluations:
                    history += [(done, i, "return", float(value)) for i, value in enumerate(evaluate(policy))]
            for name, loss in losses.items():
                check_finite(loss.item(), f"({name}) by update {done:,}")
                history.append((done, None, name, loss.item()))
            if checkpoint and done % CHECKPOINT_EVERY == 0:
                with atomic(checkpoint) as partial, partial.open("wb") as file:
                    torch.save({"learner": learner.state_dict(), "done": done, "history": history}, file)
            bar.update(len(batches))
    # So that the policy acts the same before and after saving.
    policy.network.compute_dtype = torch.float32
    frame = pd.DataFrame(history, columns=["step", "unit", "metric", "value"]).astype({"unit": "Int64"})
    return Training(policy, frame, episodes.n_steps - len(transitions))

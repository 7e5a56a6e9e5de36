"""The training loop that all offline algorithms share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from gymnasium import Space
from torch import Tensor, nn

from preflab.data import Episodes
from preflab.data.labels.comparisons import Comparisons
from preflab.errors import InputError, check_range, warn
from preflab.nn.adam import Adam
from preflab.nn.checkpoints import ResumableLoop, check_finite
from preflab.nn.devices import pick_device, pick_dtype, seeded, threads_for
from preflab.nn.encoders import pick_modality, set_compute_dtype
from preflab.nn.recorded_step import RecordedStep
from preflab.nn.weights import check_registered
from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.policies.offline.replay_buffer import ReplayBuffer
from preflab.protocols import check_call, name_of
from preflab.seeds import derive_seed, stream

BLOCK = 250  # updates between looks at the losses
CHECKPOINT_EVERY = 8 * BLOCK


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
        self._policy_rate.fill_(self.algorithm.policy_rate(step))
        return self._descend(batch, step)

    def unwatched(self, buffer: ReplayBuffer) -> Callable[[Tensor, int], object]:
        """What makes the same update from the buffer's rows and the step, but need not give its losses."""
        algorithm, period = self.algorithm, self.algorithm.period
        if not period or algorithm.uses_labels or algorithm.policy.modality == "pixels":  # NumPy draws those
            return lambda rows, step: self.update(buffer.batch(rows), step)
        drawn = torch.zeros(self.config.batch_size, dtype=torch.long, device=buffer.table.device)
        recorded: dict[int, RecordedStep] = {}

        def update(rows: Tensor, step: int) -> None:
            if (phase := step % period) not in recorded:
                recorded[phase] = RecordedStep(lambda: self._descend(buffer.batch(drawn), step), drawn.device)
            drawn.copy_(rows)
            self._policy_rate.fill_(algorithm.policy_rate(step))
            recorded[phase]()

        return update

    def _descend(self, batch: Batch, step: int) -> dict[str, Tensor]:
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
    comparisons: Comparisons | None = None,
    evaluate: Callable[[Policy], Sequence[float]] | None = None,
    n_evaluations: int = 5,
    checkpoint: Path | None = None,
) -> Training:
    """Train, calling `evaluate` for returns at even intervals. With `checkpoint`, it resumes exactly.

    `comparisons` are for an algorithm that learns from labels.
    """
    check_range(0, n_evaluations=n_evaluations)
    learner = Learner(episodes.observation_space, episodes.action_space, config)
    algorithm, policy, what = learner.algorithm, learner.algorithm.policy, name_of(config.algorithm)
    if algorithm.uses_labels != (comparisons is not None):
        raise InputError(f"algorithm {what!r} {'needs' if algorithm.uses_labels else 'takes no'} labels.")
    rewards = config.reward_scale * np.asarray(rewards) + config.reward_shift
    buffer = ReplayBuffer(episodes, rewards, policy, config.normalize_states, comparisons)
    evaluations = {math.ceil(config.n_updates * (i + 1) / n_evaluations) for i in range(n_evaluations)}
    made_of = {"config": config, "rewards": rewards, "episodes": episodes.lengths}
    made_of |= {"labels": comparisons.targets} if comparisons is not None else {}
    loop = ResumableLoop(checkpoint, made_of, learner=learner)
    stops = [*range(BLOCK, config.n_updates, BLOCK), config.n_updates]
    update_unwatched = learner.unwatched(buffer)
    with threads_for(algorithm, config.batch_size):
        for start, stop in loop.rounds(stops, "updates", config.seed, "global noise", CHECKPOINT_EVERY):
            algorithm.generator.manual_seed(derive_seed(config.seed, "noise", start))
            rng = stream(config.seed, "batches", start)
            drawn = rng.integers(len(buffer), size=(BLOCK, config.batch_size))[: stop - start]
            for done, rows in enumerate(torch.from_numpy(drawn).to(buffer.table.device), start + 1):
                if done == stop or done in evaluations:
                    losses = learner.update(buffer.batch(rows), done - 1)
                    _check(losses, policy, done)
                else:
                    update_unwatched(rows, done - 1)
                if evaluate and done in evaluations:
                    returns = list(map(float, evaluate(policy)))
                    loop.history += [(done, i, "return", x) for i, x in enumerate(returns)]
                    loop.draw(done, {"return": float(np.mean(returns))} if returns else {})
                loop.advance()
            loop.history += [(stop, None, name, loss.item()) for name, loss in losses.items()]
            loop.draw(stop, {name: loss.item() for name, loss in losses.items()})
    if not learner.policy_optimizer.count:
        warn(f"No loss of algorithm {what!r} reached the policy, so it is untrained.")
    set_compute_dtype(policy, torch.float32)  # so that it acts the same before and after saving
    frame = pd.DataFrame(loop.history, columns=["step", "unit", "metric", "value"]).astype({"unit": "Int64"})
    return Training(policy, frame, episodes.n_steps - len(buffer))


def _check(losses: dict[str, Tensor], policy: Policy, done: int) -> None:
    for name, loss in losses.items():
        check_finite(loss.item(), f"({name}) by update {done:,}")
    check_finite(sum(own.sum().item() for own in policy.parameters()), f"(in the policy) by update {done:,}")

"""The training loop that all offline algorithms share, for one run or a batch of them."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import torch
from torch import Tensor

from preflab.data import Episodes
from preflab.data.labels.comparisons import Comparisons
from preflab.errors import InputError, check_range, warn
from preflab.nn.checkpoints import ResumableLoop, check_finite
from preflab.nn.devices import seeded, threads_for
from preflab.nn.encoders import set_compute_dtype
from preflab.nn.recorded_step import RecordedStep, generators_of
from preflab.policies.offline.learner import Learner
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.policies.offline.replay_buffer import ReplayBuffer
from preflab.protocols import name_of
from preflab.runs.batch import join_batch
from preflab.runs.parameters import to_json
from preflab.seeds import derive_seed, stream

BLOCK = 250  # updates between looks at the losses
CHECKPOINT_EVERY = 8 * BLOCK
# Unlike plain pickling, these keep a view tied to its tensor.
HANDOVER = partial(torch.save, pickle_module=cloudpickle), partial(torch.load, weights_only=False)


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
    batchable: bool = False,
) -> Training:
    """Train, calling `evaluate` for returns at even intervals. With `checkpoint`, it resumes exactly.

    `comparisons` are for an algorithm that learns from labels. `batchable` lets a study train this run with
    its like, in another kernel, where what `evaluate` changes is lost and only torch is seeded for it.
    """
    prepare = partial(Trainee, episodes, rewards, config, comparisons, evaluate, n_evaluations, checkpoint)
    if checkpoint and batchable:
        join_batch(lambda: prepare().if_batchable(), train_alike, *HANDOVER)
    train([run := prepare()])
    if not run.learner.policy_optimizer.count:
        warn(f"No loss of algorithm {name_of(config.algorithm)!r} reached the policy, so it is untrained.")
    set_compute_dtype(run.policy, torch.float32)  # so that it acts the same before and after saving
    frame = pd.DataFrame(run.loop.history, columns=["step", "unit", "metric", "value"])
    return Training(run.policy, frame.astype({"unit": "Int64"}), episodes.n_steps - len(run.buffer))


class Trainee:
    """One run: its learner, as its checkpoint left it, its data and its history."""

    def __init__(
        self,
        episodes: Episodes,
        rewards: np.ndarray,
        config: PolicyConfig,
        comparisons: Comparisons | None = None,
        evaluate: Callable[[Policy], Sequence[float]] | None = None,
        n_evaluations: int = 5,
        checkpoint: Path | None = None,
    ) -> None:
        check_range(0, n_evaluations=n_evaluations)
        self.config, self._evaluate = config, evaluate
        self.learner = Learner(episodes.observation_space, episodes.action_space, config)
        self.algorithm, self.policy = self.learner.algorithm, self.learner.algorithm.policy
        if (uses_labels := self.algorithm.uses_labels) != (comparisons is not None):
            what = name_of(config.algorithm)
            raise InputError(f"algorithm {what!r} {'needs' if uses_labels else 'takes no'} labels.")
        rewards = config.reward_scale * np.asarray(rewards) + config.reward_shift
        self.buffer = ReplayBuffer(episodes, rewards, self.policy, config.normalize_states, comparisons)
        self.evaluations = {
            math.ceil(config.n_updates * (i + 1) / n_evaluations) for i in range(n_evaluations)
        }
        made_of = {"config": config, "rewards": rewards, "episodes": episodes.lengths}
        made_of |= {"labels": comparisons.targets} if comparisons is not None else {}
        self.loop = ResumableLoop(checkpoint, made_of, learner=self.learner)
        # NumPy draws labels and gathers images, which a record would miss.
        self.period = None if uses_labels or self.policy.modality == "pixels" else self.algorithm.period

    def if_batchable(self) -> "Trainee | None":
        """Not where its step cannot be recorded, or would share its noise with the others."""
        if not self.period:
            return None
        rows = torch.zeros(self.config.batch_size, dtype=torch.long, device=self.buffer.table.device)
        trial, batch = copy.deepcopy(self.algorithm), self.buffer.batch(rows)
        steps = range(self.period)

        def rehearse() -> None:
            for step in steps:
                trial.losses(batch, step)
                trial.after_update(step)

        return None if None in generators_of(rehearse) else self

    def draw_rows(self, start: int, stop: int) -> np.ndarray:
        """Of the buffer, for each update of a block. Its noise is seeded here too."""
        self.algorithm.seed_noise(derive_seed(self.config.seed, "noise", start))
        rng = stream(self.config.seed, "batches", start)
        return rng.integers(len(self.buffer), size=(BLOCK, self.config.batch_size))[: stop - start]

    def update_and_look(self, rows: Tensor, done: int, is_logged: bool) -> None:
        losses = {
            name: x.item() for name, x in self.learner.update(self.buffer.batch(rows), done - 1).items()
        }
        for name, loss in losses.items():
            check_finite(loss, f"({name}) by update {done:,}")
        check_finite(
            sum(x.sum().item() for x in self.policy.parameters()), f"(in the policy) by update {done:,}"
        )
        if self._evaluate and done in self.evaluations:
            with seeded(derive_seed(self.config.seed, "evaluation", done)):
                returns = list(map(float, self._evaluate(self.policy)))
            self.loop.history += [(done, i, "return", x) for i, x in enumerate(returns)]
            self.loop.draw(done, {"return": float(np.mean(returns))} if returns else {})
        if is_logged:
            self.loop.history += [(done, None, name, loss) for name, loss in losses.items()]
            self.loop.draw(done, losses)


def train_alike(runs: Sequence[Trainee]) -> None:
    """In batches of those that are as far, and differ in nothing but their seeds and data."""
    batches = defaultdict(list)
    for run in runs:
        shapes = [x.shape for x in run.algorithm.parameters()]
        settings = to_json(vars(replace(run.config, seed=0)))
        batches[repr((settings, shapes, run.loop.done, sorted(run.evaluations)))].append(run)
    for batch in batches.values():
        with seeded(0):  # the runs' own seedings overlap, and would leave a trace
            train(batch)


def train(runs: Sequence[Trainee]) -> None:
    first, device = runs[0], runs[0].buffer.table.device
    stops = [*range(BLOCK, first.config.n_updates, BLOCK), first.config.n_updates]
    rounds = [x.loop.rounds(stops, "updates", x.config.seed, "global noise", CHECKPOINT_EVERY) for x in runs]
    update_all = _updater(runs)
    with threads_for(first.algorithm, first.config.batch_size):
        for (start, stop), *_ in zip(*rounds, strict=True):
            drawn = np.stack([run.draw_rows(start, stop) for run in runs], axis=1)
            for done, rows in enumerate(torch.from_numpy(drawn).to(device), start + 1):
                if done == stop or done in first.evaluations:
                    for run, own in zip(runs, rows, strict=True):
                        run.update_and_look(own, done, is_logged=done == stop)
                else:
                    update_all(rows, done - 1)
                first.loop.advance()


def _updater(runs: Sequence[Trainee]) -> Callable[[Tensor, int], object]:
    """What makes each run's update from its rows and the step, and need not give the losses."""
    first, device = runs[0], runs[0].buffer.table.device
    if not (period := first.period):
        return lambda rows, step: first.learner.update(first.buffer.batch(rows[0]), step)
    drawn = torch.zeros(len(runs), first.config.batch_size, dtype=torch.long, device=device)
    recorded: dict[int, RecordedStep] = {}

    def descend(run: Trainee, rows: Tensor, step: int) -> None:
        run.learner.descend(run.buffer.batch(rows), step)

    def update(rows: Tensor, step: int) -> None:
        if (phase := step % period) not in recorded:
            steps = [partial(descend, run, own, step) for run, own in zip(runs, drawn, strict=True)]
            recorded[phase] = RecordedStep(device, *steps)
        drawn.copy_(rows)
        for run in runs:
            run.learner.set_rate(step)
        recorded[phase]()

    return update

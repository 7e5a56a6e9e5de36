"""Fitting a reward to comparisons (Christiano et al., 2017, arXiv 1706.03741).

The left segment wins with probability sigmoid(its summed reward - the right one's). Segments overlap,
so a batch scores each distinct step once and takes the sums from a running total.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from preflab.adam import Adam, cosine_decay
from preflab.compute import Precision, pick_device, pick_dtype
from preflab.errors import check_range
from preflab.networks import check_finite
from preflab.progress import progress
from preflab.rewards.comparisons import Comparisons
from preflab.rewards.mlp import MLPReward
from preflab.seeds import derive_seed, stream

# Up to this many distinct steps, all pairs make one batch, which gains most from their overlap.
MAX_STEPS_IN_ONE_BATCH = 8192
DEFAULT_BATCH_SIZE = 64


@dataclass(frozen=True, kw_only=True)
class RewardConfig:
    ensemble_size: int = 3
    hidden_sizes: Sequence[int] = (64, 64)
    use_next_observation: bool = True  # also see the change in the observation, and termination
    bounded: bool = False  # squash each step's reward with tanh
    n_epochs: int = 30
    batch_size: int | None = None  # pairs; None: all of them where they show few steps, or else 64
    learning_rate: float = 5e-3  # at the start; it falls to zero along a cosine
    weight_decay: float = 0.0
    device: str = "auto"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_range(1, ensemble_size=self.ensemble_size, n_epochs=self.n_epochs)
        check_range(1, batch_size=1 if self.batch_size is None else self.batch_size)
        check_range(0, learning_rate=self.learning_rate, weight_decay=self.weight_decay)


def bradley_terry_loss(rewards: Tensor, batch: Comparisons) -> Tensor:
    """Each member's mean loss, summed. `rewards` is (members, the batch's rows)."""
    # Centred, so that the running total stays small and fp32 is exact enough.
    level = rewards.detach().mean(dim=1, keepdim=True)
    totals = pad((rewards - level).cumsum(dim=1), (1, 0))
    starts, stops = (torch.from_numpy(ends).to(rewards.device) for ends in (batch.starts, batch.stops))
    sums = totals[:, stops] - totals[:, starts] + level[..., None] * (stops - starts)
    leads = sums[..., 0] - sums[..., 1]
    targets = torch.as_tensor(batch.targets, dtype=leads.dtype, device=leads.device).expand_as(leads)
    return binary_cross_entropy_with_logits(leads, targets) * len(rewards)


def fit_reward(comparisons: Comparisons, config: RewardConfig) -> tuple[MLPReward, list[float]]:
    """A reward model, and its members' mean training loss in each epoch."""
    episodes, device = comparisons.episodes, pick_device(config.device)
    model = MLPReward(
        episodes.observation_space,
        episodes.action_space,
        ensemble_size=config.ensemble_size,
        hidden_sizes=config.hidden_sizes,
        use_next_observation=config.use_next_observation,
        bounded=config.bounded,
        seed=derive_seed(config.seed, "reward weights"),
    ).to(device)
    model.members.compute_dtype = pick_dtype(config.precision, device)
    inputs = torch.cat([model.inputs(episode) for episode in episodes])
    model.standardize.fit(inputs[comparisons.rows])
    inputs = model.standardize(inputs)

    fits_one_batch = config.batch_size is None and len(comparisons.rows) <= MAX_STEPS_IN_ONE_BATCH
    n_batches = (
        1 if fits_one_batch else math.ceil(len(comparisons) / (config.batch_size or DEFAULT_BATCH_SIZE))
    )
    optimizer = Adam(model.parameters(), config.weight_decay)
    rng = stream(config.seed, "reward batches")
    losses = []
    for epoch in progress(range(config.n_epochs), "reward epochs", leave=False):
        total = torch.zeros((), device=device)
        for index, pairs in enumerate(np.array_split(rng.permutation(len(comparisons)), n_batches)):
            batch = comparisons.select(pairs) if n_batches > 1 else comparisons
            loss = bradley_terry_loss(model(inputs[batch.rows]), batch)
            decay = cosine_decay(epoch * n_batches + index, config.n_epochs * n_batches)
            optimizer.step(torch.autograd.grad(loss, optimizer.trained), config.learning_rate * decay)
            total += loss.detach()
        losses.append(total.item() / n_batches / config.ensemble_size)
        check_finite(losses[-1], f"in epoch {epoch + 1} of reward learning")
    # So that the model predicts the same before and after saving.
    model.members.compute_dtype = torch.float32
    return model, losses

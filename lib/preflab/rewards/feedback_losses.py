"""From steps' rewards to segments' scores, and the losses for ratings and boxes.

A loss gives a value for every member and item, as (members, items). Those for comparisons are in `nn`.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from preflab.data.labels.comparisons import Spans
from preflab.nn import bradley_terry
from preflab.nn.devices import upload

# A threshold moves this much faster than a weight, since it must keep up with a sum over many steps.
THRESHOLD_SPEED = 10.0


def segment_sums(rewards: Tensor, batch: Spans) -> Tensor:
    """From (members, the batch's rows) to (members, items, segments).

    Segments overlap, so each distinct step is scored once, and the sums come from a running total.
    """
    # Centred, so that the running total stays small and fp32 is exact enough.
    level = rewards.detach().mean(dim=1, keepdim=True)
    totals = pad((rewards - level).cumsum(dim=1), (1, 0))
    starts, stops = (upload(ends, rewards.device) for ends in (batch.starts, batch.stops))
    return totals[:, stops] - totals[:, starts] + level[..., None] * (stops - starts)


def smoothed(targets: np.ndarray, smoothing: float, like: Tensor) -> Tensor:
    return upload(
        torch.as_tensor(targets + smoothing * (0.5 - targets), dtype=like.dtype), like.device
    ).expand_as(like)


class OrdinalLoss(nn.Module):
    """A rating is above level k with probability sigmoid(the segment's sum - threshold k) (McCullagh, 1980).

    Thresholds are learned, so only the order of the ratings counts. Keypoints are ratings of two levels.
    """

    def __init__(self, all_ratings: np.ndarray, n_members: int) -> None:
        super().__init__()
        self.levels = np.arange(max(all_ratings.max(), 1))
        shares = ((all_ratings[:, None] <= self.levels).sum(axis=0) + 0.5) / (len(all_ratings) + 1)
        first = torch.tensor(shares, dtype=torch.float32).logit() / THRESHOLD_SPEED
        self.thresholds = nn.Parameter(first.repeat(n_members, 1, 1))

    def forward(self, sums: Tensor, ratings: np.ndarray, smoothing: float) -> Tensor:
        is_above = smoothed(ratings[:, None] > self.levels, smoothing, sums.expand(-1, -1, len(self.levels)))
        return bradley_terry(sums, THRESHOLD_SPEED * self.thresholds, is_above).mean(dim=2)


def saliency_loss(own: Tensor, swapped: Tensor, donors: Tensor) -> Tensor:
    """What lies outside a frame's boxes should not matter: the reward must stay when it is a donor's.

    The change counts as a share of the reward's variance, so that it weighs the same at any scale. No
    gradient flows through that, or boxes alone would grow a reward, with a sign of their own choosing.
    """
    spread = (own - donors).detach().square().mean(dim=1, keepdim=True)
    return ((swapped - own).square() / (spread + 1e-6)).mean(dim=2)

"""A loss for each feedback type. Each gives a value for every member and item, as (members, items).

Segments overlap, so a batch scores each distinct step once and takes the sums from a running total.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from preflab.data.labels.spans import Spans
from preflab.rewards.marks import Boxes, Ratings
from preflab.rewards.step_table import StepTable

# A threshold moves this much faster than a weight, since it must keep up with a sum over many steps.
THRESHOLD_SPEED = 10.0


def segment_sums(rewards: Tensor, batch: Spans) -> Tensor:
    """From (members, the batch's rows) to (members, items, segments)."""
    # Centred, so that the running total stays small and fp32 is exact enough.
    level = rewards.detach().mean(dim=1, keepdim=True)
    totals = pad((rewards - level).cumsum(dim=1), (1, 0))
    starts, stops = (torch.from_numpy(ends).to(rewards.device) for ends in (batch.starts, batch.stops))
    return totals[:, stops] - totals[:, starts] + level[..., None] * (stops - starts)


class BradleyTerry(nn.Module):
    """The left segment wins with probability sigmoid(its sum - the right one's) (Christiano et al., 2017)."""

    def __init__(self, head: int, smoothing: float) -> None:
        super().__init__()
        self.head, self.smoothing = head, smoothing

    def forward(self, table: StepTable, batch: Spans) -> Tensor:
        sums = self._sums(table, batch)
        return self._log_loss(sums[..., 0] - sums[..., 1], batch.targets)

    def _sums(self, table: StepTable, batch: Spans) -> Tensor:
        outputs, batch = table.outputs(batch)
        return segment_sums(outputs[..., self.head], batch)

    def _log_loss(self, logits: Tensor, targets: np.ndarray) -> Tensor:
        smoothed = torch.as_tensor(targets + self.smoothing * (0.5 - targets)).to(logits).expand_as(logits)
        return binary_cross_entropy_with_logits(logits, smoothed, reduction="none")


class Ordinal(BradleyTerry):
    """A rating is above level k with probability sigmoid(the segment's sum - threshold k) (McCullagh, 1980).

    Thresholds are learned, so only the order of the ratings counts. Keypoints are ratings of two levels.
    """

    def __init__(self, head: int, smoothing: float, ratings: Ratings, n_members: int) -> None:
        super().__init__(head, smoothing)
        self.levels = np.arange(max(ratings.targets.max(), 1))
        shares = ((ratings.targets[:, None] <= self.levels).sum(axis=0) + 0.5) / (len(ratings) + 1)
        first = torch.tensor(shares, dtype=torch.float32).logit() / THRESHOLD_SPEED
        self.thresholds = nn.Parameter(first.repeat(n_members, 1, 1))

    def forward(self, table: StepTable, batch: Spans) -> Tensor:
        logits = self._sums(table, batch) - THRESHOLD_SPEED * self.thresholds
        return self._log_loss(logits, batch.targets[:, None] > self.levels).mean(dim=2)


class Saliency(nn.Module):
    """What lies outside a frame's boxes should not matter: the reward must stay when it is another frame's.

    The change counts as a share of the reward's variance, so that it weighs the same at any scale. No
    gradient flows through that, or boxes alone would grow a reward, with a sign of their own choosing.
    """

    def __init__(self, boxes: Boxes) -> None:
        super().__init__()
        self.boxes = boxes

    def forward(self, table: StepTable, batch: Spans) -> Tensor:
        donors = self.boxes.select(torch.randint(len(self.boxes), (len(batch),)).numpy())
        own, other = (table.steps(part.rows[part.starts[:, 0]]) for part in (batch, donors))
        assert own.images is not None and other.images is not None
        # What the donor's own boxes hold stays out, since that does matter.
        kept = torch.from_numpy(batch.targets | donors.targets).to(own.images.device)[:, None]
        before, after, elsewhere = (
            table.model(steps)
            for steps in (own, own._replace(images=own.images.where(kept, other.images)), other)
        )
        spread = (before - elsewhere).detach().square().mean(dim=1, keepdim=True)
        return ((after - before).square() / (spread + 1e-6)).mean(dim=2)

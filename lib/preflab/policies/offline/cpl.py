"""Contrastive Preference Learning (Hejna et al., 2023, arXiv 2310.13639): a policy straight from labels.

A segment's score is the summed log-probability of its actions, in the place of a summed reward. As in the
paper, training starts with cloning, and a continuous policy has a fixed spread.
"""

from typing import Any

from torch import Tensor

from preflab.errors import check_range
from preflab.nn import bradley_terry
from preflab.policies import Algorithm, Batch


class CPL(Algorithm):
    """Contrastive Preference Learning (Hejna et al., 2023). Its options go in `algorithm_kwargs`.

    A segment's score is the temperature `alpha` times its actions' summed log-probability. The loser's
    counts by `bias`, the paper's λ, which below 1 keeps the policy near the data. The first `bc_share` of
    `n_updates` clones the dataset, and each later update takes `n_pairs` labelled pairs.
    """

    uses_reward = False
    uses_labels = True

    def __init__(
        self, *args: Any, alpha: float = 0.1, bias: float = 0.5, bc_share: float = 0.2, n_pairs: int = 32
    ) -> None:
        super().__init__(*args)
        check_range(0, 1, bias=bias, bc_share=bc_share)
        check_range(1e-9, alpha=alpha)
        check_range(1, n_pairs=n_pairs)
        self.alpha, self.bias, self.bc_share, self.n_pairs = alpha, bias, bc_share, n_pairs

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        if step < self.bc_share * self.config.n_updates:
            return {"bc_loss": -self.log_prob(batch.states, batch.actions).mean()}
        pairs = batch.pairs(self.n_pairs)
        left, right = pairs.sums(self.alpha * self.log_prob(pairs.states, pairs.actions))
        # The loser's score counts only by `bias`, which keeps the policy near the data's actions.
        wins = left.new_ones(left.shape)
        if_left = bradley_terry(left, self.bias * right, wins)
        if_right = bradley_terry(right, self.bias * left, wins)
        return {"cpl_loss": (pairs.preference * if_left + (1 - pairs.preference) * if_right).mean()}

    def log_prob(self, states: Tensor, actions: Tensor) -> Tensor:
        if self.policy.is_discrete:
            return self.policy.log_prob(states, actions)
        return -(self.policy.mean_action(states) - actions).square().sum(dim=1)

"""Behaviour cloning: make the dataset's actions likely, whatever came of them."""

from torch import Tensor

from preflab.policies.offline.algorithm import Algorithm
from preflab.policies.offline.replay_buffer import Batch


class BehaviourCloning(Algorithm):
    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        return {"policy_loss": -self.policy.log_prob(batch.states, batch.actions).mean()}

"""Behaviour cloning: make the dataset's actions likely, whatever came of them."""

from torch import Tensor

from preflab.policies.offline.algorithm import Algorithm, Batch


class BehaviourCloning(Algorithm):
    uses_reward = False
    period = 1

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        return {"policy_loss": -self.policy.log_prob(batch.states, batch.actions).mean()}

"""Behaviour cloning: make the dataset's actions likely, whatever came of them."""

from torch import Tensor

from preflab.policies.offline.algorithm import Algorithm, Batch


class BehaviourCloning(Algorithm):
    """Maximises the likelihood of the dataset's actions. As a control, it uses no reward."""

    uses_reward = False
    period = 1

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        return {"policy_loss": -self.policy.log_prob(batch.states, batch.actions).mean()}

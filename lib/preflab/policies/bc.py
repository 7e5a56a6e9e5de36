"""Behaviour cloning: make the dataset's actions likely, whatever came of them."""

from torch import Tensor, nn

from preflab.policies.config import PolicyConfig
from preflab.policies.policy import Policy
from preflab.policies.transitions import Batch


class BehaviourCloning(nn.Module):
    critics = None

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__()
        self.policy = policy

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"policy_loss": -self.policy.log_prob(batch.states, batch.actions).mean()}

    def after_update(self) -> None:
        pass

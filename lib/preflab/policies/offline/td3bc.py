"""TD3+BC (Fujimoto and Gu, 2021, arXiv 2106.06860).

Twin critics learn the value of the target policy's noisy actions. At every second step the policy climbs
the first critic, scaled by its mean size, while a squared error holds it near the dataset's actions.
The policy reads the critic as it was before the update, and not after, so one backward pass does.
"""

import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn.functional import mse_loss

from preflab.policies.offline.algorithm import Algorithm, Batch
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig

NOISE, NOISE_LIMIT = 0.2, 0.5
POLICY_EVERY = 2


class TD3BC(Algorithm):
    """TD3 with a cloning term that holds the policy near the data (Fujimoto and Gu, 2021)."""

    action_spaces = (spaces.Box,)
    options = ("q_weight",)
    period = POLICY_EVERY

    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__(policy, config)
        self.critics = self.make_critics(2)
        self.targets, self.target_policy = self.target_of(self.critics), self.target_of(policy.network)

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        with torch.no_grad():
            noise = (NOISE * self.normal(*batch.actions.shape)).clamp(-NOISE_LIMIT, NOISE_LIMIT)
            next_actions = (self.target_policy(batch.next_states)[0].tanh() + noise).clamp(-1, 1)
            next_q = self.targets(torch.cat([batch.next_states, next_actions], dim=1)).amin(dim=0)[:, 0]
            backup = torch.addcmul(batch.rewards, batch.continues, next_q, value=self.config.discount)
        is_policy_step = (step + 1) % POLICY_EVERY == 0
        states = batch.states if is_policy_step else batch.states.detach()  # images pass through the policy
        q = self.critics(torch.cat([states, batch.actions], dim=1)).squeeze(2)
        losses = {"q_loss": 2 * mse_loss(q, backup.expand_as(q))}

        if is_policy_step:
            actions = self.policy.mean_action(batch.states)
            value = self.critics.frozen(torch.cat([batch.states.detach(), actions], dim=1), n_members=1)
            scale = self.config.q_weight / value.detach().abs().mean().clamp(min=1e-8)
            losses["policy_loss"] = mse_loss(actions, batch.actions) - scale * value.mean()
        return losses

    def after_update(self, step: int) -> None:
        if (step + 1) % POLICY_EVERY == 0:
            self.targets.follow(self.critics, self.config.polyak)
            self.target_policy.follow(self.policy.network, self.config.polyak)

"""TD3+BC (Fujimoto and Gu, 2021, arXiv 2106.06860).

Twin critics learn the value of the target policy's noisy actions. At every second step the policy climbs
the first critic, scaled by its mean size, while a squared error holds it near the dataset's actions.
The policy reads the critic as it was before the update, and not after, so one backward pass does.
"""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from preflab.policies.offline.algorithm import Algorithm, target_of
from preflab.policies.offline.policy import Policy
from preflab.policies.offline.policy_config import PolicyConfig
from preflab.policies.offline.replay_buffer import Batch

NOISE, NOISE_LIMIT = 0.2, 0.5
POLICY_EVERY = 2


class TD3BC(Algorithm):
    def __init__(self, policy: Policy, config: PolicyConfig) -> None:
        super().__init__(policy, config)
        self.critics = self.make_critics(2)
        self.targets, self.target_policy = target_of(self.critics), target_of(policy.network)

    def losses(self, batch: Batch, step: int) -> dict[str, Tensor]:
        with torch.no_grad():
            noise = (NOISE * self.normal(*batch.actions.shape)).clamp(-NOISE_LIMIT, NOISE_LIMIT)
            next_actions = (self.target_policy(batch.next_states)[0].tanh() + noise).clamp(-1, 1)
            next_q = self.targets(torch.cat([batch.next_states, next_actions], dim=1)).amin(dim=0)[:, 0]
            backup = torch.addcmul(batch.rewards, batch.continues, next_q, value=self.config.discount)
        q = self.critics(torch.cat([batch.states, batch.actions], dim=1)).squeeze(2)
        losses = {"q_loss": 2 * mse_loss(q, backup.expand_as(q))}

        if (step + 1) % POLICY_EVERY == 0:
            actions = self.policy.network(batch.states)[0].tanh()
            value = self.critics.frozen(torch.cat([batch.states.detach(), actions], dim=1), n_members=1)
            scale = self.config.q_weight / value.detach().abs().mean().clamp(min=1e-8)
            losses["policy_loss"] = mse_loss(actions, batch.actions) - scale * value.mean()
        return losses

    def after_update(self, step: int) -> None:
        if (step + 1) % POLICY_EVERY == 0:
            self.targets.follow(self.critics, self.config.polyak)
            self.target_policy.follow(self.policy.network, self.config.polyak)

"""An algorithm: advantage-weighted regression (Peng et al., 2019), with one-step values."""

from torch import nn

from preflab.policies import Algorithm


class AWR(Algorithm):
    def __init__(self, policy, config, temperature=0.5):
        super().__init__(policy, config)
        self.value = nn.Sequential(nn.Linear(policy.n_state_features, 64), nn.ReLU(), nn.Linear(64, 1))
        self.temperature = temperature

    def losses(self, batch, step):
        future = self.config.discount * batch.continues * self.value(batch.next_states)[:, 0].detach()
        advantage = batch.rewards + future - self.value(batch.states)[:, 0]
        weights = (advantage.detach() / self.temperature).exp().clamp(max=100)
        cloning = -self.policy.log_prob(batch.states, batch.actions)
        return {"value_loss": advantage.square().mean(), "policy_loss": (weights * cloning).mean()}

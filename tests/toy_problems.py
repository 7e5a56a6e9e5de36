"""Settings that fit in a moment, and problems whose answers are known."""

import numpy as np
from gymnasium import spaces

from preflab.data import Episode, Episodes
from preflab.policies import PolicyConfig
from preflab.protocols import Turn
from preflab.rewards import RewardConfig

QUICK_REWARD = RewardConfig(
    hidden_sizes=(16,), n_epochs=60, learning_rate=0.02, device="cpu", precision="fp32"
)
QUICK_POLICY = PolicyConfig(n_updates=400, batch_size=64, hidden_sizes=(16,), device="cpu", precision="fp32")
ONE_STATE = spaces.Box(-1, 1, (1,))


def bandit(actions, rewards, action_space, terminated=True):
    """Episodes of one step, all in the same state."""
    ends = {"terminations": np.array([terminated]), "truncations": np.array([not terminated])}
    episodes = [
        Episode(observations=np.zeros((2, 1)), actions=np.array([action]), rewards=np.array([reward]), **ends)
        for action, reward in zip(actions, rewards, strict=True)
    ]
    return Episodes(episodes, ONE_STATE, action_space)


def choice(policy):
    return policy.act([Turn(episode=0, step=0, observation=np.zeros(1), rng=None)])[0]

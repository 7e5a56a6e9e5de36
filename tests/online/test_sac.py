import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.logger import Logger

from preflab.policies.online.sac import FastSAC


def trained(kind, **options):
    env = gym.make("LunarLander-v3", continuous=True)
    options.setdefault("policy_kwargs", {"net_arch": [16, 8]})
    model = kind("MlpPolicy", env, seed=0, learning_starts=1000, learning_rate=0.01, device="cpu", **options)
    model.set_logger(Logger(None, []))
    model.learn(200)
    first = [own.clone() for own in model.policy.parameters()]
    for _ in range(5):
        model.train(gradient_steps=1, batch_size=32)
    assert not any(torch.equal(*both) for both in zip(first, model.policy.parameters(), strict=True))
    return model


@pytest.mark.parametrize(
    "options",
    [
        {"ent_coef": "auto_0.5", "n_steps": 3},
        {"ent_coef": 0.3, "policy_kwargs": {"net_arch": [8], "n_critics": 3}},
        {"use_sde": True},
        {"policy_kwargs": {"net_arch": [8], "optimizer_kwargs": {"weight_decay": 0.5}}},
    ],
)
def test_the_written_out_gradients_give_the_librarys_update(options):
    ours, theirs = trained(FastSAC, **options), trained(SAC, **options)
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict(), atol=1e-4, rtol=0)
    torch.testing.assert_close(ours.log_ent_coef, theirs.log_ent_coef)


def test_it_explores_as_the_library_does():
    model, states = trained(FastSAC), np.ones((4000, 8), np.float32)
    ours, theirs = model.predict(states)[0], SAC.predict(model, states)[0]
    np.testing.assert_allclose([ours.mean(0), ours.std(0)], [theirs.mean(0), theirs.std(0)], atol=0.04)


def test_a_copy_trains_its_own_weights():
    twin = copy.deepcopy(model := trained(FastSAC))
    before = copy.deepcopy(model.policy.state_dict())
    twin.train(gradient_steps=2, batch_size=32)
    torch.testing.assert_close(model.policy.state_dict(), before, atol=0, rtol=0)
    assert (twin.actor.mu.weight - model.actor.mu.weight).abs().max() > 0.005

"""A user's loss and network in reward learning."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from toy_problems import QUICK_REWARD

from preflab import InputError, load_reward
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.nn import bradley_terry, checkpoints
from preflab.rewards import Comparisons, HeldOut, RewardConfig, StepReward, fit_reward

OWN = RewardConfig(n_epochs=60, learning_rate=0.05, use_next_observation=False, device="cpu")


class Linear(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.05), nn.Linear(n_features, 1))
        self.head = self.layers[1]  # one layer under two names

    def forward(self, features):
        return self.layers(features)


class Stacked(StepReward):
    def __init__(self, *spaces, ensemble_size, seed=0, **shared):
        super().__init__(*spaces, ensemble_size=ensemble_size, **shared)
        self.weights = nn.Parameter(torch.zeros(ensemble_size, self.n_inputs, len(self.heads)))

    def network(self, steps):
        return steps.vectors @ self.weights


class Listed(Linear):
    def __init__(self, n_features):
        super().__init__(n_features)
        self.extra = [nn.Linear(1, 1)]


def reshaped(change):
    return type("Odd", (Linear,), {"forward": lambda self, features: change(self.layers(features))})


@pytest.fixture(scope="module")
def pairs(make_episodes):
    episodes = make_episodes()
    return Comparisons.of(episodes, ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 300, 5)))


@pytest.fixture
def importable(monkeypatch):
    for kind in (Linear, Stacked):
        monkeypatch.setattr(kind, "__module__", "own_parts")
        monkeypatch.setattr(f"own_parts.{kind.__name__}", kind, raising=False)


@pytest.mark.parametrize("structure", [Linear, "own_parts:Stacked"])
def test_a_network_finds_a_linear_reward_and_opens_again(pairs, importable, tmp_path, structure):
    model, _ = fit_reward(pairs, replace(OWN, structure=structure))
    rewards = model.predict(pairs.episodes)
    assert rewards.shape == (pairs.episodes.n_steps, 3)
    assert np.corrcoef(rewards.mean(axis=1), pairs.episodes.rewards)[0, 1] > 0.98
    assert np.allclose(rewards[:, 0], rewards[:, 1], atol=1e-3) == (structure is not Linear)
    model.save(tmp_path / "reward")
    np.testing.assert_array_equal(load_reward(tmp_path / "reward").predict(pairs.episodes), rewards)


def test_own_parts_resume_exactly(pairs, tmp_path, monkeypatch):
    allowed = [None] * 7

    def failing(left, right, preference):
        allowed.pop()
        return bradley_terry(left, right, preference)

    config = replace(OWN, structure=Linear, n_epochs=8)
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(IndexError):
        fit_reward(pairs, replace(config, loss=failing), checkpoint=tmp_path / "fit.pt")
    assert 0 < torch.load(tmp_path / "fit.pt")["done"] < 8
    assert fit_reward(pairs, config, checkpoint=tmp_path / "fit.pt")[1] == fit_reward(pairs, config)[1]


@pytest.mark.parametrize(
    ("loss", "accuracy"), [("ipo", 1), ("hinge", 1), (lambda x, y, p: bradley_terry(y, x, p), 0)]
)
def test_the_loss_decides_what_is_learned(pairs, loss, accuracy):
    model, _ = fit_reward(pairs, replace(QUICK_REWARD, loss=loss))
    assert HeldOut.of(model, pairs).accuracy == pytest.approx(accuracy, abs=0.08)


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("mpl", "Did you mean 'mlp'"),
        (Linear(3), "not an instance"),
        ("math:sqrt", "subclass of torch.nn.Module"),
        (nn.Linear, r"must take \(n_features\)"),
        (reshaped(lambda x: x.repeat(1, 2)), r"It gave shape \(7, 2\)"),
        (reshaped(lambda x: x.cumsum(0)), "from that step's row alone"),
        (Listed, "hides its weights in extra"),
        (reshaped(lambda x: x.detach()), "no weights"),
    ],
)
def test_a_wrong_network_stops_before_training(pairs, structure, message):
    with pytest.raises(InputError, match=message):
        fit_reward(pairs, replace(OWN, structure=structure))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own_parts:trap", "must be a subclass of torch.nn.Module"),
        ("own_parts:Trap", "must be a subclass of torch.nn.Module"),
        ("os:system", "no importable subclass"),
        ("preflab.__main__:Net", "no importable subclass"),
        ("__main__:Net", "defined in a notebook"),
        ("gone:Net", "Cannot load"),
        (["own_parts:trap"], "no importable subclass"),
    ],
)
def test_saved_weights_call_nothing_but_a_network(pairs, importable, tmp_path, monkeypatch, name, message):
    calls = []
    monkeypatch.setattr("own_parts.trap", calls.append, raising=False)
    monkeypatch.setattr("own_parts.Trap", type("Trap", (), {"__init__": calls.append}), raising=False)
    fit_reward(pairs, replace(OWN, structure=Linear, n_epochs=1))[0].save(tmp_path / "reward")
    file = tmp_path / "reward/config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"structure": name}))
    with pytest.raises(InputError, match=message):
        load_reward(tmp_path / "reward")
    assert calls == []

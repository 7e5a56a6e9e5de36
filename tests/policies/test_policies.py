from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from toy_problems import ONE_STATE, QUICK_POLICY, bandit

from preflab import InputError, load_policy
from preflab.actors import make_mixture, roll_out
from preflab.data import EnvRecipe, Episodes
from preflab.policies import PolicyConfig, relabel, train_policy
from preflab.policies.offline import policy_training as training
from preflab.policies.offline.policy import Policy
from preflab.protocols import Turn


@pytest.mark.parametrize("modality", ["state", "text"])
@pytest.mark.parametrize("algorithm", ["iql", "cql"])
def test_a_discrete_policy_learns_saves_and_plays(tmp_path, algorithm, modality):
    env = EnvRecipe("own_parts:Corridor", {"size": 3}, 30)
    episodes = roll_out(env, "random", 50)
    config = replace(QUICK_POLICY, algorithm=algorithm, modality=modality, cql_weight=0.1)
    train_policy(episodes, episodes.rewards, config).policy.save(tmp_path / "policy")
    player = make_mixture("policy", env, policy_path=str(tmp_path / "policy"), load_policy=load_policy)
    assert roll_out(env, player, 2).lengths.tolist() == [3, 3]
    with pytest.raises(InputError, match="was made for observations"):
        make_mixture(str(tmp_path / "policy"), EnvRecipe("CartPole-v1"), load_policy=load_policy)


@pytest.mark.parametrize("algorithm", ["iql", "cql", "td3bc"])
def test_an_interrupted_training_resumes_exactly(make_episodes, tmp_path, monkeypatch, algorithm):
    monkeypatch.setattr(training, "BLOCK", 25)
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 25)
    episodes, calls, config = make_episodes(), [], replace(QUICK_POLICY, algorithm=algorithm, n_updates=40)

    def evaluate(policy):
        calls.append(policy.network.bias0.flatten().tolist())
        if len(calls) == 8:
            raise KeyboardInterrupt
        return calls[-1]

    def train(checkpoint):
        return train_policy(
            episodes, episodes.rewards, config, evaluate=evaluate, n_evaluations=4, checkpoint=checkpoint
        )

    unbroken = train(None)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "checkpoint")
    resumed = train(tmp_path / "checkpoint")
    assert len(calls) == 10
    assert resumed.history.equals(unbroken.history)
    torch.testing.assert_close(resumed.policy.state_dict(), unbroken.policy.state_dict(), rtol=0, atol=0)


def test_a_step_without_its_next_observation_is_counted_unless_it_terminates(make_episodes):
    base = make_episodes(6)
    flat = [replace(episode, final_observation_known=False) for episode in base]
    episodes = Episodes(flat, base.observation_space, base.action_space)
    assert train_policy(episodes, episodes.rewards, replace(QUICK_POLICY, n_updates=1)).n_dropped == 3


def test_relabelling(make_episodes):
    class Ensemble:
        def predict(self, episodes):
            return episodes.rewards[:, None] * [1, 3]

    episodes = make_episodes()
    np.testing.assert_allclose(relabel(episodes, "learned", Ensemble()), 2 * episodes.rewards)
    np.testing.assert_allclose(
        relabel(episodes, "true", normalize="scale"), episodes.rewards / episodes.rewards.std()
    )
    doubt = np.abs(episodes.rewards - episodes.rewards.mean())
    penalised = relabel(episodes, "learned", Ensemble(), uncertainty_penalty=0.5)
    np.testing.assert_allclose(penalised, 2 * episodes.rewards - 0.5 * doubt)
    assert not relabel(episodes, "zero", normalize="scale").any()
    with pytest.raises(InputError, match="reward_model_path"):
        relabel(episodes, "learned")


def test_bad_training_stops_with_the_cause(make_episodes):
    episodes = make_episodes()
    with pytest.raises(InputError, match="loss became"):
        train_policy(episodes, episodes.rewards * 1e30, QUICK_POLICY)
    with pytest.raises(InputError, match=r"600 steps, but the rewards have shape \(599,\)"):
        train_policy(episodes, episodes.rewards[1:], QUICK_POLICY)
    with pytest.raises(InputError, match="bounded Box"):
        train_policy(bandit([[0.0]], [0.0], spaces.Box(-np.inf, np.inf, (1,))), np.zeros(1), QUICK_POLICY)
    with pytest.raises(InputError, match="expectile must be between 0 and 1"):
        PolicyConfig(expectile=2)
    with pytest.raises(InputError, match="device 'cuda:99' is not available"):
        train_policy(episodes, episodes.rewards, replace(QUICK_POLICY, device="cuda:99"))


def test_a_policy_keeps_to_the_admissible_actions():
    policy = Policy(ONE_STATE, spaces.Discrete(3, start=1), hidden_sizes=(4,))
    turns = [Turn(episode=0, step=0, observation=np.zeros(1), rng=None, admissible=[a]) for a in (1, 2, 3)]
    assert policy.act(turns) == [1, 2, 3]


def test_the_last_checkpoint_survives_a_loss_that_turns_nan(make_episodes, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "BLOCK", 10)
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 10)
    episodes, config, path = make_episodes(), replace(QUICK_POLICY, n_updates=30), tmp_path / "checkpoint"

    def spoil(policy):
        policy.log_std.data.fill_(np.nan)
        return [0.0]

    with pytest.raises(InputError, match=r"loss became nan \(.*\) by update 20"):
        train_policy(episodes, episodes.rewards, config, evaluate=spoil, n_evaluations=2, checkpoint=path)
    assert torch.load(path)["done"] == 10
    resumed, unbroken = (train_policy(episodes, episodes.rewards, config, checkpoint=x) for x in (path, None))
    assert resumed.history.equals(unbroken.history)


@pytest.mark.parametrize("algorithm", ["discrete_iql", "discrete_cql"])
def test_a_policy_learns_from_pixels(algorithm):
    env = EnvRecipe("own_parts:Lamps")
    episodes = roll_out(env, "random", 12)
    config = replace(
        QUICK_POLICY, algorithm=algorithm, n_updates=120, batch_size=8, n_frames=2, discount=0, beta=10
    )
    policy = train_policy(episodes, episodes.rewards, replace(config, learning_rate=1e-3)).policy
    assert roll_out(env, policy, 4, seed=1).rewards.mean() == 1


def test_a_policy_is_saved_under_the_home_folder_and_over_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    policy = Policy(spaces.Discrete(2), spaces.Discrete(2), hidden_sizes=[4])
    policy.save("~/policy")
    torch.testing.assert_close(load_policy("~/policy").state_dict(), policy.state_dict())
    with pytest.raises(InputError, match="is a file"):
        policy.save("~/policy/config.json")

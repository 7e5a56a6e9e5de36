from dataclasses import replace

import numpy as np
import plain
import pytest
import torch
from gymnasium import spaces

from preflab import InputError, load_policy
from preflab.actors import make_mixture, roll_out
from preflab.data import EnvRecipe, Episode, Episodes
from preflab.policies import PolicyConfig, relabel, train_policy, training
from preflab.policies.policy import Policy
from preflab.policies.transitions import Transitions
from preflab.protocols import Turn

QUICK = PolicyConfig(n_updates=400, batch_size=64, hidden_sizes=(16,), device="cpu", precision="fp32")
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


def learner_and_data(episodes, config):
    policy = Policy(episodes.observation_space, episodes.action_space, hidden_sizes=config.hidden_sizes)
    return training.Learner(policy, config), Transitions(episodes, episodes.rewards, policy)


def test_fused_iql_follows_plain_iql(make_episodes, copy_member, assert_same_member):
    paper = {"learning_rate": 3e-4, "expectile": 0.7, "beta": 3, "polyak": 0.005}
    learner, data = learner_and_data(
        make_episodes(), replace(QUICK, hidden_sizes=(8, 8), n_updates=20, **paper)
    )
    fast, slow = learner.algorithm, plain.IQL(3, 2, (8, 8), n_updates=20)
    trained = [(fast.critics, 0, slow.q[0]), (fast.critics, 1, slow.q[1]), (fast.critics, 2, slow.v)]
    trained.append((fast.policy.network, 0, slow.mean))
    targets = [(fast.targets, 0, slow.q_target[0]), (fast.targets, 1, slow.q_target[1])]
    for pairing in trained + targets:
        copy_member(*pairing)

    for step in range(20):
        batch = data.batch(torch.arange(30) + 30 * step)
        fast.zero_grad()
        sum(fast.losses(batch).values()).backward()
        torch.testing.assert_close(learner.update(batch, step), slow.update(*batch))
        for pairing in trained:
            assert_same_member(*pairing, "grad")
        torch.testing.assert_close(fast.policy.log_std.grad, slow.log_std.grad)
    for pairing in trained + targets:
        assert_same_member(*pairing, "data")


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
def test_values_bootstrap_through_a_time_limit_but_not_through_termination(terminated, value):
    episodes = bandit([0], [1.0], spaces.Discrete(1), terminated)
    learner, data = learner_and_data(episodes, replace(QUICK, discount=0.5, polyak=0.5, learning_rate=0.01))
    for step in range(400):
        learner.update(data.batch(torch.tensor([0])), step)
    assert learner.algorithm.critics(torch.tensor([[0.0, 1.0]]))[:2].flatten().tolist() == pytest.approx(
        [value] * 2, abs=0.05
    )


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_iql_picks_the_rare_good_action_where_cloning_does_not(precision):
    episodes = bandit([[11.0]] * 3 + [[19.0]], [0.0, 0.0, 0.0, 1.0], spaces.Box(10, 20, (1,)))
    config = replace(QUICK, beta=10, precision=precision)
    assert choice(train_policy(episodes, episodes.rewards, config).policy) == pytest.approx(19, abs=0.4)
    cloned = train_policy(episodes, episodes.rewards, replace(config, algorithm="bc")).policy
    assert choice(cloned) == pytest.approx(13, abs=0.4)


def test_a_discrete_policy_learns_saves_and_plays(tmp_path):
    env = EnvRecipe("own_parts:Corridor", {"size": 3}, 30)
    episodes = roll_out(env, "random", 50)
    train_policy(episodes, episodes.rewards, QUICK).policy.save(tmp_path / "policy")
    player = make_mixture("policy", env, policy_path=str(tmp_path / "policy"), load_policy=load_policy)
    assert roll_out(env, player, 2).lengths.tolist() == [3, 3]
    with pytest.raises(InputError, match="was made for observations"):
        make_mixture(str(tmp_path / "policy"), EnvRecipe("CartPole-v1"), load_policy=load_policy)


def test_an_interrupted_training_resumes_exactly(make_episodes, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", training.BLOCK)
    episodes, calls = make_episodes(), []

    def evaluate(policy):
        calls.append(policy.log_std.tolist())
        if len(calls) == 8:
            raise KeyboardInterrupt
        return calls[-1]

    def train(checkpoint):
        return train_policy(
            episodes, episodes.rewards, QUICK, evaluate=evaluate, n_evaluations=4, checkpoint=checkpoint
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
    assert train_policy(episodes, episodes.rewards, replace(QUICK, n_updates=1)).n_dropped == 3


def test_relabelling(make_episodes):
    class Ensemble:
        def predict(self, episodes):
            return episodes.rewards[:, None] * [1, 3]

    episodes = make_episodes()
    np.testing.assert_allclose(relabel(episodes, "learned", Ensemble()), 2 * episodes.rewards)
    np.testing.assert_allclose(
        relabel(episodes, "true", normalize="scale"), episodes.rewards / episodes.rewards.std()
    )
    assert not relabel(episodes, "zero", normalize="scale").any()
    with pytest.raises(InputError, match="reward_model_path"):
        relabel(episodes, "learned")


def test_bad_training_stops_with_the_cause(make_episodes):
    episodes = make_episodes()
    with pytest.raises(InputError, match="loss became"):
        train_policy(episodes, episodes.rewards * 1e30, QUICK)
    with pytest.raises(InputError, match="bounded Box"):
        train_policy(bandit([[0.0]], [0.0], spaces.Box(-np.inf, np.inf, (1,))), np.zeros(1), QUICK)
    with pytest.raises(InputError, match="expectile must be between 0 and 1"):
        PolicyConfig(expectile=2)
    with pytest.raises(InputError, match="device 'cuda:99' is not available"):
        train_policy(episodes, episodes.rewards, replace(QUICK, device="cuda:99"))


def test_a_policy_keeps_to_the_admissible_actions():
    policy = Policy(ONE_STATE, spaces.Discrete(3, start=1), hidden_sizes=(4,))
    turns = [Turn(episode=0, step=0, observation=np.zeros(1), rng=None, admissible=[a]) for a in (1, 2, 3)]
    assert policy.act(turns) == [1, 2, 3]

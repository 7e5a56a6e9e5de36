"""Each algorithm against its plain version, and on problems whose values are known."""

from dataclasses import replace

import numpy as np
import plain_policies as plain
import pytest
import torch
from gymnasium import spaces
from toy_problems import QUICK_POLICY, bandit, choice

from preflab import InputError
from preflab.data import Episodes
from preflab.policies import PolicyConfig, train_policy
from preflab.policies.offline.learner import Learner
from preflab.policies.offline.replay_buffer import ReplayBuffer

SMALL = {
    "hidden_sizes": (8, 8),
    "critic_hidden_sizes": (8, 8),
    "n_updates": 20,
    "device": "cpu",
    "precision": "fp32",
}
UNIT = spaces.Box(-1, 1, (1,))


def learner_and_data(episodes, config):
    learner = Learner(episodes.observation_space, episodes.action_space, config)
    return learner, ReplayBuffer(episodes, episodes.rewards, learner.algorithm.policy)


def twins(stack, networks):
    return [(stack, index, network) for index, network in enumerate(networks)]


@pytest.fixture
def follows(copy_member, assert_same_member):
    """From equal weights and with equal noise, 20 updates give equal losses, gradients and weights."""

    def check(learner, data, slow, trained, targets):
        for pairing in trained + targets:
            copy_member(*pairing)
        fast = learner.algorithm
        for step in range(20):
            batch = data.batch(torch.arange(30) + 30 * step)
            fast.zero_grad()
            fast.generator.manual_seed(step)
            sum((losses := fast.losses(batch, step)).values()).backward()
            fast.generator.manual_seed(step)
            learner.update(batch, step)
            torch.manual_seed(step)
            torch.testing.assert_close(losses, slow.update(*batch[:5]))
            for pairing in trained[:-1] if list(losses) == ["q_loss"] else trained:
                assert_same_member(*pairing, "grad")
        for pairing in trained + targets:
            assert_same_member(*pairing, "data")

    return check


def test_iql_follows_plain_iql(make_episodes, follows):
    learner, data = learner_and_data(make_episodes(), PolicyConfig.of("mujoco", "iql", **SMALL))
    fast, slow = learner.algorithm, plain.IQL(3, 2, (8, 8), n_updates=20)
    trained = [*twins(fast.critics, [*slow.q, slow.v]), (fast.policy.network, 0, slow.mean)]
    follows(learner, data, slow, trained, twins(fast.targets, slow.q_target))
    torch.testing.assert_close(fast.policy.log_std, slow.log_std)


def test_td3bc_follows_plain_td3bc(make_episodes, follows):
    learner, data = learner_and_data(make_episodes(), PolicyConfig.of("mujoco", "td3bc", **SMALL))
    fast, slow = learner.algorithm, plain.TD3BC(3, 2, (8, 8))
    targets = [*twins(fast.targets, slow.q_target), (fast.target_policy, 0, slow.mean_target)]
    follows(learner, data, slow, [*twins(fast.critics, slow.q), (fast.policy.network, 0, slow.mean)], targets)


@pytest.mark.parametrize("preset", ["mujoco", "antmaze"])
def test_cql_follows_plain_cql(make_episodes, follows, preset):
    learner, data = learner_and_data(make_episodes(), PolicyConfig.of(preset, "cql", **SMALL))
    fast, slow = learner.algorithm, plain.CQL(3, 2, (8, 8), antmaze=preset == "antmaze")
    trained = [*twins(fast.critics, slow.q), (fast.policy.network, 0, slow.policy)]
    follows(learner, data, slow, trained, twins(fast.targets, slow.q_target))
    torch.testing.assert_close(fast.log_temperature, slow.log_temperature)
    torch.testing.assert_close(fast.log_multiplier, slow.log_multiplier)


def test_discrete_cql_follows_its_plain_version(make_episodes, follows):
    chosen = [replace(e, actions=(e.actions[:, 0] > 0).astype(int)) for e in make_episodes()]
    episodes = Episodes(chosen, spaces.Box(-np.inf, np.inf, (3,)), spaces.Discrete(2))
    config = PolicyConfig.of("adroit", "discrete_cql", policy_learning_rate=3e-4, **SMALL)
    (learner, data), slow = learner_and_data(episodes, config), plain.DiscreteCQL(3, 2, (8, 8))
    fast = learner.algorithm
    follows(learner, data, slow, [(fast.policy.network, 0, slow.q)], [(fast.targets, 0, slow.q_target)])


@pytest.mark.parametrize(("terminated", "value"), [(True, 1), (False, 2)])
@pytest.mark.parametrize("algorithm", ["iql", "td3bc", "cql", "discrete_iql", "discrete_cql"])
def test_values_bootstrap_through_a_time_limit_but_not_through_termination(algorithm, terminated, value):
    """Every action pays 1, and the discount is a half."""
    is_discrete = algorithm.startswith("discrete")
    actions = [0, 1] * 4 if is_discrete else np.linspace(-1, 1, 8)[:, None]
    episodes = bandit(actions, [1.0] * 8, spaces.Discrete(2) if is_discrete else UNIT, terminated)
    quick = {"discount": 0.5, "polyak": 0.5, "learning_rate": 0.02, "cql_weight": 0, "n_action_samples": 1}
    learner, data = learner_and_data(episodes, replace(QUICK_POLICY, algorithm=algorithm, **quick))
    batch, fast = data.batch(torch.arange(8)), learner.algorithm
    for step in range(250):
        learner.update(batch, step)
    if algorithm == "discrete_cql":
        values = fast.policy.network(batch.states)
    else:
        values = fast.critics(torch.cat([batch.states, batch.actions], dim=1))[:2]
    np.testing.assert_allclose(values.detach(), value, atol=0.08)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_iql_picks_the_rare_good_action_where_cloning_does_not(precision):
    episodes = bandit([[11.0]] * 3 + [[19.0]], [0.0, 0.0, 0.0, 1.0], spaces.Box(10, 20, (1,)))
    config = replace(QUICK_POLICY, beta=10, precision=precision)
    assert choice(train_policy(episodes, episodes.rewards, config).policy) == pytest.approx(19, abs=0.4)
    cloned = train_policy(episodes, episodes.rewards, replace(config, algorithm="bc")).policy
    assert choice(cloned) == pytest.approx(13, abs=0.4)


def test_td3bc_settles_where_value_and_cloning_balance():
    """With Q = 2 + a and actions that average 0, the policy's slope is 2a - q_weight / (2 + a)."""
    actions = np.linspace(-1, 1, 21)
    episodes = bandit(actions[:, None], 2 + actions, UNIT)
    config = replace(QUICK_POLICY, algorithm="td3bc", learning_rate=0.02)
    assert choice(train_policy(episodes, episodes.rewards, config).policy) == pytest.approx(0.5, abs=0.05)


def test_cql_stays_with_the_data_where_plain_values_lead_out_of_it():
    actions = np.linspace(-0.3, 0.3, 7)
    episodes = bandit(actions[:, None], 10 * actions, UNIT)
    config = replace(QUICK_POLICY, algorithm="cql", learning_rate=0.02, batch_size=32, n_action_samples=4)
    bold, wary = (
        choice(train_policy(episodes, episodes.rewards, replace(config, cql_weight=weight)).policy)
        for weight in (0, 5)
    )
    assert 0 < wary < 0.4 < 0.6 < bold


def test_discrete_cql_takes_the_best_action_that_the_data_has():
    episodes = bandit([0, 0, 1], [-3.0, -3.0, -1.0], spaces.Discrete(3))
    config = replace(QUICK_POLICY, algorithm="cql", learning_rate=0.02)
    choices = [
        choice(train_policy(episodes, episodes.rewards, replace(config, cql_weight=weight)).policy)
        for weight in (0, 1)
    ]
    assert choices == [2, 1]


def test_presets_hold_the_papers_settings_under_the_users():
    assert PolicyConfig.of(None, "iql", beta=None) == PolicyConfig()
    hopper = PolicyConfig.of("hopper", "iql", beta=1.0)
    assert (hopper.expectile, hopper.beta, hopper.polyak, hopper.deterministic) == (0.7, 1, 0.001, True)
    maze = PolicyConfig.of("antmaze", "cql")
    assert (maze.reward_scale, maze.reward_shift, len(maze.critic_hidden_sizes)) == (10, -5, 5)
    with pytest.raises(InputError, match="preset"):
        PolicyConfig.of("walker")


@pytest.mark.parametrize("deterministic", [False, True])
def test_the_adroit_actor_drops_units_in_training_only(make_episodes, deterministic):
    config = PolicyConfig.of("adroit", "iql", deterministic=deterministic, **SMALL)
    assert (config.actor_dropout, PolicyConfig.of("mujoco").actor_dropout) == (0.1, 0)
    episodes, config = make_episodes(), replace(config, n_updates=5)
    first, again, without = (
        train_policy(episodes, episodes.rewards, replace(config, actor_dropout=rate)).policy
        for rate in (0.1, 0.1, 0.0)
    )
    states = torch.ones(50, 3)
    assert torch.equal(first.mean_action(states), again.mean_action(states))
    assert not torch.equal(first.mean_action(states), without.mean_action(states))


def test_an_algorithm_refuses_the_other_kind_of_action(make_episodes):
    episodes, discrete = make_episodes(), bandit([0], [0.0], spaces.Discrete(2))
    with pytest.raises(InputError, match="'discrete_cql' needs discrete actions"):
        train_policy(episodes, episodes.rewards, replace(QUICK_POLICY, algorithm="discrete_cql"))
    with pytest.raises(InputError, match="'td3bc' needs continuous actions"):
        train_policy(discrete, discrete.rewards, replace(QUICK_POLICY, algorithm="td3bc"))


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "iql", "actor_dropout": 0.1},
        {"algorithm": "iql", "precision": "bf16", "deterministic": True},
        {"algorithm": "td3bc"},
        {"algorithm": "cql", "lagrange_gap": 0.8, "max_backup": True, "penalty_floor": -1.0},
        {"algorithm": "bc"},
        {"algorithm": "discrete_iql"},
        {"algorithm": "discrete_cql"},
    ],
    ids=str,
)
def test_recording_an_algorithm_changes_no_bit(make_episodes, monkeypatch, settings):
    episodes, config = make_episodes(), PolicyConfig(**SMALL | settings)
    rewards = episodes.rewards
    if "discrete" in config.algorithm:
        chosen = [replace(e, actions=(e.actions[:, 0] > 0).astype(int)) for e in episodes]
        episodes = Episodes(chosen, episodes.observation_space, spaces.Discrete(2))
    kind = config.algorithm_class(episodes.action_space)
    assert kind.period and type("Variant", (kind,), {}).period is None
    recorded = train_policy(episodes, rewards, config)
    monkeypatch.setattr(kind, "period", None)
    plain = train_policy(episodes, rewards, config)
    torch.testing.assert_close(recorded.policy.state_dict(), plain.policy.state_dict(), atol=0, rtol=0)
    assert recorded.history.equals(plain.history)

"""Joining and picking episodes, logs that lack some actions, and several choices in a step."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from preflab import InputError, load_episodes, load_policy, save_episodes
from preflab.actors import roll_out
from preflab.data import EnvRecipe, Episodes, Locator, Query, Segment
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, sample_queries
from preflab.policies import PolicyConfig, train_policy
from preflab.protocols import Turn
from preflab.rewards import Comparisons, RewardConfig, fit_reward


def seeds(episodes):
    assert isinstance(episodes, Episodes)
    assert episodes.lengths.tolist() == [len(episode) for episode in episodes]
    return [episode.seed for episode in episodes]


def test_picking_and_joining(make_episodes):
    long, short = make_episodes(4), make_episodes(2, 5)
    long.env = short.env = EnvRecipe("Toy-v0")
    assert seeds(long[range(3, 0, -2)]) == seeds(long[[3, -3]]) == seeds(long[np.array([3, 1])]) == [3, 1]
    assert seeds(long[long.returns == long.returns.max()]) == [long.returns.argmax()]
    assert (seeds(long[[]]), long[np.int64(2)].seed) == ([], 2)
    both = long[[2, 3]] + short
    assert (seeds(both), both.n_steps, both.env) == ([2, 3, 0, 1], 70, long.env)
    assert long[:1] + [long[3]] + long[2:3] == [long[0], long[3], long[2]]  # noqa: RUF005
    growing = alias = long[:1]
    growing += short
    assert alias == [long[0], *short]
    short.env = EnvRecipe("Toy-v0", {"wind": 1})
    with pytest.warns(InputWarning, match="do not name the same environment"):
        assert (long + short).env is None


def test_joining_widens_bounds_and_refuses_other_spaces(make_episodes):
    first, second = make_episodes(1), make_episodes(1)
    second.action_space = spaces.Box(0, 2, (2,))
    assert (first + second).action_space == spaces.Box(-1, 2, (2,))
    for ours, theirs in [
        (spaces.Box(-1, 1, (2,)), spaces.Box(-1, 1, (3,))),
        (spaces.Box(0, 255, (2,)), spaces.Box(0, 255, (2,), np.uint8)),
        (spaces.Discrete(2), spaces.Discrete(3)),
        (spaces.Discrete(2), spaces.Discrete(2, start=1)),
    ]:
        first.action_space, second.action_space = ours, theirs
        with pytest.raises(InputError, match="cannot be joined: the action_space"):
            first + second


def test_labels_follow_their_episodes(make_episodes, tmp_path):
    labelled, others = make_episodes(6), make_episodes(3, 7, seed=1)
    queries = sample_queries(labelled, 20, 4)
    moved = load_episodes(save_episodes(tmp_path / "d", others + labelled[range(len(labelled))[::-1]]))
    for query in queries:
        before, after = (x.rewards[np.array(Locator(x).rows(query))] for x in (labelled, moved))
        np.testing.assert_array_equal(before, after)
    with pytest.raises(InputError, match="has no such episode"):
        Locator(labelled[[0]]).check(queries)
    with pytest.warns(InputWarning, match="count rows.*joined or picked"):
        Locator(moved).rows(Query(id="q", items=(Segment(start=0, length=3),), indexing="raw"))


def log(n_actions):
    observations = np.random.default_rng(0).normal(size=(13, 2))
    return {"observations": observations, "actions": np.arange(12) % n_actions, "rewards": np.arange(12.0)}


def test_a_log_saved_with_its_environment_has_all_its_choices(tmp_path):
    steps = {"observations": [0, 1, 2], "actions": [2, 2]}
    episodes = load_episodes(save_episodes(tmp_path / "d", [steps], env="FrozenLake-v1"))
    assert (episodes.observation_space, episodes.action_space) == (spaces.Discrete(16), spaces.Discrete(4))


def test_models_suit_a_log_that_lacks_the_last_action(tmp_path):
    narrow, full = (load_episodes(save_episodes(tmp_path / str(n), [log(n)] * 2)) for n in (2, 3))
    config = PolicyConfig.of(None, "bc", n_updates=1)
    train_policy(narrow, narrow.rewards, config).policy.save(tmp_path / "policy")
    policy = load_policy(tmp_path / "policy")
    with pytest.warns(InputWarning, match="never uses the last"):
        assert roll_out(EnvRecipe("MountainCar-v0", {}, 5), policy, 1)[0].actions.max() < 2
    setting = {"episode": 0, "step": 0, "observation": np.zeros(2), "rng": None}
    assert policy.act([Turn(**setting, admissible=allowed) for allowed in ([2, 1], [2])]) == [1, 2]
    wide = train_policy(full, full.rewards, config).policy
    with pytest.raises(InputError, match="3 choices, but it has 2"):
        wide.check_spaces(full.observation_space, narrow.action_space, "it")

    labels = ask(ScriptedTeacher(episodes=full), sample_queries(full, 5, 2))
    model, _ = fit_reward(Comparisons.of(full, labels), RewardConfig(n_epochs=1, device="cpu"))
    with pytest.warns(InputWarning, match="never uses the last"):
        np.testing.assert_allclose(model.predict(narrow)[:2], model.predict(full)[:2])


class Dials(gym.Env):
    """Pays for the middle setting of the second dial, which no monotonic reading of it could tell."""

    observation_space = spaces.MultiDiscrete([2, 2])
    action_space = spaces.MultiDiscrete([2, 3], start=[0, -1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(2, size=2), {}

    def step(self, action):
        return self.np_random.integers(2, size=2), float(action[1] == 0), False, False, {}


def test_multidiscrete_actions_are_played_and_judged_and_offline_rl_refuses_them(tmp_path):
    gym.register("Dials-v0", Dials, max_episode_steps=10)
    played = roll_out("Dials-v0", "random", 10)
    episodes = load_episodes(save_episodes(tmp_path / "d", list(played), env="Dials-v0"))
    assert episodes.action_space == Dials.action_space
    labels = ask(ScriptedTeacher(episodes=episodes), sample_queries(episodes, 200, 2))
    model, _ = fit_reward(Comparisons.of(episodes, labels), RewardConfig(device="cpu"))
    assert np.corrcoef(model.predict(episodes).mean(axis=1), episodes.rewards)[0, 1] > 0.9
    for algorithm in ("iql", "discrete_cql"):
        with pytest.raises(InputError, match=r"Offline RL needs .* not MultiDiscrete"):
            PolicyConfig.of(None, algorithm).algorithm_class(episodes.action_space)
    wrong = {"observations": [[0, 0], [0, 0]], "actions": [[0, 2]]}
    with pytest.raises(InputError, match=r"actions hold 2\. That is outside MultiDiscrete"):
        save_episodes(tmp_path / "wrong", [wrong], action_space=Dials.action_space)

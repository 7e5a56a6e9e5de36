from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from preflab import InputError, load_episodes, save_episodes
from preflab.actors import make_mixture, roll_out, rollout
from preflab.data import EnvRecipe
from preflab.errors import InputWarning
from preflab.protocols import Actor

CORRIDOR = EnvRecipe("own_parts:Corridor", {"size": 3})
PENDULUM = EnvRecipe("Pendulum-v1", max_episode_steps=10)


def fingerprints(episodes):
    return [episode.fingerprint for episode in episodes]


def mean_return(episodes):
    return episodes.rewards.sum() / len(episodes)


@pytest.mark.parametrize("env", [PENDULUM, EnvRecipe("CartPole-v1"), EnvRecipe("Blackjack-v1")])
@pytest.mark.parametrize("actor", ["random", "biased_random"])
def test_the_seed_fixes_random_play_whatever_the_batch(env, actor, monkeypatch):
    first = fingerprints(roll_out(env, actor, 6, seed=3))
    monkeypatch.setattr(rollout, "EPISODES_AT_ONCE", 2)
    assert fingerprints(roll_out(env, actor, 6, seed=3)) == first
    assert fingerprints(roll_out(env, actor, 6, seed=4)) != first


def test_evaluation_starts_are_not_those_of_the_data():
    seeds = [{e.seed for e in roll_out(PENDULUM, "random", 20, purpose=p)} for p in ("data", "evaluation")]
    assert len(seeds[0] | seeds[1]) == 40


def test_an_own_environment_keeps_every_observation_and_its_text(tmp_path):
    (episode,) = load_episodes(save_episodes(tmp_path / "d", roll_out(CORRIDOR, "own_parts:go_right", 1)))
    assert episode.observations["cell"].ravel().tolist() == [0, 1, 2, 3]
    assert episode.texts[-1] == "You are in cell 3."
    assert episode.terminations.tolist() == [False, False, True]
    assert not episode.truncations.any()


def test_an_endless_episode_is_truncated_and_not_terminated():
    (episode,) = roll_out(CORRIDOR, "own_parts:GoLeft", 1)
    assert (len(episode), episode.truncations[-1], episode.terminations.any()) == (1000, True, False)


def test_an_actor_hears_of_starts_rewards_and_ends():
    events = []

    class Listener(Actor):
        def start(self, turn):
            events.append(("start", turn.text))

        def act(self, turns):
            events.append(turns[0].last_reward)
            return [1]

        def end(self, turn, terminated):
            events.append(("end", turn.step, terminated))

    roll_out(CORRIDOR, Listener(), 1)
    assert events == [("start", "You are in cell 0."), None, -1, -1, ("end", 3, True)]


def test_a_mixture_keeps_its_proportions():
    mixture = make_mixture({"random": 3, "heuristic": 1, "biased_random": 0}, PENDULUM)
    assert Counter(e.actor for e in roll_out(PENDULUM, mixture, 20)) == {"random": 15, "heuristic": 5}
    with pytest.warns(InputWarning, match="'heuristic' plays none"):
        roll_out(PENDULUM, mixture, 1)


def test_noise_has_the_stated_size():
    still = make_mixture(lambda observation: [0.0], PENDULUM, action_noise=0.1)
    assert np.concatenate([e.actions for e in roll_out(PENDULUM, still, 100)]).std() == pytest.approx(
        0.2, rel=0.1
    )
    right = make_mixture("own_parts:go_right", CORRIDOR, action_noise=0.4)
    assert np.concatenate([e.actions for e in roll_out(CORRIDOR, right, 200)]).mean() == pytest.approx(
        0.8, abs=0.04
    )


@pytest.mark.parametrize(
    ("env", "at_least"),
    [
        (EnvRecipe("CartPole-v1"), 475),
        (EnvRecipe("MountainCar-v0"), -130),
        (EnvRecipe("MountainCarContinuous-v0"), 85),
        (EnvRecipe("Pendulum-v1"), -300),
        (EnvRecipe("LunarLander-v3", {"continuous": True}), 200),
    ],
)
def test_heuristics_play_well(env, at_least):
    assert mean_return(roll_out(env, "heuristic", 5)) > at_least


@pytest.mark.parametrize(
    ("actor", "message"),
    [
        ("heuristik", "Did you mean 'heuristic'"),
        ("heuristic", "cannot play Corridor"),
        ("policy", "policy_path"),
        ("nowhere:actor", "No module named 'nowhere'"),
        ({"random": -1}, "weight must be"),
        ([], "at least one actor"),
        ([{"actor": "random", "wieght": 1}], "Did you mean 'weight'"),
        ([{"actor": "random", "action_noise": 2}], "a probability"),
        (lambda observation: 7, "chose 7, which is not in Discrete"),
    ],
)
def test_bad_actors_are_refused(actor, message):
    with pytest.raises(InputError, match=message):
        roll_out(CORRIDOR, actor, 1)


class OneUseEach(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        self.left = set(range(6))
        return 0, {"admissible": sorted(self.left)}

    def step(self, action):
        self.left.discard(action)
        return 0, 0.0, False, False, {"admissible": sorted(self.left)}


def test_biased_random_play_keeps_to_the_admissible_actions():
    played = roll_out(EnvRecipe(f"{__name__}:OneUseEach", max_episode_steps=6), "biased_random", 5)
    assert [sorted(episode.actions) for episode in played] == [list(range(6))] * 5


class Panel(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Box(-1, 1, (2, 2))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


def test_noise_takes_a_flat_action_and_hides_no_wrong_one():
    env = EnvRecipe(f"{__name__}:Panel")
    (episode,) = roll_out(env, make_mixture(lambda _: np.arange(4) / 4, env, action_noise=0.001), 1)
    np.testing.assert_allclose(episode.actions, [[[0, 0.25], [0.5, 0.75]]], atol=0.01)
    with pytest.raises(InputError, match=r"chose 0\.5, which is not in"):
        roll_out(env, make_mixture(lambda _: 0.5, env, action_noise=0.001), 1)

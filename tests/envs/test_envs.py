from dataclasses import replace

import numpy as np
import pytest

from preflab import InputError
from preflab.actors import roll_out
from preflab.data import EnvRecipe, Episodes
from preflab.envs import NotRenderable, dataset_env, make_env, replay_frames

CART_POLE = EnvRecipe("CartPole-v1", max_episode_steps=8)


def changed(episodes, env=CART_POLE, **changes):
    own = [replace(episode, **changes) for episode in episodes]
    return Episodes(own, episodes.observation_space, episodes.action_space, env=env)


def test_a_replay_draws_the_frames_that_were_seen():
    stored = roll_out(CART_POLE, "random", 1, store_frames=True)
    np.testing.assert_array_equal(replay_frames(changed(stored, frames=None), 0, 2, 5), stored[0].frames[2:6])
    assert replay_frames(stored, 0, width=60, every=4).shape == (3, 40, 60, 3)


def test_a_replay_that_departs_from_the_data_is_refused():
    with pytest.raises(InputError, match="departs from its stored observations at step 0"):
        replay_frames(changed(roll_out(CART_POLE, "random", 1), seed=1), 0)


def test_what_cannot_be_drawn_says_why():
    with pytest.raises(NotRenderable, match="no reset seed"):
        replay_frames(changed(roll_out(CART_POLE, "random", 1), seed=None), 0)
    with pytest.raises(NotRenderable, match="render_mode"):
        replay_frames(roll_out(EnvRecipe("own_parts:Corridor"), "own_parts:go_right", 1), 0)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (EnvRecipe("CartPol-v1"), "Did you mean"),
        (EnvRecipe("CartPole-v1", {"wind": 1}), "wind"),
        (EnvRecipe("CartPole-v1", max_episode_steps=0), "max_episode_steps"),
        (EnvRecipe("FrozenLake-v1", {"map_name": "5x5"}), "env_kwargs .* KeyError"),
        (EnvRecipe("own_parts:GoLeft"), "not a gymnasium.Env"),
    ],
)
def test_bad_environments_are_refused(recipe, message):
    with pytest.raises(InputError, match=message):
        make_env(recipe)


@pytest.mark.parametrize("name", ["json:dumps", "numpy:zeros", "preflab.files:remove", "own_parts:gym.make"])
def test_a_dataset_cannot_name_installed_code_as_its_environment(name):
    episodes = changed(roll_out(CART_POLE, "random", 1), env=EnvRecipe(name))
    with pytest.raises(InputError, match="If you trust it"):
        dataset_env(episodes)
    assert dataset_env(episodes, name).name == name


def test_the_users_own_environment_is_followed_with_their_changes():
    episodes = roll_out(EnvRecipe("own_parts:Corridor", {"size": 2}, 9), "random", 1)
    assert dataset_env(episodes) == episodes.env
    assert dataset_env(episodes, None, {"size": 4}, 20) == EnvRecipe("own_parts:Corridor", {"size": 4}, 20)


def test_a_longer_limit_replaces_that_of_the_users_factory():
    assert len(roll_out(EnvRecipe("gymnasium:make", {"id": "Pendulum-v1"}, 230), "random", 1)[0]) == 230

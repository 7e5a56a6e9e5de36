"""The words of each game, held to what its environment does."""

import re

import gymnasium as gym
import numpy as np
import pytest

import preflab
from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.envs import TextGame, env_names, env_recipe, make_env
from preflab.envs.games.built_in import GAMES
from preflab.envs.games.solving import solve
from preflab.errors import InputError, InputWarning


def game(name, kwargs=None, **wording):
    env = make_env(env_recipe(name, kwargs or {}, **wording))
    return env, env.reset(seed=0)[1]


def play(env, info, label, times=1):
    for _ in range(times):
        *outcome, info = env.step(info["action_labels"].index(label))
    return outcome, info


@pytest.mark.parametrize("name", GAMES)
def test_words_change_nothing_that_happens(name):
    recipe = env_recipe(name.lower(), {}, 20, future_horizon=2)
    (episode,) = roll_out(recipe, "random", 1)
    with gym.make(make_env(recipe).spec) as plain:
        plain.reset(seed=episode.seed)
        rewards = [plain.step(action.item() if action.ndim == 0 else action)[1] for action in episode.actions]
    assert rewards == episode.rewards.tolist() and len(episode.texts) == len(episode) + 1


def test_names_and_ids_of_other_releases():
    assert env_names(["cartpole", "CartPole-v0", "mountaincarContinuous"]) == [
        "CartPole-v1",
        "CartPole-v0",
        "MountainCarContinuous-v0",
    ]
    (missing,) = {"Taxi-v3", "Taxi-v4"} - set(gym.registry)
    with pytest.warns(InputWarning, match=f"no {missing}"):
        assert env_names(missing) == env_names("Taxi")


def test_cart_pole_keeps_the_sign_of_its_angle():
    env, info = game("CartPole")
    (observation, *_), info = play(env, info, "push right", 8)
    assert observation[2] < 0
    assert re.search("moving right.*leaning left.*tipping left", info["text"])
    assert env.unwrapped.x_threshold == 2.4 and env.unwrapped.theta_threshold_radians == pytest.approx(
        0.2095, 1e-3
    )


def test_acrobot_keeps_the_quadrant_and_turns_as_it_says():
    env, info = game("Acrobot")
    assert re.search(
        "Lower link.*turning counterclockwise", play(env, info, "turn the joint counterclockwise")[1]["text"]
    )
    env.unwrapped.state = np.array([2.5, -2.0, 0, 0])
    assert re.findall(r"angle (\S+),", env.game.describe(env.unwrapped._get_ob())) == ["2.50", "-2.00"]
    # Counterclockwise from straight down is to the right.
    env.unwrapped.state, env.unwrapped.render_mode = np.array([1.0, 0, 0, 0]), "rgb_array"
    lower_half = env.unwrapped.render()[260:]
    assert np.nonzero((lower_half < 250).any(axis=2))[1].mean() > 300


def test_the_landers_engines_and_legs():
    env, info = game("LunarLander")
    text = play(env, info, "thrust left", 15)[1]["text"]
    assert re.search("tilted counterclockwise.*turning counterclockwise", text)
    speed = env.unwrapped.lander.linearVelocity.x
    assert play(env, env.reset(seed=0)[1], "do nothing", 15)[0][0][2] > 0
    assert speed < env.unwrapped.lander.linearVelocity.x
    env.reset(seed=0)
    lander, legs = env.unwrapped.lander, env.unwrapped.legs
    assert legs[0].worldCenter.x > lander.worldCenter.x > legs[1].worldCenter.x
    assert "The right leg is on" in env.game.describe([0, 0, 0, 0, 0, 0, 1, 0])


def test_taxis_walls_are_where_it_cannot_drive():
    env, info = game("Taxi")
    taxi = env.unwrapped
    states = {(row, column): taxi.encode(row, column, 0, 1) for row in range(5) for column in range(4)}
    blocked = {cell for cell, state in states.items() if taxi.P[state][2][0][1] == state}
    said = re.findall(r"between columns (\d) and \d in rows (\d) and (\d)", info["rules"])
    assert {(int(row), int(column)) for column, *rows in said for row in rows} == blocked
    assert len(blocked) == 6 and "blue at row 4, column 3" in info["rules"]
    text = env.game.describe(taxi.encode(3, 1, 4, 2))
    assert text == "The taxi is at row 3, column 1. The passenger is in the taxi, bound for the yellow stand."


@pytest.mark.parametrize("name, kwargs", [("CliffWalking", {}), ("FrozenLake", {"is_slippery": False})])
def test_a_move_on_a_grid_names_the_cell_that_it_tries(name, kwargs):
    env, info = game(name, kwargs)
    assert "slip" not in info["rules"]
    for state, moves in env.unwrapped.P.items():
        for action, [(_, reached, reward, _)] in moves.items():
            attempt = env.game.describe_attempt(state, action)
            if reached != state and reward != -100:
                assert attempt.removeprefix("You aimed for") == env.game.describe(reached).removeprefix(
                    "You are at"
                )
    assert play(env, info, "move left")[1]["attempt"] == "You aimed past the edge."


def test_the_map_is_hidden_unless_asked_for():
    assert "(1, 1)" not in game("FrozenLake")[1]["rules"] and "slip" in game("FrozenLake")[1]["rules"]
    rules = game("FrozenLake", is_only_local_obs=False)[1]["rules"]
    assert rules.endswith("the goal is (3, 3). Holes: (1, 1), (1, 3), (2, 3), (3, 0).")
    env, info = game("CliffWalking", is_only_local_obs=False)
    assert (
        "row 3 from column 1 to column 10" in info["rules"]
        and "column 11" not in game("CliffWalking")[1]["rules"]
    )
    (_, reward, *_), info = play(env, info, "move right")
    assert (reward, info["attempt"], info["text"]) == (
        -100,
        "You aimed for row 3, column 1.",
        "You are at row 3, column 0.",
    )


def test_summarizers_can_be_swapped_and_are_not_stored(tmp_path):
    assert game("CliffWalking", init_summarizer="brief")[1]["rules"] == "You walk on a grid."
    outlook = game("CliffWalking", future_summarizer="brief", future_horizon=3)[1]["outlook"]
    assert len(re.findall(r"move \w+ earned -1", outlook)) == 3
    recipe = env_recipe("Taxi", {}, 2, init_summarizer="own_parts:shout")
    assert make_env(recipe).reset()[1]["rules"].startswith("YOU DRIVE")
    preflab.save_episodes(tmp_path / "data", roll_out(recipe, "random", 1))
    assert b"shout" not in (tmp_path / "data/data/metadata.json").read_bytes()


class Mute(TextGame):
    env_id, rules, goal, actions = "CartPole", "", "", ("left",)


@pytest.mark.parametrize(
    "recipe, cause",
    [
        (
            env_recipe("Taxi", {}, init_summarizer="breif"),
            "init_summarizer 'breif' is unknown. Did you mean 'brief'",
        ),
        (env_recipe("Taxi", {}, future_summarizer="own_parts:go_right", future_horizon=1), "returns text"),
        (env_recipe("Pendulum-v1", {}, is_only_local_obs=False), "no game in words"),
        (EnvRecipe(f"{__name__}:Mute"), "words 1 actions"),
    ],
)
def test_bad_wording(recipe, cause):
    with pytest.raises(InputError, match=cause):
        make_env(recipe).reset(seed=0)


@pytest.mark.parametrize(
    "name, value", [("CliffWalking", -13), ("Taxi", 7.93), ("FrozenLake", 0.744), ("Blackjack", -0.0431)]
)
def test_exact_solutions_have_the_known_values(name, value):
    assert solve(game(name)[0]).value == pytest.approx(value, abs=3e-4)


def test_blackjack_is_solved_as_in_sutton_and_barto():
    choose = solve(game("Blackjack")[0]).choose

    def sticks_from(is_soft):
        return [min(t for t in range(12, 22) if choose((t, card, is_soft), 0) == 0) for card in range(1, 11)]

    assert sticks_from(False) == [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]
    assert sticks_from(True) == [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]

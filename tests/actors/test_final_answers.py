"""Answers that are held to the admissible actions, and commands in free text."""

import json

import numpy as np
import pytest
from scripted_model import Script

from preflab import actors, load_episodes, save_episodes
from preflab.actors.outcomes import outcomes
from preflab.envs import env_recipe, make_env
from preflab.lm import ModelPool

COTTAGE = env_recipe("Cottage", {}, 2)


def play(actor, model, env, n_episodes=2, **options):
    named = actors.language_actors(lambda: model, **options)
    named |= actors.language_agents(lambda: model, [env], **options)
    return actors.roll_out(env, actors.make_mixture(actor, env, named=named), n_episodes)


@pytest.mark.parametrize(
    ("actor", "game"), [("chat", "Taxi"), ("naive", "Blackjack"), ("cot", "MountainCarContinuous")]
)
def test_a_local_model_that_writes_nonsense_gives_no_unreadable_action(actor, game, small_model):
    model, env = ModelPool().open(small_model()), env_recipe(game, {}, 1)
    held, free = (
        outcomes([play(actor, model, env, max_new_tokens=2, n_retries=0, **own)])
        for own in ({}, {"final_answer": "free"})
    )
    assert (held["invalid_action_rate"].max(), held["held_rate"].min()) == (0, 1)
    assert free["invalid_action_rate"].min() == 1


def test_the_held_answer_follows_the_reasoning():
    model = Script(lambda _: "Down seems wise.", lambda _, option: float("3" in option))
    (episode,) = play("cot", model, env_recipe("CliffWalking", {}, 1), 1, final_answer="held")
    assert episode.actions.tolist() == [2]
    assert model.batches[1][0].messages[-2] == {"role": "assistant", "content": "Down seems wise."}
    assert json.loads(episode.infos["messages"][0])[-1]["content"] == 'Down seems wise.\n{"action": 3}'


def test_a_readable_reply_stands():
    model = Script(lambda _: '{"action": 2}')
    (episode,) = play("cot", model, env_recipe("CliffWalking", {}, 1), 1, final_answer="held")
    assert (episode.actions.tolist(), "held" in episode.infos) == ([1], False)


@pytest.mark.parametrize(
    ("actor", "reply", "command"),
    [
        ("chat", "Action: go to the hall.", "go to the hall"),
        ("chat", "It must be there.\n**Action:** `take book`\nThen I go.", "take book"),
        ("chat", 'Action: "go hall".', "go hall"),
        ("chat", "go hall", "go hall"),
        ("chat", "I wonder.\nWhat now?", None),
        ("naive", '{"action": "drop spoon"}', "drop spoon"),
        ("cot", 'Not {"action": "go attic"} but\n{"action": "go hall"}', "go hall"),
        ("naive", '{"action": "go ' + "far " * 30 + '"}', None),
    ],
)
def test_commands_are_read_and_stored(actor, reply, command, tmp_path):
    save_episodes(tmp_path / "play", play(actor, Script(lambda _: reply), COTTAGE, final_answer="held"))
    episode = load_episodes(tmp_path / "play")[0]
    assert np.all(episode.infos["invalid"]) == (command is None)
    assert command is None or list(episode.actions) == [command] * 2


def test_the_cottage_is_won_by_doing_what_the_goal_says():
    with make_env(env_recipe("Cottage", {})) as env:
        for seed in range(20):
            words = env.reset(seed=seed)[1]["goal"].replace(".", "").split()
            thing, source, target = words[2], words[5], words[-1]
            commands = ["go hall", f"Walk to the {source}", f"pick up the {thing}", "go hall", f"go {target}"]
            assert [env.step(command)[1] for command in [*commands, f"drop {thing}"]] == [0] * 5 + [1]

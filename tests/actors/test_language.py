"""The logit and chat actors, and rollouts over several tasks that resume."""

import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_model import Script

from preflab.actors import invalid_replies, language_actors, make_mixture, roll_out, roll_out_each
from preflab.actors.menus import letter, read_choice, write_menu
from preflab.actors.outcomes import outcomes
from preflab.actors.prompt_files import Wording
from preflab.data import EnvRecipe
from preflab.errors import InputError

LABELS = ["move north", "move northeast", "attack newt north", "eat apple"]
DOORS = EnvRecipe("own_parts:Doors", max_episode_steps=3)


def play(actor, model, env=DOORS, n_episodes=4, **options):
    return roll_out(
        env, make_mixture(actor, env, named=language_actors(lambda: model, **options)), n_episodes
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Action: B) move northeast", 1),
        ("Action: B", 1),
        ("Action: B) move northeast\nA worse choice is move north.", 1),
        ("**Action:** (c)", 2),
        ("D.", 3),
        ("Moving north is unwise, so my answer is D) eat the apple", 3),
        ("Not move north.\nAction: attack the newt north\nThen eat apple.", 2),
        ("I will move north-east.", 1),
        ("A newt is near, so I eat an apple", 3),
        ("Action: A) eat apple", None),
        ("Action: Z) fly", None),
        ("move north or eat apple", None),
        (write_menu(LABELS), None),
        ("I like turtles", None),
        ("", None),
    ],
)
def test_reading_a_choice(reply, expected):
    assert read_choice(reply, LABELS) == expected


@given(st.text(), st.integers(1, 90), st.data())
def test_any_reasoning_before_a_well_formed_choice_is_harmless(text, size, data):
    labels, index = [f"zap wand {n}" for n in range(size)], data.draw(st.integers(0, size - 1))
    assert read_choice(text, labels) in (None, *range(size))
    assert read_choice(f"{text}\nAction: {letter(index)}) {labels[index]}", labels) == index


def test_the_logit_actor_takes_off_what_the_model_says_with_no_observation():
    def value(text, option):
        return 5.0 * ("left" in option) + np.log(3) * (f"is {option.split()[-1]}" in text)

    episodes = play("logit", model := Script(value=value), n_episodes=8)
    for episode in episodes:
        chances = json.loads(episode.infos["probabilities"][0])
        assert chances[f"go {episode.texts[0].split()[-1][:-1]}"] == 0.75
        assert "Task: Find the prize." in episode.infos["prompts"][0]
        assert "go left" not in episode.infos["prompts"][0]
    assert [len(batch) for batch in model.batches[:2]] == [1, 8]
    assert all("prize is" in p.messages[-1]["content"] for batch in model.batches[1:] for p in batch)
    assert outcomes([play("logit", model, action_temp=0)])["success"].all()


def test_at_temperature_zero_ties_are_broken_at_random():
    episodes = play("logit", Script(value=lambda *_: 0.0), n_episodes=20, action_temp=0)
    assert {episode.actions[0] for episode in episodes} == {0, 1}


def test_the_chat_actor_sees_examples_reasons_and_its_own_history():
    model = Script(lambda text: "Because.\nAction: " + ("B" if "is left" in text else "A"))
    episodes = play("chat", model, fewshot=2, cot=True, history=1)
    assert [len(batch) for batch in model.batches] == [4, 4, 4]
    assert [len(batch[0].messages) for batch in model.batches] == [6, 8, 8]
    messages = model.batches[1][0].messages
    assert messages[2]["content"].startswith(Wording.read().examples[0].reason)
    assert messages[6]["content"] == episodes[0].infos["replies"][0]
    assert messages[7]["content"].endswith("A) go left\nB) go right")
    assert not outcomes([episodes])[["success", "invalid_action_rate"]].any(axis=None)


def test_an_unreadable_reply_is_retried_and_then_counted():
    cured = play("chat", Script(lambda text: "Action: A" if "must end" in text else "Hm\0"))
    assert invalid_replies([cured]).empty
    lost = play("chat", model := Script(lambda _: "Hm\0"), n_retries=3)
    assert sum(map(len, model.batches)) == 4 * lost.n_steps
    assert len({prompt.seed for batch in model.batches for prompt in batch}) == 4 * lost.n_steps
    assert list(invalid_replies([lost])["reply"]) == ["Hm\N{REPLACEMENT CHARACTER}"] * lost.n_steps
    assert (outcomes([lost])["invalid_action_rate"] == 1).all()


def test_an_environment_needs_only_text():
    corridor = EnvRecipe("own_parts:Corridor")
    assert list(play("chat", Script(lambda _: "Action: 1"), corridor, 1)[0].actions) == [1] * 5
    with pytest.raises(InputError, match="in words"):
        play("chat", Script(), EnvRecipe("Pendulum-v1"))


def test_random_play_follows_the_environments_weights():
    episodes = roll_out(EnvRecipe("own_parts:Doors", {"weights": np.array([1, 7])}, 1), "random", 400)
    assert np.mean([episode.actions[0] for episode in episodes]) == pytest.approx(7 / 8, abs=0.05)


def test_prompts_can_be_replaced_and_a_faulty_file_names_its_place(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("cue: Quick!")
    assert play("logit", Script(value=lambda *_: 0), prompts=path)[0].infos["prompts"][0].endswith("Quick!")
    path.write_text("examples: [{goal: g, text: t, actions: [a], reason: r, choice: b}]")
    with pytest.raises(InputError, match=r"examples\.0.*not among its actions"):
        Wording.read(path)
    with pytest.raises(InputError, match="fewshot must be between 0 and 7"):
        play("chat", Script(), fewshot=8)


def test_tasks_share_batches_and_an_interrupted_call_plays_only_the_rest(tmp_path):
    def call(reply, checkpoint):
        model = Script(reply)
        named = language_actors(lambda: model)
        recipes = [EnvRecipe("own_parts:Doors", max_episode_steps=limit) for limit in (2, 6)]
        tasks = [(recipe, make_mixture("chat", recipe, named=named)) for recipe in recipes]
        return roll_out_each(tasks, 5, checkpoint=checkpoint), list(map(len, model.batches))

    expected, sizes = call(lambda _: "Hm", None)
    assert sizes[0] == 10
    replies = iter(["Hm"] * sum(sizes[:6]))

    def fail_later(_):
        if (reply := next(replies, None)) is None:
            raise KeyboardInterrupt
        return reply

    with pytest.raises(KeyboardInterrupt):
        call(fail_later, tmp_path)
    (other,) = roll_out_each([(DOORS, make_mixture("random", DOORS))], 9, checkpoint=tmp_path)
    assert {episode.actor for episode in other} == {"random"}
    resumed, later_sizes = call(lambda _: "Hm", tmp_path)
    assert later_sizes[0] == sizes[6] < 5
    assert outcomes(resumed).equals(outcomes(expected))
    assert [e.fingerprint for each in resumed for e in each] == [
        e.fingerprint for each in expected for e in each
    ]
    assert resumed[0].action_space == gym.spaces.Discrete(2)

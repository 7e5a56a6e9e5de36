"""The eight agents, with a model whose replies are scripted."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab import actors
from preflab.actors.agents.agent_prompts import AgentWording
from preflab.actors.agents.choices import Choices
from preflab.actors.experts import find_expert
from preflab.envs import env_recipe, make_env
from preflab.errors import InputError
from preflab.protocols import Completion, Turn

WORDING = AgentWording.read()
UP = '{"action": 1}'


class Script:
    """Notes are numbered, and anything else gets `reply`."""

    def __init__(self, reply=UP):
        self.reply, self.prompts, self.notes, self.batches = reply, [], [], []

    def generate(self, prompts):
        self.batches.append(len(prompts))
        return [Completion(text=self.answer(prompt)) for prompt in prompts]

    def answer(self, prompt):
        text = "\n".join(message["content"] for message in prompt.messages)
        if "Each turn you choose" not in text:
            self.notes.append(text)
            return f"note {len(self.notes)}!"
        self.prompts.append(text)
        return self.reply(len(self.prompts)) if callable(self.reply) else self.reply


def play(agent, model, env="CliffWalking", n_episodes=1, limit=2, n_trials=1, **options):
    recipe = env_recipe(env, {}, limit)
    tasks = [
        (
            recipe,
            actors.make_mixture(
                agent, recipe, named=actors.language_agents(lambda: model, [recipe], **options)
            ),
        )
    ]
    return [actors.roll_out_each(tasks, n_episodes, trial=k, n_trials=n_trials)[0] for k in range(n_trials)][
        -1
    ]


def first_turn(env):
    with make_env(env_recipe(env, {})) as game:
        info = game.reset(seed=0)[1]
    words = {"text": info["text"], "action_help": info["action_help"], "action_labels": info["action_labels"]}
    return Turn(episode=0, step=0, observation=None, rng=None, action_space=game.action_space, **words)


CLIFF, CAR = Choices(first_turn("CliffWalking")), Choices(first_turn("MountainCarContinuous"))


@pytest.mark.parametrize("level", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("agent", WORDING.agents)
def test_each_level_shows_its_own_knowledge(agent, level):
    model = Script()
    (episode,) = play(agent, model, level=level, n_trials=2 if level == 3 else 1)
    assert episode.observations.tolist() == [36, 24, 12] and not episode.infos["invalid"].any()
    last = model.prompts[-1]
    assert ("note " in last) == (level in (2, 3, 4) or agent == "exe")
    assert ("cliff begins" in last or "row 2, column 5" in last) == (level == 5)
    assert ("bath" in last) == (level < 5 and agent != "naive")
    assert "row 3, column 0. Action: move up. You aimed for row 2, column 0. Reward: -1." in last


@pytest.mark.parametrize(
    "reply, choice",
    [
        ('{"action": 2}', (2,)),
        ('Maybe {"action": 1}, but no.\n{"action": "4"}', (4,)),
        ("**Action**: 3.", (3,)),
        (" 2. ", (2,)),
        ('{"action": 5}', None),
        ('{"action": 0}', None),
        ('{"action": -1}', None),
        ('{"action": 1.5}', None),
        ('{"action": [1, 2]}', None),
        ('{"action"  :\n 2, "why": "x"}\nThe other action: 3 is bad', (2,)),
        ('{"action": 1 or 2}', None),
        ("1 or 2", None),
        ("reaction: 2", None),
    ],
)
def test_reading_an_action(reply, choice):
    assert CLIFF.read(reply) == choice


@given(st.text() | st.from_regex(r'\{"action": \[?[-+.e0-9, nainf]{0,8}\]?\}'))
def test_any_reply_gives_a_valid_action_or_none(reply):
    assert CLIFF.read(reply) in [None, (1,), (2,), (3,), (4,)]
    assert CAR.read(reply) is None or -1 <= CAR.action(CAR.read(reply))[0] <= 1


def test_continuous_actions():
    (episode,) = play("cot", Script('{"action": -0.5}'), "MountainCarContinuous", level=4)
    assert episode.actions.tolist() == [[-0.5], [-0.5]] and CAR.read('{"action": 1.5}') is None


def test_an_unreadable_reply_is_repaired_or_else_counted():
    (episode,) = play("naive", Script(lambda n: '{"action": 4}' if n == 3 else '{"action": 9}'), n_retries=2)
    assert episode.actions[0] == 3 and episode.infos["invalid"].tolist() == [False, True]
    stand_ins = play("naive", Script("no idea"), n_episodes=30, limit=1)
    assert {episode.actions[0] for episode in stand_ins} == {0, 1, 2, 3}


def test_self_consistency_takes_the_majority_in_one_batch():
    model = Script(lambda n: ["1", "4", "?", "4", "3"][(n - 1) % 5])
    first, _ = play("self_consistency", model, n_episodes=2, limit=1)
    assert first.actions.tolist() == [3] and model.batches == [10]
    assert json.loads(first.infos["probabilities"][0]) == {
        "move up": 0.25,
        "move left": 0.5,
        "move down": 0.25,
    }


def test_pal_runs_nothing_and_reads_only_its_last_two_lines(tmp_path):
    code = f'open({str(tmp_path / "ran")!r}, "w")\nprint({{"action": 2}})\n```\nSo.'
    assert play("pal", Script(code), limit=1, n_retries=0)[0].infos["invalid"].all()
    assert not list(tmp_path.iterdir())


def test_memory_stays_within_its_series_and_keeps_the_last_notes():
    model = Script()
    scored = play("cot", model, "Blackjack", n_episodes=2, level=3, n_trials=4, n_memories=2)
    assert [prompt.partition("episodes:\n")[2].partition("\nNoted")[0] for prompt in model.prompts[-2:]] == [
        "- note 3!\n- note 5!",
        "- note 4!\n- note 6!",
    ]
    assert [e.seed for e in scored] == [e.seed for e in play("cot", Script(), "Blackjack", n_episodes=2)]


def test_reflexion_is_told_how_the_episode_went():
    route = [1] + [2] * 11 + [3]
    model = Script(lambda n: str(route[n - 1]) if n <= 13 else "4")
    play("reflexion", model, limit=14, level=3, n_trials=3)
    assert "earned -13. It ended by the game's rules" in model.notes[0] and "time ran out" in model.notes[1]
    assert "state: You are at row 3, column 11" in model.notes[0]


def test_history_holds_what_was_played():
    model, recipe = Script(), env_recipe("CliffWalking", {}, 6)
    named = actors.language_agents(lambda: model, [recipe])
    (episode,) = actors.roll_out(recipe, actors.make_mixture("naive", recipe, named=named, action_noise=1), 1)
    assert re.findall(r"Action: (move \w+)", model.prompts[-1]) == list(episode.infos["action_labels"][:-1])


def test_exe_advises_reviews_and_merges():
    model = Script()
    play("exe", model, limit=1, level=3, n_trials=2)
    advise, review, merge, advise_again = model.notes
    assert "included: 2" in advise and "advice was: note 1!" in review and "- note 2!" in merge
    assert "so far: note 3!" in advise_again and "included: 1" in advise_again
    assert "learned: note 3!\nAdvice for this episode: note 4!" in model.prompts[-1]


def test_a_long_episode_is_condensed_in_chunks_and_none_of_it_is_lost():
    model = Script()
    play("cot", model, limit=12, level=3, n_trials=2, prompt_budget=400, history=0)
    assert sum(note.count("Action: move up") for note in model.notes) == 12 and len(model.notes) == 3
    assert "build on: note 2!" in model.notes[2] and "- note 3!" in model.prompts[-1]
    assert "last steps" not in model.prompts[-1]


def test_examples_come_from_files_of_the_right_game(tmp_path):
    cliff = env_recipe("CliffWalking", {})
    actors.save_few_shot(
        path := tmp_path / "cliffwalking_l4.json", actors.roll_out(cliff, "expert", 2), cliff, 4
    )
    play("naive", model := Script(), level=4, few_shot=tmp_path, curr_summarizer="brief")
    assert len(model.notes) == 2 and "move up earned -1; move right earned -1" in model.notes[0]
    with pytest.raises(InputError, match=r"one file named cartpole_l4\.json.*cliffwalking_l4"):
        play("naive", model, "CartPole", level=4, few_shot=path)
    play("naive", model, level=4, few_shot=(path := path.rename(tmp_path / "mine.json")))
    with pytest.raises(InputError, match="action 3, which is out of range"):
        play("naive", model, "CartPole", level=4, few_shot=path.rename(tmp_path / "cartpole_l4.json"))


def test_prompts_can_be_replaced_and_agents_added(tmp_path):
    path = tmp_path / "prompts.yaml"
    path.write_text(
        "agents:\n  terse: {instruction: Be terse., reply: $action}\ntemplates: {noted: Aye.}\ncue: Go"
    )
    play("terse", model := Script(), prompts=path)
    assert "Be terse." in model.prompts[0] and "Aye." in model.prompts[1]
    for text, cause in [
        ("templates: {noted: $nod}", "may name only nothing"),
        ("templates: {notedd: x}", "'noted'"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            play("cot", Script(), prompts=path)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"level": 6}, "level must be between 1 and 5"),
        ({"curr_summarizer": "ful"}, "curr_summarizer 'ful' is unknown"),
        ({"few_shot": "x.json"}, "for levels 2 and 4"),
        ({"env": "own_parts:Doors", "level": 5}, "needs examples of Doors"),
        ({"env": "Pendulum-v1"}, "need an environment in words"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        play("cot", Script(), **options)


def test_agents_play_any_environment_with_text():
    play("self_ask", model := Script(), "own_parts:Doors")
    assert "Choose 1 to go left; 2 to go right" in model.prompts[0]


def links(a, b, *spins):
    return np.array([np.cos(a), np.sin(a), np.cos(b), np.sin(b), *spins])


OBSERVATIONS = {
    "CartPole": np.array([[0.01, -0.15, 0.06, 0.4], [-0.02, 0.35, 0.02, -0.55]]),
    "Acrobot": [links(0.3, -0.5, -0.8, 1.6), links(-0.9, 1.9, 1.2, -2.4)],
    "MountainCar": [(-0.6, -0.02), (-0.7, 0.035)],
    "MountainCarContinuous": [(-0.6, -0.02), (-0.7, 0.035)],
    "LunarLander": [(0.02, 0.4, -0.01, -0.9, 0.01, -0.01, 0, 0), (0.01, 1.2, -0.02, -0.1, 0.4, 0.2, 0, 0)],
    "Blackjack": [(13, 10, 0), (19, 7, 0)],
    "Taxi": [3, 338],
    "CliffWalking": [36, 29],
    "FrozenLake": [4, 8],
}


@pytest.mark.parametrize("name", OBSERVATIONS)
def test_the_worked_examples_are_true_and_every_style_of_them_is_readable(name):
    env, choices = make_env(env_recipe(name, {})), Choices(first_turn(name))
    for observation, example in zip(OBSERVATIONS[name], WORDING.game_examples[name], strict=True):
        assert env.game.describe(observation) == example.state
        (best,) = find_expert(env).act([Turn(episode=0, step=0, observation=observation, rng=None)])
        for style in WORDING.agents.values():
            assert choices.action(choices.read(style.word(example))) == pytest.approx(best)
        exec(example.code, found := {})  # our own examples, which must give what they claim
        assert found["action"] == example.action

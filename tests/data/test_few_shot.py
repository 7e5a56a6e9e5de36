import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab import load_few_shot
from preflab.data.text.few_shot import TEXT_KEYS, write_few_shot
from preflab.errors import InputError, InputWarning


def step(**changes):
    return dict.fromkeys(TEXT_KEYS, "text") | {"action": 1, "reward": 1.0, "cum_reward": 1.0} | changes


def load(tmp_path, content, **options):
    (tmp_path / "game_l2.json").write_text(json.dumps(content))
    return load_few_shot(tmp_path / "game_l2.json", **options)


@pytest.mark.parametrize(
    "written, read",
    [(2, 2), ("2", 2), ("[0.5]", [0.5]), ("[ 1.  -0.25]", [1, -0.25]), ([1], [1]), (0.5, [0.5])],
)
def test_every_form_of_action(tmp_path, written, read):
    assert load(tmp_path, [[step(action=written, note="kept")]]) == [[step(action=read, note="kept")]]


@pytest.mark.parametrize(
    "content, cause",
    [
        ({}, "a list of episodes"),
        ([[]], "episode 1 must be a list of steps"),
        (
            [[step(), {k: v for k, v in step().items() if k != "answer"}]],
            "episode 1, step 2 lacks the key answer",
        ),
        ([[step(action=0)]], "action 0 is out of range"),
        ([[step(action="3", action_description="One of [1, 2].")]], "from 1 to 2"),
        ([[step(action="__import__('os')")]], "action must be a number"),
        ([[step(cum_reward=None)]], "cum_reward must be a number"),
        ([[step(observation=3)]], "observation must be text"),
    ],
)
def test_bad_files(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)


def test_realigning_is_asked_for_and_says_what_it_loses(tmp_path):
    content = [[step(observation="a", action=1), step(observation="b", action=2)], [step()]]
    assert load(tmp_path, content) == content
    with pytest.warns(InputWarning, match="1 episodes have a single step"):
        assert load(tmp_path, content, realign=True) == [[step(observation="a", action=2)]]


finite = st.floats(allow_nan=False, allow_infinity=False)
steps = st.builds(
    step, observation=st.text(), reward=finite, action=st.integers(1, 9) | st.lists(finite, min_size=1)
)


@given(st.lists(st.lists(steps, min_size=1, max_size=3), min_size=1, max_size=3), st.sampled_from([2, 4]))
def test_what_is_written_is_read(tmp_path_factory, episodes, level):
    write_few_shot(path := tmp_path_factory.getbasetemp() / "any.json", episodes, level)
    assert load_few_shot(path) == episodes


def test_the_originals_files(shared_data):
    blackjack, cliff = (
        load_few_shot(shared_data / f"few_shot/{x}_l4.json") for x in ("blackjack", "cliffwalking")
    )
    assert [len(steps) for steps in blackjack] == [2, 3, 1, 1, 1] and blackjack[0][0]["action"] == 2
    assert [[step["reward"] for step in steps] for steps in cliff] == [[-1] * 13] * 5
    assert isinstance(cliff[0][0]["reward_text"], str)

    def n_pushes_that_take_effect(episodes):
        def speed(step):
            size, side = re.search(r"velocity of (\S+) towards the (\w+)", step["observation"]).groups()
            return float(size) * (1 if side == "right" else -1)

        pairs = [pair for steps in episodes for pair in zip(steps, steps[1:], strict=False)]  # noqa: RUF007
        return sum((speed(after) > speed(now)) == (now["action"] == 2) for now, after in pairs), len(pairs)

    path = shared_data / "few_shot/cartpole_l2.json"
    assert n_pushes_that_take_effect(load_few_shot(path, realign=True)) == (89, 89)
    assert n_pushes_that_take_effect(load_few_shot(path))[0] < 60

"""Whatever preflab writes of episodes, few-shot examples and tasks, it reads back the same."""

from dataclasses import fields

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from preflab import InputError, load_episodes, load_few_shot, save_episodes
from preflab.data import EnvRecipe, Episode, Episodes
from preflab.data.episodes.trees import stack
from preflab.data.text.few_shot import as_few_shot, write_few_shot
from preflab.synthesis.tasks import Example, Task, load_tasks, save_tasks

pytestmark = pytest.mark.filterwarnings("error::preflab.errors.InputWarning")

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
KEYS = st.sampled_from(["a", "b c", "cost/total", "é"])
NUMBERS = st.floats(-1e6, 1e6)
SPACES = st.recursive(
    st.sampled_from(
        [
            spaces.Box(-2, 2, ()),
            spaces.Box(-1, 1, (1, 2), np.float64),
            spaces.Box(0, 255, (16, 16, 3), np.uint8),
            spaces.Discrete(3, start=-1),
            spaces.MultiDiscrete([2, 3]),
            spaces.MultiBinary(2),
            spaces.Text(4),
        ]
    ),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(KEYS, parts, min_size=1, max_size=2).map(spaces.Dict)
    ),
    max_leaves=3,
)
INFOS = st.recursive(
    TEXT | NUMBERS | st.booleans() | st.lists(TEXT, max_size=2) | st.lists(NUMBERS, max_size=2).map(np.array),
    lambda parts: st.tuples(parts, parts) | st.dictionaries(KEYS, parts, max_size=2),
    max_leaves=3,
)
ENVS = st.builds(
    EnvRecipe,
    st.sampled_from(["Pendulum-v1", "Absent-v0", "mine:make"]),
    st.dictionaries(KEYS, NUMBERS | TEXT, max_size=1),
    st.none() | st.integers(1, 9),
)


@st.composite
def episodes_in(draw, observed, acted, in_words=False):
    steps, terminates = draw(st.integers(1, 3)), draw(st.booleans())
    observed.seed(seed := draw(st.integers(0, 99)))
    acted.seed(seed)
    is_last = np.arange(steps) == steps - 1
    absent = st.nothing() if in_words else st.none()
    frames = np.random.default_rng(seed).integers(256, size=(steps + 1, 4, 4, 3), dtype=np.uint8)
    return Episode(
        observations=stack(observed, [observed.sample() for _ in range(steps + 1)]),
        actions=stack(acted, [acted.sample() for _ in range(steps)]),
        terminations=is_last & terminates,
        truncations=is_last & (not terminates or draw(st.booleans())),
        rewards=draw(absent | st.lists(NUMBERS, min_size=steps, max_size=steps).map(np.array)),
        texts=draw(absent | st.lists(TEXT, min_size=steps + 1, max_size=steps + 1)),
        frames=frames if draw(st.booleans()) else None,
        seed=draw(st.none() | st.integers(0, 2**70)),
        actor=draw(st.none() | TEXT),
        infos=draw(st.dictionaries(KEYS, INFOS, max_size=2)),
        final_observation_known=draw(st.booleans()),
    )


@settings(max_examples=25)
@given(st.data(), SPACES, SPACES)
def test_episodes(tmp_path_factory, data, observed, acted):
    made = Episodes(
        data.draw(st.lists(episodes_in(observed, acted), min_size=1, max_size=2)), observed, acted
    )
    made.env = data.draw(st.none() | ENVS)
    made.eval_env = data.draw(st.none() | ENVS.filter(lambda env: env != made.env))
    made.reference_returns = data.draw(st.none() | st.tuples(NUMBERS, NUMBERS))
    made.row_order = data.draw(st.sampled_from(["original", "rearranged", "shuffled"]))
    read = load_episodes(save_episodes(tmp_path_factory.mktemp("episodes") / "d", made))
    for name in ("observation_space", "action_space", "env", "eval_env", "reference_returns", "row_order"):
        assert getattr(read, name) == getattr(made, name), name
    for before, after in zip(made, read, strict=True):
        assert after.fingerprint == before.fingerprint
        for name in (field.name for field in fields(Episode)):
            value = getattr(after, name)
            value = value[()] if name == "frames" and value is not None else value
            np.testing.assert_equal(value, getattr(before, name), name)


def test_an_info_is_never_overwritten_by_the_texts(tmp_path):
    episode = {"observations": [0.0, 1], "actions": [0], "texts": ["a", "b"], "infos": {"text": "mine"}}
    with pytest.raises(InputError, match=r"infos\['text'\]"):
        save_episodes(tmp_path / "d", [episode])


GAMES = [
    (spaces.Discrete(1), "Choose from [1]."),
    (spaces.Discrete(3, start=-1), "Choose from [1, 2, 3]."),
    (spaces.Box(1, 2, (1,)), "Choose a number in [1, 2]."),
    (spaces.Box(3.1415925, 3.1415927, (2,)), "Choose two angles."),
]


@given(st.data(), st.sampled_from(GAMES), st.sampled_from([2, 4]), TEXT)
def test_few_shot_examples(tmp_path_factory, data, game, level, rules):
    (acted, action_help), observed = game, spaces.Discrete(2)
    played = data.draw(st.lists(episodes_in(observed, acted, in_words=True), min_size=1, max_size=2))
    made = as_few_shot(Episodes(played, observed, acted), rules, action_help)
    write_few_shot(path := tmp_path_factory.mktemp("examples") / "mine.json", made, level)
    assert repr(load_few_shot(path)) == repr(made)
    if isinstance(acted, spaces.Box):  # rounding must not leave the bounds
        assert all((acted.low <= x["action"]).all() and (x["action"] <= acted.high).all() for x in made[0])


VALUES = st.recursive(st.integers() | st.booleans(), lambda parts: st.lists(parts, max_size=2), max_leaves=3)
EXAMPLES = st.builds(Example, st.lists(VALUES, min_size=2, max_size=2), VALUES)
TASKS = st.builds(Task, st.text(), st.lists(EXAMPLES, min_size=2, max_size=3), st.none() | st.text())


@given(st.lists(TASKS, min_size=1, max_size=2))
def test_tasks(tmp_path_factory, tasks):
    save_tasks(path := tmp_path_factory.mktemp("tasks") / "tasks.jsonl", tasks)
    assert repr(load_tasks(path)) == repr(tasks)

from dataclasses import replace

import numpy as np
import pytest

from preflab import InputError, load_episodes, load_labels
from preflab.data import Episodes, Query, Segment
from preflab.errors import InputWarning
from preflab.feedback import ScriptedTeacher, ask, make_teacher, sample_queries


@pytest.fixture
def answers(make_episodes):
    """The answers of a teacher who is shown the same two rows of rewards many times."""

    def ask_about(left, right, times=1, **flaws):
        base = make_episodes(2, len(left))
        rewards = [np.array(row, dtype=float) for row in (left, right)]
        own = [replace(episode, rewards=row) for episode, row in zip(base, rewards, strict=True)]
        items = [
            Segment(episode=i, fingerprint=own[i].fingerprint, start=0, length=len(left)) for i in (0, 1)
        ]
        queries = [Query(id=str(number), items=tuple(items)) for number in range(times)]
        teacher = ScriptedTeacher(episodes=Episodes(own, base.observation_space, base.action_space), **flaws)
        return [label.value for label in teacher.label(queries)]

    return ask_about


@pytest.mark.parametrize(
    ("flaws", "expected"),
    [
        ({}, "left"),
        ({"tie_margin": 0.99}, "left"),
        ({"tie_margin": 1}, "tie"),
        ({"gamma": 0.5}, "right"),
        ({"mistake": 1}, "right"),
        ({"skip_below": 3}, "left"),
        ({"skip_below": 3.1}, "skip"),
    ],
)
def test_known_answers(answers, flaws, expected):
    assert answers([3, 0], [0, 2], **flaws) == [expected]


@pytest.mark.parametrize(
    ("flaws", "share"), [({"beta": 1}, 0.731), ({"beta": 0}, 0.5), ({"mistake": 0.1}, 0.9)]
)
def test_random_flaws_have_their_rates(answers, flaws, share):
    assert answers([3, 0], [0, 2], 3000, **flaws).count("left") / 3000 == pytest.approx(share, abs=0.025)


def test_an_answer_does_not_depend_on_what_else_is_asked(make_episodes):
    teacher = ScriptedTeacher(episodes=make_episodes(), beta=0.1)
    queries = sample_queries(teacher.episodes, 50, 5)
    assert teacher.label(queries)[25:] == teacher.label(queries[25:])


def test_it_reproduces_the_published_scripted_labels(shared_data):
    published = load_labels(shared_data / "door/door-human-v1_fake_labels")
    teacher = ScriptedTeacher(episodes=load_episodes(shared_data / "door/door-human-v1.hdf5"))
    ours = teacher.label([published.queries[label.query_id] for label in published])
    assert [label.value for label in ours] == [label.value for label in published]


def test_absent_rewards_are_not_taken_for_ties(make_episodes):
    base = make_episodes()
    episodes = Episodes([replace(e, rewards=None) for e in base], base.observation_space, base.action_space)
    with pytest.raises(InputError, match="needs true rewards"):
        ScriptedTeacher(episodes=episodes).label(sample_queries(episodes, 2, 5))


def test_an_own_teacher_is_loaded_and_checked(make_episodes):
    episodes = make_episodes()
    queries, teacher = sample_queries(episodes, 3, 5), make_teacher("own_parts:FirstIsBest", episodes)
    assert teacher.episodes is episodes
    assert [label.value for label in ask(teacher, queries)] == ["left"] * 3
    teacher.label = lambda queries: []
    with pytest.warns(InputWarning, match="3 of 3 queries unanswered"):
        ask(teacher, queries)
    teacher.label = lambda queries: ["left"]
    with pytest.raises(InputError, match="no Label"):
        ask(teacher, queries)
    with pytest.raises(InputError, match="Did you mean 'human'"):
        make_teacher("humna", episodes)

"""A user's sampler and teacher."""

import numpy as np
import pytest

from preflab import InputError
from preflab.data import Locator
from preflab.feedback import QueryChooser, ScriptedTeacher, make_teacher, sample_queries


class TrueReward:
    def predict(self, episodes):
        return episodes.rewards[:, None]


def closest(candidates, reward_model, rng):
    left, right = candidates.scores(reward_model)[..., 0].T
    return abs(left - right).argsort()


def earliest(candidates, reward_model, rng):
    return sorted(candidates, key=lambda query: query.items[0].start + rng.random())


def gaps(episodes, queries):
    returns = [[episodes.rewards[rows].sum() for rows in Locator(episodes).rows(x)] for x in queries]
    return abs(np.diff(returns))[:, 0]


def test_a_sampler_that_uses_the_reward_gets_one_fitted_to_each_round_before(make_episodes, tmp_path):
    episodes, seen = make_episodes(), []

    def fit(so_far):
        seen.append(len(so_far))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return TrueReward()

    chooser = QueryChooser(episodes=episodes, len_query=5, sampler=closest, n_rounds=3, fit=fit)
    teacher = ScriptedTeacher(episodes=episodes)
    with pytest.raises(KeyboardInterrupt):
        chooser.collect(teacher, 60, checkpoints=tmp_path)
    resumed = chooser.collect(teacher, 60, checkpoints=tmp_path)
    assert seen == [20, 40, 40]
    assert list(resumed) == list(chooser.collect(teacher, 60))
    found = gaps(episodes, resumed.queries.values())
    assert found[20:].max() < found[:20].mean() / 3


def test_a_sampler_that_uses_no_reward_picks_every_query_and_nothing_is_fitted(make_episodes):
    episodes = make_episodes()
    chooser = QueryChooser(episodes=episodes, len_query=5, sampler=earliest, fit=pytest.fail)
    first, again = (chooser.collect(ScriptedTeacher(episodes=episodes), 40) for _ in range(2))
    assert max(query.items[0].start for query in first.queries.values()) <= 3
    assert list(first.queries) == list(again.queries) and len(first) == 40


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ("randm", "Did you mean 'random'"),
        (lambda candidates: candidates, r"must take \(candidates, reward_model, rng\)"),
        (lambda *_: None, "It gave None"),
        (lambda *_: [0, 1, 1, 0, 1], "5 or more distinct.*It gave 2"),
        (lambda *_: np.linspace(0, 1, 50), "among them"),
        (lambda *_: [True] * 50, "among them"),
        (lambda *_: range(48, 53), "It gave 50 among them"),
        (closest, "needs a reward model"),
    ],
)
def test_a_wrong_sampler_is_told_what_was_expected(make_episodes, sampler, message):
    with pytest.raises(InputError, match=message):
        sample_queries(make_episodes(), 5, 5, sampler=sampler)


def test_a_teacher_gets_the_seed_and_its_signatures_are_checked():
    class Seeded:
        def __init__(self, seed):
            self.seed = seed

        def label(self, queries):
            return []

    assert make_teacher(Seeded, None, seed=7, mistake=0.0).seed == 7
    with pytest.raises(InputError, match="missing a required argument: 'mood'"):
        make_teacher(type("Moody", (Seeded,), {"__init__": lambda self, mood: None}), None)
    with pytest.raises(InputError, match=r"must take \(queries\)"):
        make_teacher(type("Deaf", (Seeded,), {"label": lambda self: None}), None)

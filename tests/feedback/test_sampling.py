import numpy as np
import pytest

from preflab import InputError
from preflab.feedback import QueryChooser, ScriptedTeacher, sample_queries


class SplitOnEpisode:
    """Its two members disagree only about the steps of one episode."""

    def __init__(self, index):
        self.index = index

    def predict(self, episodes):
        inside = np.repeat(np.arange(len(episodes)) == self.index, episodes.lengths)
        return np.outer(inside, [1.0, -1.0])


def segments(queries):
    return [segment for query in queries for segment in query.items]


def test_pairs_are_distinct_and_lie_within_episodes_of_one_fold(make_episodes):
    episodes = make_episodes()
    queries = sample_queries(episodes, 500, 10)
    assert len({query.id for query in queries}) == 500
    assert {(s.start, s.length) for s in segments(queries)} == {(start, 10) for start in range(21)}
    assert all(len({episodes.folds[s.episode] for s in query.items}) == 1 for query in queries)
    assert queries == sample_queries(episodes, 500, 10) != sample_queries(episodes, 500, 10, seed=1)


def test_with_ends_the_episode_cuts_segments_short(make_episodes):
    found = segments(sample_queries(make_episodes(), 500, 10, include_ends=True))
    assert {s.length for s in found} == set(range(2, 11))
    assert all(s.start + s.length == 30 for s in found if s.length < 10)


def test_schedule_favours_recent_episodes(make_episodes):
    found = segments(sample_queries(make_episodes(100), 300, 5, sampler="schedule"))
    assert np.mean([s.episode >= 80 for s in found]) == pytest.approx(0.75, abs=0.06)


def test_disagreement_asks_where_the_members_differ(make_episodes):
    queries = sample_queries(make_episodes(), 20, 5, sampler="disagreement", reward_model=SplitOnEpisode(7))
    assert np.mean([[s.episode for s in query.items].count(7) == 1 for query in queries]) > 0.6


def test_rounds_refit_on_all_answers_so_far_and_never_repeat_a_query(make_episodes):
    episodes, sizes = make_episodes(), []

    def fit(labels):
        sizes.append(len(labels))
        return SplitOnEpisode(7)

    chooser = QueryChooser(episodes=episodes, len_query=5, sampler="disagreement", n_rounds=3, fit=fit)
    assert len(chooser.collect(ScriptedTeacher(episodes=episodes), 30)) == 30
    assert sizes == [10, 20]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_query": 5, "len_query": 31}, "longest episode .* has 30 steps"),
        ({"num_query": 0, "len_query": 5}, "num_query"),
        ({"num_query": 10**9, "len_query": 5}, "num_query"),
        ({"num_query": 100, "len_query": 30}, "only 60 distinct"),
        ({"num_query": 5, "len_query": 5, "sampler": "disagreement"}, "needs a reward model"),
    ],
)
def test_impossible_requests_are_refused(make_episodes, arguments, message):
    with pytest.raises(InputError, match=message):
        sample_queries(make_episodes(), **arguments)


class UnsureOfTwoEpisodes:
    """Its members disagree much about the steps of episode 3, and, independently, less about those of 7."""

    def predict(self, episodes):
        inside = np.repeat(np.arange(len(episodes)), episodes.lengths)[:, None] == [3, 7]
        return inside @ np.tile([[2.0, 2, -2, -2], [1.5, -1.5, 1.5, -1.5]], 4)


def test_information_gain_asks_about_the_largest_doubt_and_then_about_another(make_episodes):
    episodes = make_episodes(10)
    episodes.folds = np.arange(10) // 5
    first, second = sample_queries(
        episodes, 2, 5, sampler="information_gain", reward_model=UnsureOfTwoEpisodes()
    )
    assert [segment.episode for segment in first.items].count(3) == 1
    assert [segment.episode for segment in second.items].count(7) == 1

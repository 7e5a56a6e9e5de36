from functools import partial

import numpy as np
import pytest
import scipy.stats

from preflab import InputError, stats

NAN = np.nan


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (5, 1), (4, 2), (5, 3), (10, 7)])
def test_the_estimates_are_those_of_the_paper(shape):
    ours, theirs = np.random.default_rng(0).normal(size=(2, *shape)).round(1)  # rounded, to have ties
    assert stats.interquartile_mean(ours) == pytest.approx(scipy.stats.trim_mean(ours.ravel(), 0.25))
    wins = scipy.stats.mannwhitneyu(ours, theirs, method="asymptotic").statistic / len(ours) ** 2
    assert stats.probability_of_improvement(ours, theirs) == pytest.approx(wins.mean())


def test_known_values():
    assert stats.interquartile_mean([-1e300, 0, 1, 2, 3, 6, 7, 1e300]) == 3
    assert stats.performance_profile([[0, 2], [1, 3]], [-1, 0, 2.5, 3]).tolist() == [1, 0.75, 0.25, 0]
    assert stats.probability_of_improvement([1, 3, 5], [0, 2, 4]) == pytest.approx(2 / 3)
    assert stats.probability_of_improvement([1, 3, 4], [0, 2, 4], paired=True) == pytest.approx(5 / 6)


def test_a_task_with_missing_runs_weighs_as_much_as_the_others():
    doubled = [[0, 4], [1, 9], [2, 4], [3, 9], [5, 4], [6, 9]]
    short = doubled[:2] + [[first, NAN] for first, _ in doubled[2:]]
    for statistic in [
        stats.interquartile_mean,
        partial(stats.performance_profile, thresholds=[3.5, 5]),
        partial(stats.probability_of_improvement, others=[[1, 5]]),
    ]:
        assert statistic(short) == pytest.approx(statistic(doubled))


def test_the_plain_interval_is_scipys_with_a_sample_for_each_task():
    scores = np.random.default_rng(0).normal(size=(8, 3)) + np.array([0, 1, 2])

    def pooled(*tasks, axis):
        return scipy.stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)

    expected = scipy.stats.bootstrap(tuple(scores.T), pooled, method="percentile", rng=0).confidence_interval
    estimate = stats.stratified_bootstrap(stats.interquartile_mean, scores, widen=False)
    assert estimate[1:] == pytest.approx(tuple(expected), abs=0.03)


def test_resampling_keeps_to_each_task_and_to_pairs():
    steady = stats.stratified_bootstrap(stats.interquartile_mean, [[0, NAN], [0, 10], [0, 10], [0, 10]])
    assert steady == pytest.approx((5, 5, 5))
    luck = np.array([0.0, 10, 20, 30])

    def gap(ours, theirs):
        return (ours - theirs).mean((-2, -1))

    assert stats.stratified_bootstrap(gap, luck + 1, luck, paired=True) == pytest.approx((1, 1, 1))
    assert stats.stratified_bootstrap(gap, luck + 1, luck).low < -10


def test_the_seed_decides_the_interval_and_one_run_has_none():
    interval = partial(stats.stratified_bootstrap, stats.interquartile_mean, n_resamples=100)
    scores = np.random.default_rng(0).normal(size=9)
    assert interval(scores, seed=1) == interval(scores, seed=1) != interval(scores, seed=2)
    assert interval([[1, 3]]) == pytest.approx((2, NAN, NAN), nan_ok=True)


@pytest.mark.parametrize(
    ("statistic", "n_groups", "truth"),
    [
        (stats.interquartile_mean, 1, 0),
        (partial(stats.performance_profile, thresholds=0), 1, 0.5),
        (
            lambda ours, theirs: stats.probability_of_improvement(ours + 1, theirs),
            2,
            scipy.stats.norm.cdf(0.5**0.5),
        ),
    ],
)
def test_intervals_hold_the_truth_95_times_in_100_with_three_seeds(statistic, n_groups, truth):
    experiments = np.random.default_rng(0).normal(size=(400, n_groups, 3, 5)) + np.linspace(-0.5, 0.5, 5)

    def coverage(widen):
        bootstrap = partial(stats.stratified_bootstrap, statistic, widen=widen, n_resamples=400)
        estimates = [bootstrap(*groups, seed=seed) for seed, groups in enumerate(experiments)]
        return np.mean([low <= truth <= high for _, low, high in estimates])

    assert coverage(widen=False) < 0.92 < coverage(widen=True) < 0.98


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ([], [1], "runs by tasks"),
        ([1, np.inf], [1, 2], "finite"),
        ([[1, NAN]], [[1, 2]], "a run of every task"),
        ([[1, 2]], [[1]], "same tasks"),
        ([1, NAN], [1, 2], "same runs"),
    ],
)
def test_bad_scores_are_refused(ours, theirs, cause):
    with pytest.raises(InputError, match=cause):
        stats.probability_of_improvement(ours, theirs, paired=True)

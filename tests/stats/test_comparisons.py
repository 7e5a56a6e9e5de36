import numpy as np
import pandas as pd
import pytest
import scipy.stats
from made_up_results import results

from preflab import InputError, plots, stats
from preflab.errors import InputWarning

OURS, THEIRS = [1.0, 12, 25, 30, 48], [0.0, 10, 26, 27, 44]


def compared(values, **options):
    (row,) = stats.compare_groups(stats.normalized_scores(results(values)), "a", **options).itertuples()
    return row


@pytest.mark.parametrize(("over", "shape"), [("seeds", (5, 1)), ("episodes", (1, 5))])
@pytest.mark.parametrize("paired", [None, False])
def test_groups_that_share_episodes_are_paired(over, shape, paired):
    row = compared({"a": np.reshape(OURS, shape), "b": np.reshape(THEIRS, shape)}, paired=paired)
    test = (
        scipy.stats.ttest_rel(OURS, THEIRS)
        if row.paired
        else scipy.stats.ttest_ind(OURS, THEIRS, equal_var=False)
    )
    assert (row.over, row.paired) == (over, paired is None)
    assert (row.difference_low, row.difference_high) == pytest.approx(tuple(test.confidence_interval()))
    assert row.probability == pytest.approx(4 / 5 if row.paired else 14 / 25)


def test_the_interval_over_unpaired_episodes_is_brunner_and_munzels():
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(0.3, 1, 200), rng.normal(0, 2, 300)
    row = compared({"a": [ours], "b": [theirs]})
    error = (row.probability - 0.5) / scipy.stats.brunnermunzel(theirs, ours).statistic
    assert row.probability_high - row.probability == pytest.approx(1.96 * error, rel=0.01)


def test_other_seeds_are_not_paired():
    values = {"a": [[1], [2], [3]], "b": [[0], [1]]}
    assert not compared(values).paired
    with pytest.raises(InputError, match="a and b do not have the same seeds"):
        compared(values, paired=True)


def test_three_wins_of_three_are_no_certainty():
    row = compared({"a": [[1], [2], [3]], "b": [[0], [1], [2]]})
    expected = scipy.stats.binomtest(3, 3).proportion_ci(method="wilson")
    assert (row.probability_low, row.probability_high) == pytest.approx(tuple(expected))


def test_on_one_task_the_mean_has_the_interval_of_the_scores():
    rows = results({"a": [[1], [3], [8]]})
    aggregates, scores = stats.aggregate_scores(stats.normalized_scores(rows)), stats.final_scores(rows)
    assert aggregates[["mean_low", "mean_high"]].to_numpy() == pytest.approx(
        scores[["low", "high"]].to_numpy()
    )


def two_tasks(top=1000):
    small = results({"bc": [[0], [0]], "ours": [[2], [4]], "best": [[10], [10]]}, task="small")
    large = results({"bc": [[900], [900]], "ours": [[950], [970]], "best": [[top], [top]]}, task="large")
    return pd.concat([small, large], ignore_index=True)


def test_tasks_are_put_on_the_scale_from_baseline_to_oracle():
    main = stats.normalized_scores(two_tasks(), baseline="bc", oracle="best")
    assert stats.aggregate_scores(main)["iqm"].tolist() == pytest.approx([0, 0.45, 1])
    profile = stats.profile_scores(main).query("group == 'ours'")
    assert np.interp([0.1, 0.3, 0.45, 0.6, 0.8], profile["threshold"], profile["share"]) == pytest.approx(
        [1, 0.75, 0.5, 0.25, 0]
    )


def test_a_task_with_no_gap_is_left_out_with_a_warning():
    with pytest.warns(InputWarning, match="no gap from bc to best: large"):
        assert set(stats.normalized_scores(two_tasks(top=900), baseline="bc", oracle="best")["task"]) == {
            "small"
        }
    with pytest.warns(InputWarning, match="keeps its own scale"):
        assert stats.normalized_scores(two_tasks(), baseline="bc", oracle="bc")["value"].max() == 1000


def test_a_group_that_lacks_a_task_has_no_aggregate_and_is_compared_on_the_rest():
    main = stats.normalized_scores(two_tasks().query("method != 'ours' or task == 'small'"))
    table = plots.aggregate_table(stats.aggregate_scores(main)).set_index("method")
    assert table.loc["ours", ["interquartile mean", "tasks"]].tolist() == ["missing", "1 of 2"]
    row = stats.compare_groups(main).set_index("group").loc["ours"]
    assert row[["focus", "n_tasks", "difference"]].tolist() == ["best", 1, 7]

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from made_up_results import results

from preflab import InputError, plots, stats
from preflab.errors import InputWarning
from preflab.runs import read_results


@pytest.mark.parametrize(
    ("seeds", "sample", "over"),
    [([[0, 2, 1], [3], [8]], [1, 3, 8], "seeds"), ([[1, 3, 8]], [1, 3, 8], "episodes")],
)
def test_the_interval_is_students_t(seeds, sample, over):
    (row,) = stats.final_scores(results({"a": seeds})).itertuples()
    expected = scipy.stats.ttest_1samp(sample, 0).confidence_interval()
    assert (row.mean, row.low, row.high) == pytest.approx((4, *expected))
    assert row.over == over


def test_a_contrast_is_paired_by_seed():
    plain = results({"a": [[0], [100], [200]]}, sampler="plain")
    steady = results({"a": [[5], [106], [204]]}, sampler="steady")
    erratic = results({"a": [[50], [40], [210]]}, sampler="erratic")
    text = plots.describe_contrasts(stats.contrast_scores(pd.concat([plain, steady, erratic]), "sampler"))
    assert "Going from plain to steady raises return by 5." in text
    assert "to erratic makes no clear difference" in text


def test_missing_values_are_counted_and_unknown_metrics_refused():
    rows = results({"a": [[1, np.nan, np.inf]]})
    with pytest.warns(InputWarning, match="2 of 3"):
        assert len(stats.select_metrics(rows)) == 1
    with pytest.raises(InputError, match="Did you mean 'return'"):
        stats.select_metrics(rows, ["retrun"])


def test_a_star_in_a_metrics_name_stands_for_any_text():
    rows = pd.concat(results({"a": [[1]]}, metric=name) for name in ["sums_mc2", "return", "qa_mc2", "kl"])
    chosen = stats.select_metrics(rows, ["return", "qa_mc2", "*_mc2"])
    assert list(chosen["metric"]) == ["return", "qa_mc2", "sums_mc2"]
    with pytest.raises(InputError, match=r"\*_rate"):
        stats.select_metrics(rows, ["*_rate"])


def test_notes_in_a_table_do_not_split_a_method():
    with pytest.warns(InputWarning, match="Not grouped by: notes"):
        scores = stats.final_scores(results({"a": [[10], [90]]}, notes=["", "rerun"]))
    assert scores[["group", "mean"]].to_numpy().tolist() == [["a", 50]]


def test_runs_with_one_method_and_seed_are_kept_apart(tmp_path):
    for name, value in [("first.csv", 1), ("second.csv", 3)]:
        results({"a": [[value]]}).to_csv(tmp_path / name, index=False)
    assert len(read_results([tmp_path / "first.csv"] * 2)) == 1
    with pytest.warns(InputWarning, match="its own method"):
        rows = read_results(sorted(tmp_path.iterdir()))
    assert stats.final_scores(rows)["group"].tolist() == ["a, source=first.csv", "a, source=second.csv"]


@pytest.mark.parametrize("count", [0, 7, 20])
@pytest.mark.parametrize(
    "metric", ["success", "solved", "regret", "fits_prompt", "hallucination_rate_absent"]
)
def test_a_rate_over_episodes_gets_wilsons_interval(count, metric):
    (row,) = stats.final_scores(
        results({"a": [[1.0] * count + [0.0] * (20 - count)]}, metric=metric)
    ).itertuples()
    expected = scipy.stats.binomtest(count, 20).proportion_ci(method="wilson")
    assert (row.low, row.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("metric", "values", "scale"),
    [
        ("satisfaction_phs", [[0, 1, 1, 1]], (-1, 1)),
        ("true_utility", [[0, 0, 1]], (-1, 1)),
        ("return", [[0, 1, 1, 1]], (-np.inf, np.inf)),
        ("generated", [[0, 1, 1, 1]], (-np.inf, np.inf)),
        ("success", [[0, 100, 100]], (-np.inf, np.inf)),
        ("success", [[0], [1]], (0, 1)),
        ("length", [[1, 2, 90]], (0, np.inf)),
    ],
)
def test_a_mean_gets_students_interval_within_its_scale(metric, values, scale):
    (row,) = stats.final_scores(results({"a": values}, metric=metric)).itertuples()
    expected = scipy.stats.ttest_1samp(np.ravel(values), 0).confidence_interval()
    assert (row.low, row.high) == pytest.approx(np.clip(expected, *scale))


def test_a_difference_of_rates_is_no_rate():
    rows = results({"a": [[0], [0], [0]], "b": [[0], [0], [1]]}, metric="success")
    assert stats.contrast_scores(rows, "method")["low"].item() < 0


def test_only_a_heatmap_waits_for_seaborn_and_statistics_load_no_matplotlib():
    code = (
        "import sys, preflab.stats; assert 'matplotlib' not in sys.modules;"
        "import preflab.plots; assert 'seaborn' not in sys.modules"
    )
    subprocess.check_call([sys.executable, "-c", code])

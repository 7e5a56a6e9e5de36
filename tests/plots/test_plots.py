import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from preflab import InputError, plots
from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.errors import InputWarning
from preflab.runs import read_results

from .tables import results


@pytest.mark.parametrize(
    ("seeds", "sample", "over"),
    [([[0, 2, 1], [3], [8]], [1, 3, 8], "seeds"), ([[1, 3, 8]], [1, 3, 8], "episodes")],
)
def test_the_interval_is_students_t(seeds, sample, over):
    (row,) = plots.final_scores(results({"a": seeds})).itertuples()
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert (row.mean, row.low, row.high) == pytest.approx((4, *expected))
    assert row.over == over


def test_the_finding_is_computed():
    rows = results({"bc": [[-100], [-100]], "ours": [[60], [80]], "best": [[100], [100]]})
    scores = plots.final_scores(rows, baseline="bc", oracle="best")
    text = plots.describe_scores(scores, "ours")
    assert "ours has a mean return of 70 (2 seeds" in text
    assert "closes 85% of the gap from bc to best" in text
    assert plots.score_table(scores)["by seed"].tolist() == ["-100, -100", "60, 80", "100, 100"]
    with pytest.raises(InputError, match="Did you mean 'best'"):
        plots.final_scores(rows, baseline="bc", oracle="bets")


def test_what_a_study_varied_is_never_pooled():
    rows = pd.concat(
        [results({"a": [[1]]}, size="10"), results({"a": [[3]]}, size="100"), results({"c": [[0]]}, size="")]
    )
    assert plots.final_scores(rows)["group"].tolist() == ["a, size=10", "a, size=100", "c"]
    curve, level = plots.plot_curves(rows, x="size").axes[0].lines
    assert (curve.get_xydata().tolist(), list(level.get_ydata())) == ([[10, 1], [100, 3]], [0, 0])


def test_a_contrast_is_paired_by_seed():
    plain = results({"a": [[0], [100], [200]]}, sampler="plain")
    steady = results({"a": [[5], [106], [204]]}, sampler="steady")
    erratic = results({"a": [[50], [40], [210]]}, sampler="erratic")
    text = plots.describe_contrasts(plots.contrast_scores(pd.concat([plain, steady, erratic]), "sampler"))
    assert "steady - plain is +5." in text
    assert "erratic - plain is within the seeds' noise." in text


def test_missing_values_are_counted_and_unknown_metrics_refused():
    rows = results({"a": [[1, np.nan, np.inf]]})
    with pytest.warns(InputWarning, match="2 of 3"):
        assert len(plots.select_metrics(rows)) == 1
    with pytest.raises(InputError, match="Did you mean 'return'"):
        plots.select_metrics(rows, ["retrun"])


def test_names_stay_text_in_figures():
    names = [r"$\nope{$", "_hidden"]
    rows = results({name: [[1, 2]] for name in names})
    scores, curves = plots.plot_scores(plots.final_scores(rows)), plots.plot_curves(rows.assign(step=1))
    for figure in (scores, curves):
        figure.savefig(io.BytesIO())
    assert [label.get_text() for label in scores.axes[0].get_yticklabels()] == names
    assert [text.get_text() for text in curves.legends[0].texts] == names


def test_clips_side_by_side_last_as_long_as_the_longest():
    short, long = (plots.clip(roll_out(EnvRecipe("Pendulum-v1", {}, n), "random", 1)) for n in (3, 9))
    both = Image.open(io.BytesIO(plots.side_by_side({"short": short, "long": long})))
    assert (both.n_frames, both.width) == (10, 484)


def test_notes_in_a_table_do_not_split_a_method():
    with pytest.warns(InputWarning, match="Not grouped by: notes"):
        scores = plots.final_scores(results({"a": [[10], [90]]}, notes=["", "rerun"]))
    assert scores[["group", "mean"]].to_numpy().tolist() == [["a", 50]]


def test_runs_with_one_method_and_seed_are_kept_apart(tmp_path):
    for name, value in [("first.csv", 1), ("second.csv", 3)]:
        results({"a": [[value]]}).to_csv(tmp_path / name, index=False)
    assert len(read_results([tmp_path / "first.csv"] * 2)) == 1
    with pytest.warns(InputWarning, match="its own method"):
        rows = read_results(sorted(tmp_path.iterdir()))
    assert plots.final_scores(rows)["group"].tolist() == ["a, source=first.csv", "a, source=second.csv"]


def test_a_value_of_x_that_is_no_number_gets_a_level_line():
    rows = pd.concat([results({"a": [[value]]}, n=n) for n, value in [("10", 1), ("all", 5)]])
    assert [text.get_text() for text in plots.plot_curves(rows, x="n").legends[0].texts] == ["a", "a, n=all"]

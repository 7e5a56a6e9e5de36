import io

import numpy as np
import pandas as pd
import pytest
from made_up_results import results
from PIL import Image

from preflab import InputError, plots, stats
from preflab.actors import roll_out
from preflab.data import EnvRecipe


def test_the_finding_is_computed():
    rows = results({"bc": [[-100], [-100]], "ours": [[60], [80]], "best": [[100], [100]]})
    scores = stats.final_scores(rows, baseline="bc", oracle="best")
    text = plots.describe_scores(scores, "ours")
    assert "ours has a mean return of 70. That is clearly above bc (-100), and within noise of best" in text
    assert "closes 85% of the gap from bc to best" in text
    assert plots.score_table(scores)["by seed"].tolist() == ["-100, -100", "60, 80", "100, 100"]
    with pytest.raises(InputError, match="Did you mean 'best'"):
        stats.final_scores(rows, baseline="bc", oracle="bets")


def test_what_a_study_varied_is_never_pooled():
    rows = pd.concat(
        [results({"a": [[1]]}, size="10"), results({"a": [[3]]}, size="100"), results({"c": [[0]]}, size="")]
    )
    assert stats.final_scores(rows)["group"].tolist() == ["a, size=10", "a, size=100", "c"]
    curve, level = plots.plot_curves(rows, x="size").axes[0].lines
    assert (curve.get_xydata().tolist(), list(level.get_ydata())) == ([[10, 1], [100, 3]], [0, 0])


def test_names_stay_text_in_figures():
    names = [r"$\nope{$", "_hidden"]
    rows = results({name: [[1, 2]] for name in names})
    scores, curves = plots.plot_scores(stats.final_scores(rows)), plots.plot_curves(rows.assign(step=1))
    for figure in (scores, curves):
        figure.savefig(io.BytesIO())
    assert [label.get_text() for label in scores.axes[0].get_yticklabels()] == names
    assert [text.get_text() for text in curves.legends[0].texts] == names


def test_clips_side_by_side_last_as_long_as_the_longest():
    short, long = (plots.clip(roll_out(EnvRecipe("Pendulum-v1", {}, n), "random", 1)) for n in (3, 9))
    both = Image.open(io.BytesIO(plots.side_by_side({"short": short, "long": long})))
    assert (both.n_frames, both.width) == (10, 484)


def test_a_value_of_x_that_is_no_number_gets_a_level_line():
    rows = pd.concat([results({"a": [[value]]}, n=n) for n, value in [("10", 1), ("all", 5)]])
    assert [text.get_text() for text in plots.plot_curves(rows, x="n").legends[0].texts] == ["a", "a, n=all"]


def test_a_heatmap_has_each_mean_in_its_cell_and_marks_the_missing():
    rows = pd.concat([results({"a": [[n]], "$b$": [[2 * n]]}, n=str(n)) for n in (10, 2)], ignore_index=True)
    scores = stats.final_scores(rows)
    scores.loc[scores["mean"] == 20, "mean"] = np.nan
    (ax,) = plots.plot_matrix(scores, ["method", "n"]).axes
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0.5, 0.5): "2", (1.5, 0.5): "10", (0.5, 1.5): "4", (1.5, 1.5): "missing"}
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "$b$"]

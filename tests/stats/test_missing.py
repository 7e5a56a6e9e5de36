import numpy as np
import pandas as pd
import pytest
from made_up_results import results, write_runs

from preflab import InputError, plots, stats
from preflab.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("error::preflab.errors.InputWarning")


def scores_with_gaps(sources):
    with pytest.warns(InputWarning, match="are missing for"):
        missing = stats.find_missing(sources)
    return stats.add_missing(stats.final_scores(sources.rows), missing), missing


def test_too_few_seeds_are_named():
    stats.warn_of_few_seeds(stats.final_scores(results({"a": [[1]] * 5})))
    with pytest.warns(InputWarning, match="Only 4 seeds for b:"):
        stats.warn_of_few_seeds(stats.final_scores(results({"a": [[1]] * 5, "b": [[1] * 99] * 4})))


def test_failed_runs_are_shown_as_missing_and_never_as_zero(tmp_path):
    rows = results({"a": [[4], [6], [100]], "b": [[1]]})
    paths = write_runs(tmp_path, rows, failed=[("a", 2), ("b", 0)])
    scores, missing = scores_with_gaps(sources := stats.read_sources(paths))
    table = plots.score_table(scores)[["method", "mean", "seeds"]]
    assert table.to_numpy().tolist() == [["a", "5", "2 of 3"], ["b", "missing", "0 of 1"]]
    assert plots.missing_table(sources, missing).to_numpy().tolist() == [
        ["run2", "failed"],
        ["run3", "failed"],
    ]
    assert {text.get_text() for text in plots.plot_scores(scores).axes[0].texts} == {"5", "missing"}
    with pytest.raises(InputError, match="None of the runs has finished"):
        stats.read_sources(paths[2:])


def test_holes_in_a_table_are_found():
    whole = results({"a": [[1], [2]], "b": [[1], [np.nan]], "c": [[1], [2]]})
    rows = pd.concat([whole, results({"a": [[1]], "b": [[1], [2]]}, task="u")], ignore_index=True)
    scores, missing = scores_with_gaps(stats.Sources(rows))
    assert set(missing[["task", "group", "seed", "cause"]].itertuples(index=False, name=None)) == {
        ("t", "b", 1, "no finite value"),
        ("u", "a", 1, "no result"),
        ("u", "c", 0, "no result"),
        ("u", "c", 1, "no result"),
    }
    assert plots.task_table(scores).loc["u", ["a", "c"]].tolist() == ["1, 1 of 2 seeds", "missing"]


def test_other_seeds_and_other_metrics_are_no_holes():
    parts = [results({"a": [[1], [2]]}), results({"b": [[1]]}, seed=7), results({"c": [[1]]}, metric="loss")]
    assert stats.find_missing(stats.Sources(pd.concat(parts, ignore_index=True))).empty


def test_tasks_with_seeds_of_their_own_have_no_holes():
    rows = pd.concat([results({"a": [[1], [2]]}, task=task) for task in "tu"], ignore_index=True)
    assert stats.find_missing(stats.Sources(rows.assign(seed=[0, 1, 1, 2]))).empty


@pytest.mark.parametrize(
    ("steps", "drawn"), [([12, 24], [11, 22]), ([20, 40], [10, 20, 40]), ([12], [10, 12, 20])]
)
def test_seeds_that_are_scored_at_nearly_the_same_steps_make_one_curve(steps, drawn):
    parts = [results({"a": [[x]]}, seed=n, step=x) for n, own in enumerate([[10, 20], steps]) for x in own]
    (line,) = plots.plot_curves(pd.concat(parts)).axes[0].lines
    assert list(line.get_xdata()) == list(line.get_ydata()) == drawn


def test_a_missing_point_breaks_its_curve():
    rows = pd.concat([results({"a": [[n]], "b": [[n]]}, n=str(n)) for n in (1, 2, 3)])
    figure = plots.plot_curves(rows.query("method == 'a' or n != '2'"), x="n")
    np.testing.assert_equal([line.get_ydata() for line in figure.axes[0].lines], [[1, 2, 3], [1, np.nan, 3]])


@pytest.mark.parametrize("axis", ["group", "cause"])
def test_an_axis_may_be_named_like_a_column_of_ours(tmp_path, axis):
    sides = {"x": [[1], [2]], "y": [[3]]}
    rows = pd.concat([results({"a": seeds}, run=name, **{axis: name}) for name, seeds in sides.items()])
    rows.to_csv(tmp_path / "results.csv", index=False)
    scores, _ = scores_with_gaps(stats.read_sources([tmp_path / "results.csv"]))
    assert scores[["group", "n_missing"]].to_numpy().tolist() == [[f"a, {axis}=x", 0], [f"a, {axis}=y", 1]]


def test_a_filter_keeps_an_unfinished_run_whose_task_is_unknown(tmp_path):
    rows = pd.concat([results({"a": [[1], [2]]}, task=task) for task in "tu"])
    sources = stats.read_sources(write_runs(tmp_path, rows, failed=[("a", 1)]))
    assert (sources.values_of("task"), sources.values_of("seed")) == (["t", "u"], ["0", "1"])
    kept = sources.where({"task": ["u"]})
    assert (kept.rows["task"].tolist(), len(kept.origins), len(kept.unfinished)) == (["u"], 1, 1)
    assert not sources.where({"seed": ["0"]}).unfinished


def test_a_finished_study_may_give_a_method_fewer_tasks(tmp_path):
    rows = pd.concat([results({"a": [[1]], "b": [[2]]}), results({"a": [[1]]}, task="u")])
    paths = write_runs(tmp_path, rows)
    assert scores_with_gaps(stats.read_sources(paths))[1]["group"].tolist() == ["b"]
    for path in paths:
        (path / "study.json").write_text('{"version": 1, "run": "a", "varied": {}}')
    assert stats.find_missing(stats.read_sources(paths)).empty

"""What lets a figure or a table go into a paper unchanged."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from made_up_results import results, write_runs
from programs import need
from scipy.stats import ttest_ind

from preflab import InputError, plots, stats
from preflab.files import read_json, write_json
from preflab.plots import style
from preflab.plots.paper_table import paper_table
from preflab.plots.scores import split_into_pages
from preflab.stats.estimators import episode_difference, seed_interval

THREE = {
    "bc": [[1.0], [2.0], [3.0]],
    "iql_mlp": [[11.0], [12.0], [13.0]],
    "true_reward": [[21.0], [22.0], [23.0]],
}


@pytest.fixture(autouse=True)
def plain_again():
    yield
    style.current.__init__()


@pytest.mark.parametrize(("width", "points"), [("one_column", 237.6), ("two_columns", 489.6)])
def test_a_figure_has_display_names_and_the_width_of_its_columns(tmp_path, width, points):
    scores = stats.final_scores(results(THREE, metric="heldout_accuracy"))
    plots.use_style(scores["group"], {"true_reward": "Ground truth", "t": "Lander"}, width)
    (ax,) = (figure := plots.plot_scores(scores)).axes
    assert [x.get_text() for x in ax.get_yticklabels()] == ["Behaviour cloning", "IQL MLP", "Ground truth"]
    assert (ax.get_xlabel(), ax.get_title("left"), ax.xaxis.label.get_size()) == (
        "Held-out accuracy",
        "Lander",
        8,
    )
    plots.export_figure(figure, tmp_path / "a.svg")
    assert f'width="{points}pt"' in (tmp_path / "a.svg").read_text()


def test_a_method_has_one_colour_whichever_others_a_figure_shows():
    rows = pd.concat([results(THREE, n=n) for n in "12"], ignore_index=True)
    scores = stats.final_scores(pd.concat([rows, rows.assign(metric="other")]))
    plots.use_style(scores["group"], shared=["n"])
    last = scores[scores["method"] == "true_reward"]
    figures = [plots.plot_scores(last), plots.plot_versus(last, ["return", "other"])]
    figures.append(plots.plot_curves(rows[rows["method"] == "true_reward"], x="n"))
    assert {figure.axes[0].lines[0].get_color() for figure in figures} == {style.COLORS[2]}


def test_a_figure_with_intervals_over_seeds_has_none_over_episodes():
    scores = stats.final_scores(results({"many": [[1], [2]], "one": [[1, 2, 3]]}))
    bars = [line.get_xdata() for line in plots.plot_scores(scores).axes[0].lines if line.get_alpha()]
    assert [np.isnan(bar).all() for bar in bars] == [False, True]
    assert "one seed has no interval" in plots.describe_intervals(scores)
    assert plots.task_table(scores).loc["t", "one"].endswith("over episodes")


def test_updates_and_environment_steps_never_share_an_axis(tmp_path):
    paths = write_runs(tmp_path, results({"iql": [[1]], "sac": [[2]]}, step=10))
    for path, stage in zip(paths, ["offline_rl", "online_rl"], strict=True):
        write_json(path / "run.json", read_json(path / "run.json") | {"stage": stage})
    sources = stats.read_sources(paths)
    figure = plots.plot_curves(sources.rows, step_units=sources.step_units())
    assert [(ax.get_xlabel(), len(ax.lines)) for ax in figure.axes] == [
        ("Updates", 1),
        ("Environment steps", 1),
    ]


def test_intervals_stay_within_a_range_that_is_given_or_known():
    rows = results({"a": [[-1], [-90]], "b": [[-2], [-3]]})
    for ranges in ({"return": [None, 0]}, {"return": {"t": [-1000, 0]}}):
        assert stats.final_scores(rows, ranges=ranges)["high"].tolist() == [0, 0]
        assert stats.aggregate_scores(stats.normalized_scores(rows), ranges=ranges)["mean_high"].max() == 0
    assert stats.final_scores(results({"a": [[-1, 2], [9, 9]]}, metric="kl"))["low"].item() == 0
    rates = stats.normalized_scores(results({"a": [[0.1], [1]], "b": [[0.9], [0]]}, metric="success"))
    assert (
        stats.aggregate_scores(rates)["mean_high"].max()
        == stats.compare_groups(rates)["difference_high"].item()
        == 1
    )
    for ranges, message in [
        ({"return": [0, 1]}, "mean of -45.5, outside"),
        ({"return": 3}, "needs .low, high."),
    ]:
        with pytest.raises(InputError, match=message):
            stats.final_scores(rows, ranges=ranges)


@pytest.mark.parametrize(
    ("metric", "best", "is_shown"),
    [("return", 22, True), ("train_seconds", 22, False), ("return", 2.5, False)],
)
def test_a_share_is_only_of_a_clear_gap_in_an_outcome(metric, best, is_shown):
    rows = results(THREE | {"true_reward": [[best - 1], [best], [best + 1]]}, metric=metric)
    scores = stats.final_scores(rows, baseline="bc", oracle="true_reward")
    assert ("share of the gap" in plots.score_table(scores)) == is_shown
    assert ("closes 50%" in plots.describe_scores(scores, "iql_mlp")) == is_shown


def test_the_table_aligns_decimals_and_is_bold_only_where_intervals_part(tmp_path):
    near = THREE | {"true_reward": [[12.0], [13.0], [14.0]]}
    parts = [results(THREE), results(near, metric="score"), results(THREE, metric="test_loss")]
    table = paper_table(stats.final_scores(pd.concat(parts)))
    lines = [line.split(" & ") for line in table.splitlines()[6:9]]
    assert lines[1][:4] == [r"iql\_mlp", "12", ".0", r"{\scriptsize[9.5, 14.5]}"]
    assert [["bfseries" in cell for cell in line[1::3]] for line in lines] == [
        [False, False, True],
        [False, False, False],
        [True, False, False],
    ]
    many = pd.concat(results({"a&b": [[-1.0], [-1.1]], "c": [[-9.0]]}, task=f"task_{n}") for n in range(3))
    (tmp_path / "t.tex").write_text(table + (turned := paper_table(stats.final_scores(many))))
    assert len(re.findall(r"^task\\_\d", turned, re.MULTILINE)) == 3
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t.tex}\end{document}"
    command = [need("pdflatex"), "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", document]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout


def test_a_report_says_at_its_top_when_nothing_differs():
    alike = {name: [[1.0], [5.0 + shift], [9.0 - shift]] for shift, name in enumerate("abc")}
    assert "cannot tell any two" in plots.describe_scores(stats.final_scores(results(alike)))
    assert "cannot tell any two" not in plots.describe_scores(stats.final_scores(results(THREE)))


def test_the_highest_cost_is_not_called_the_best_and_a_lone_seed_is_named():
    rows = results({"slow": [[8, 9], [9, 10]], "quick": [[1, 2, 1]]}, metric="train_seconds")
    text = plots.describe_scores(stats.final_scores(rows))
    assert "the highest here" in text and "quick (1.33, from one seed)" in text


def test_the_sentence_pairs_episodes_as_the_table_does_and_never_sets_them_against_seeds():
    luck = np.random.default_rng(0).normal(0, 100, 30)
    rows = results({"a": [luck + 10 + luck / 100], "b": [luck]})
    assert stats.compare_groups(stats.normalized_scores(rows))["difference_low"].item() > 0
    assert "clearly above b" in plots.describe_scores(scores := stats.final_scores(rows))
    assert "within noise of b" in plots.describe_scores(scores, paired=False)
    mixed = stats.final_scores(results({"a": [[99, 100, 101]], "b": THREE["bc"]}))
    assert "untested against b" in plots.describe_scores(mixed)


def test_none_is_best_unless_the_better_end_is_known():
    scores = stats.final_scores(rows := results(THREE, metric="toxicity"))
    assert "the highest here" in plots.describe_scores(scores) and "bfseries" not in paper_table(scores)
    low = {"toxicity": "low"}
    assert "bc has a mean toxicity of 2, the best here" in plots.describe_scores(scores, better=low)
    table = stats.compare_groups(stats.normalized_scores(rows), better=low)
    assert table[["focus", "probability", "difference"]].values.tolist() == [["bc", 1, -10], ["bc", 1, -20]]


def test_missing_seeds_show_in_the_sentence_and_the_table():
    scores = stats.final_scores(results(THREE)).assign(n_missing=[3, 0, 2])
    scores.loc[0, ["mean", "low", "high", "n_seeds"]] = [np.nan, np.nan, np.nan, 0]
    assert "It has 3 of 5 seeds." in plots.describe_scores(scores)
    assert "(3 of 5 seeds)" in (table := paper_table(scores)) and "{missing}" in table
    assert "bfseries" not in paper_table(scores[1:])


def test_the_table_keeps_groups_of_one_name_and_small_numbers():
    scores = stats.final_scores(results({"a": [[1.1e-5]], "b": [[3.1e-5]]}))
    plots.use_style(scores["group"], {"a": "Ours", "b": "Ours"})
    assert re.findall(r"Ours & 0 & (\.\d+)", paper_table(scores)) == [".0000110", ".0000310"]


def test_a_tie_does_not_rename_the_gap_and_a_given_range_replaces_a_guessed_one():
    scores = stats.final_scores(results({"tied": THREE["bc"]} | THREE), baseline="bc", oracle="true_reward")
    assert "from bc to true_reward" in plots.describe_scores(scores, "iql_mlp")
    gains = results({"a": [[0.01], [0.2], [0.02]]}, metric="accuracy_gain")
    ranges = {"accuracy_gain": [-1, 1]}
    low = stats.final_scores(gains, ranges=ranges)["low"].item()
    overall = stats.aggregate_scores(stats.normalized_scores(gains), ranges=ranges)["mean_low"].item()
    assert overall == pytest.approx(low)
    assert low < 0


def test_a_long_name_keeps_a_setting_with_its_value():
    scores = stats.final_scores(results({"iterated_dpo, round=1": [[1.0], [2.0]]}))
    plots.use_style(scores["group"], {}, "one_column")
    assert plots.plot_scores(scores).axes[0].get_yticklabels()[0].get_text() == "Iterated DPO,\nround = 1"


def test_a_shortened_list_names_the_nearest_and_the_furthest():
    rows = results({name: [[10.0 * place], [10.0 * place + 1]] for place, name in enumerate("abcdef")})
    text = plots.describe_scores(stats.final_scores(rows), paired=False)
    assert "clearly above e (40.5), d (30.5), a (0.5) and 2 others." in text


def test_tasks_list_their_methods_alike_and_a_baseline_is_at_zero():
    back = {name: [[x / 7] for (x,) in THREE[name]] for name in reversed(THREE)}
    rows = pd.concat([results(THREE), results(back, task="u")])
    for ax in plots.plot_scores(stats.final_scores(rows)).axes:
        assert [x.get_text() for x in ax.get_yticklabels()] == list(THREE)
    means = stats.aggregate_scores(stats.normalized_scores(rows, baseline="bc", oracle="true_reward"))
    assert plots.aggregate_table(means.assign(mean=-2e-17))["mean"][0].startswith("0 (-0.")


def test_the_columns_of_a_matrix_are_ranked_apart():
    parts = [results({"a": [[9.0]], "b": [[8.0]]}), results({"a": [[1.0]], "b": [[2.0]]})]
    rows = pd.concat(part.assign(data=name) for part, name in zip(parts, ["easy", "hard"], strict=True))
    easy, hard = plots.describe_scores(stats.final_scores(rows), matrix=["method", "data"]).split("\n\n")
    assert easy.startswith("On data=easy, a has a mean return of 9, the best here.")
    assert hard.startswith("On data=hard, b has a mean return of 2, the best here.")


def test_one_bad_seed_on_many_tasks_is_one_piece_of_evidence():
    runs = {"a": [[1.0], [1.0], [0.0]], "b": [[1.0], [1.0], [1.0]]}
    rows = pd.concat(results(runs, task=f"task_{n}") for n in range(24))
    assert "within noise of" in plots.describe_tasks(stats.final_scores(rows.assign(metric="success")), "a")
    main = stats.normalized_scores(rows)
    student = pytest.approx(4.3027 / 3, abs=1e-4)
    assert stats.compare_groups(main, "a")["difference_high"].item() + 1 / 3 == student
    assert stats.aggregate_scores(main)["mean_high"][0] - 2 / 3 == student


def test_returns_of_unlike_scales_are_counted_by_task_and_not_averaged():
    wins = [results({"a": THREE["iql_mlp"], "b": THREE["bc"]}, task=task) for task in "tuv"]
    loss = results({"a": [[1000.0], [1001.0], [1002.0]], "b": [[9000.0], [9001.0], [9002.0]]}, task="w")
    text = plots.describe_tasks(stats.final_scores(pd.concat([*wins, loss])), "a")
    assert text == "In return, a is clearly above b on 3 of 4 tasks, and clearly below it on w."
    assert plots.describe_tasks(stats.final_scores(pd.concat(wins))).endswith("above b on all 3 tasks.")


def test_a_line_in_focus_gets_a_sentence_at_each_value():
    rows = pd.concat([results(THREE, n="10"), results(dict.fromkeys(THREE, THREE["bc"]), n="30")])
    scores = stats.final_scores(rows, x="n")
    few, many = plots.describe_scores(scores, "true_reward", matrix=["method", "n"]).split("\n\n")
    assert few.startswith("On n=10, true_reward has a mean return of 22. That is clearly above iql_mlp (12)")
    assert many.endswith("This data cannot tell any two methods apart.")


def test_a_difference_stays_within_the_width_of_a_given_range():
    rows = results({"a": [[1.0], [5.0]], "b": [[5.0], [2.0]]}, metric="stars")
    ranges = {"stars": [1, 5]}
    contrast = stats.contrast_scores(rows, "method", ranges=ranges)
    comparison = stats.compare_groups(stats.normalized_scores(rows), ranges=ranges)
    assert contrast[["low", "high"]].to_numpy().tolist() == [[-4, 4]]
    assert comparison[["difference_low", "difference_high"]].to_numpy().tolist() == [[-4, 4]]


def test_a_seed_that_diverged_leaves_the_gap_unclear():
    rows = results(THREE | {"bc": [[1.0], [2.0], [-np.inf]]})
    assert not stats.final_scores(rows, baseline="bc", oracle="true_reward")["has_gap"].any()


def test_a_missing_run_does_not_turn_one_bad_seed_into_many():
    runs = {"a": [[1.0], [1.0], [0.0]], "b": [[1.0], [1.0], [1.0]]}
    rows = pd.concat(results(runs, task=f"task_{n}", metric="success") for n in range(24)).iloc[1:]
    assert "within noise of" in plots.describe_tasks(stats.final_scores(rows), "a")
    means = stats.aggregate_scores(stats.normalized_scores(rows.assign(metric="return"))).set_index("group")
    assert means.loc["a", "mean_high"] - means.loc["a", "mean"] >= 4.3027 / 3


def test_a_noisy_task_with_few_seeds_borrows_no_certainty_from_a_quiet_one():
    runs = np.array([[1.0, 1.0, 1.0, 1.0, 1.0], [0.0, 4.0, 2.0, np.nan, np.nan]]).T
    assert seed_interval(runs).high - 1.5 == pytest.approx(4.3027 / np.sqrt(3), rel=1e-4)


def test_tasks_with_seeds_of_their_own_have_the_interval_of_welch():
    first, second, none = np.array([1.0, 2.0, 4.0]), np.array([3.0, 9.0, 4.0]), np.full(3, np.nan)
    runs = np.array([[*first, *none], [*none, *second]]).T
    expected = ttest_ind(first / 2, -second / 2, equal_var=False).confidence_interval()
    assert seed_interval(runs)[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("width", "n_pages"), [("one_column", 4), ("two_columns", 2)])
def test_many_scores_are_drawn_on_pages(width, n_pages):
    rows = results({f"method_{n}": [[1.0], [2.0]] for n in range(12)})
    scores = stats.final_scores(pd.concat(rows.assign(metric=f"metric_{n}") for n in range(7)))
    plots.use_style(scores["group"], width=width)
    pages = split_into_pages(scores)
    assert len(pages) == n_pages and pd.concat(pages).equals(scores)
    assert max(plots.plot_scores(page).get_figheight() for page in pages) <= 9


def test_a_matrix_names_its_numeric_rows_and_takes_given_names_for_its_columns():
    scores = stats.final_scores(
        pd.concat(results({"a": [[float(n)]]}, n=n) for n in ("50", "300")), ["n", "method"]
    )
    plots.use_style(names={"method=a": "Ours"})
    assert plots.describe_scores(scores, matrix=["n", "method"]).startswith("On Ours, n = 300 has")
    assert list(plots.matrix_table(scores, ["n", "method"], "return")) == ["Ours"]


@pytest.mark.parametrize(("n_tasks", "is_clear"), [(1, False), (10, True)])
def test_the_sentence_and_the_table_agree_on_rare_successes(n_tasks, is_clear):
    played = {"often": [[1.0] * 8 + [0.0] * 42], "never": [[0.0] * 8]}
    rows = pd.concat(results(played, task=f"task_{n}", metric="success") for n in range(n_tasks))
    assert ("clearly above" in plots.describe_tasks(stats.final_scores(rows), "often")) == is_clear
    assert (stats.compare_groups(stats.normalized_scores(rows))["difference_low"].item() > 0) == is_clear


def test_a_difference_of_two_rates_has_the_interval_of_agresti_and_caffo():
    first, second = np.arange(50) < 8, np.zeros(8)
    middle, error = 9 / 52 - 1 / 10, np.sqrt(9 * 43 / 52**3 + 9 / 10**3)
    expected = 0.16, middle - 1.96 * error, middle + 1.96 * error
    assert episode_difference([(first * 1.0, second)], paired=False) == pytest.approx(expected, abs=1e-4)

"""The stage on real kernels. Teaching in a browser is in tests/widgets/test_teaching.py."""

from test_notebooks import final, papermill, run

import preflab
from preflab.data.labels.locator import Locator
from preflab.feedback import training_labels
from preflab.runs import read_results

TINY = {"num_query": 6, "n_steps": 60, "n_rounds": 2, "n_exploration_steps": 20, "max_episode_steps": 10}
TINY |= {"len_query": 4, "n_episodes": 2, "n_curve_episodes": 1, "updates_per_step": 0.1}


def test_the_study_leaves_what_other_stages_accept_and_teaching_goes_on_from_it(tmp_path):
    run("online", tmp_path / "study", seeds=[0], lander_seeds=[0], lander_num_query=6, **TINY)
    first, second = tmp_path / "study/learned_reward-seed=0", tmp_path / "more"
    rows = read_results(first)
    assert rows.groupby("metric")["step"].max().dropna().to_dict() == {"return": 60, "return_by_labels": 6}
    assert final(tmp_path / "study/true_reward-seed=0")["n_labels"] == 0

    papermill("online_rl", second, labels=first, policy_path=first, clips=False, seed=1, **TINY)
    episodes, labels = preflab.load_episodes(second), training_labels(second)
    Locator(episodes).check(labels.queries.values())
    assert (episodes.n_steps, len(labels)) == (120, 12)
    assert preflab.load_reward(second).predict(episodes).shape == (120, 128)


def test_a_judge_teaches_a_game_that_has_words(tiny_model, tmp_path):
    options = TINY | {"env": "Blackjack", "len_query": 1, "clips": False}
    papermill("online_rl", tmp_path, teacher="judge", model=tiny_model(), **options)
    assert [label.source for label in preflab.load_labels(tmp_path)] == ["model"] * 6


def test_one_policy_learns_several_minihack_tasks(tmp_path):
    tiny = {"num_query": 4, "n_steps": 200, "n_rounds": 1, "n_episodes": 1, "n_curve_episodes": 1}
    run("online_rl", tmp_path, env=["Room-5x5", "Eat"], max_episode_steps=3, clips=False, **tiny)
    rows = read_results(tmp_path).query("metric == 'success'")
    assert set(rows.loc[rows["step"].isna(), "task"]) == {"MiniHack-Room-5x5-v0", "MiniHack-Eat-v0"}
    assert rows["step"].max() >= 200

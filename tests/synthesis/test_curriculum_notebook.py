import nbformat
import pandas as pd
import pytest
from test_notebooks import ROOT, assert_released_metrics, final, papermill, run

from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study
from preflab.runs import read_results
from preflab.synthesis import SearchConfig


def training_twice(path):
    """The notebook, and then again from its training cell on, which must not train the same model further."""
    notebook, cell = nbformat.read(ROOT / "notebooks/curriculum.ipynb", 4), nbformat.v4.new_code_cell
    sources = [x.source for x in notebook.cells if x.cell_type == "code"]
    (start,) = (index for index, source in enumerate(sources) if "rounds = teach(" in source)
    again = ["first = rounds", *sources[start:], "assert rounds['loss'].equals(first['loss'])"]
    notebook.cells += map(cell, again)
    nbformat.write(notebook, path)
    return path


def test_a_search_on_a_language_of_ones_own_and_then_its_policy(tmp_path):
    tiny = {"language": "own_language:Chain", "hidden_size": 32, "n_layers": 1, "n_rounds": 1}
    tiny |= {"n_reward_tasks": 3, "n_test_tasks": 5, "num_attempts": 2, "n_programs": 64}
    search = {"n_warmup_programs": 64, "num_iter": 4, "steps_per_collection": 2, "num_gen_per_iter": 8}
    papermill("curriculum", tmp_path / "search", **tiny, **search)
    costs = {"search_steps": 4, "search_programs": 32, "search_attempts": 24, "train_programs": 64}
    assert costs.items() <= final(tmp_path / "search").items()
    rows = read_results(tmp_path / "search")
    assert rows.loc[rows["metric"] == "search_parseerror", "step"].tolist() == [1, 2, 3, 4]
    assert (rows["metric"] == "solved").sum() == 5

    earlier = dict.fromkeys(("weights", "model"), tmp_path / "search")
    run("curriculum", tmp_path / "again", n_warmup_programs=0, **earlier, **tiny)
    assert final(tmp_path / "again")["search_steps"] == 0
    assert pd.read_csv(tmp_path / "again/weights.csv")["weight"].nunique() == 4
    run(
        training_twice(tmp_path / "twice.ipynb"),
        tmp_path / "found",
        n_warmup_programs=0,
        weights="bootstrap",
        model=tmp_path / "search",
        **tiny,
    )
    assert final(tmp_path / "found")["search_attempts"] == 3 * 128
    assert_released_metrics("curriculum", tmp_path / "search")


@pytest.mark.parametrize(
    ("name", "n_runs", "n_searches"),
    [("curriculum", 19, 6), ("curriculum_lambda2", 19, 6), ("curriculum_paper", 8, 1)],
)
def test_the_studies_give_their_searches_equal_budgets(tmp_path, name, n_runs, n_searches):
    runs = plan_study(read_study(ROOT / f"notebooks/studies/{name}.yaml"), {}, tmp_path)
    searches = [x for run in runs if (x := run.job.parameters).get("weights") in ("ppo", "random_search")]
    assert (len(runs), len(searches)) == (n_runs, n_searches)
    keys = ("num_iter", "steps_per_collection", "max_episode_steps", "num_gen_per_iter", "n_programs")
    ((n_steps, size, length, *_),) = {tuple(search[key] for key in keys) for search in searches}
    SearchConfig(num_iter=n_steps, steps_per_collection=size).check_episodes(length)

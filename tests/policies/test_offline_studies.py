"""Dataset recipes, and the offline studies on real kernels with tiny parameters."""

import numpy as np
import pytest
from test_notebooks import ROOT, run

import preflab
from preflab.actors import make_mixture, roll_out
from preflab.data import EnvRecipe
from preflab.errors import InputError
from preflab.policies import ExpertConfig, recipe_mixture, train_expert
from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study
from preflab.runs import read_results


def test_recipes_rise_from_replay_to_expert(tmp_path):
    env = EnvRecipe("CartPole-v1", max_episode_steps=100)
    config = ExpertConfig(n_steps=6000, n_envs=10, steps_per_collection=500, batch_size=250, n_evaluations=6)
    train_expert(env, config, n_curve_episodes=1, snapshots=tmp_path)
    names, returns = {}, {}
    for recipe in ("medium-replay", "medium", "medium-expert", "expert"):
        cooked = recipe_mixture(recipe, tmp_path, env)
        names[recipe] = [entry["actor"].__name__ for entry in cooked.actors]
        returns[recipe] = roll_out(env, make_mixture(cooked.actors, env), 20).rewards.sum() / 20
        assert "not D4RL's" in cooked.description
    assert (names["medium-replay"][0], names["expert"]) == ("step-0", ["step-6000"])
    assert (
        names["medium-expert"] == [names["medium-replay"][-1], "step-6000"] == [*names["medium"], "step-6000"]
    )
    assert cooked.reference_returns[0] < returns["medium"] and returns["medium-replay"] < returns["expert"]
    with pytest.raises(InputError, match="folder of an experts run"):
        recipe_mixture("medium", None, env)


def test_offline_rlhf_scores_seven_methods(tmp_path):
    tiny = {"seeds": [0], "ppo_steps": 4000, "n_demonstrations": 4, "num_query": 20, "n_epochs": 1}
    run(
        "offline_rlhf",
        tmp_path / "study",
        env="InvertedPendulum-v5",
        n_updates=3,
        n_episodes=1,
        len_query=2,
        **tiny,
    )
    rows = read_results(tmp_path / "study")
    scored = rows[(rows["metric"] == "normalized_score") & rows["step"].isna()]
    methods = {"bc", "iql_true", "iql_zero", "iql_mlp", "iql_transformer", "cql_mlp", "td3bc_mlp"}
    assert methods <= set(scored["method"])


def test_a_relabelled_dataset_is_exported(make_episodes, tmp_path):
    episodes = make_episodes()
    dataset = preflab.save_episodes(tmp_path / "data", episodes)
    options = {"reward": "true", "normalize_reward": "standardize", "n_updates": 1, "n_episodes": 0}
    run("offline_rl", tmp_path / "run", dataset=dataset, algorithm="bc", export_dataset=True, **options)
    expected = (episodes.rewards - episodes.rewards.mean()) / episodes.rewards.std()
    np.testing.assert_allclose(preflab.load_episodes(tmp_path / "run").rewards, expected, atol=1e-5)


@pytest.mark.parametrize(("name", "n_policies"), [("door_crowd", 7 * 3), ("unirlhf_paper", 16 * 3 * 4 * 3)])
def test_the_studies_of_published_data_can_be_planned(tmp_path, name, n_policies):
    runs = plan_study(read_study(ROOT / "notebooks/studies" / f"{name}.yaml"), {}, tmp_path)
    assert sum(planned.job.stage.name == "offline_rl" for planned in runs) == n_policies

"""Dataset recipes, export, and the plans of the offline studies."""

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

    options = {"env": env.name, "max_episode_steps": 100, "n_episodes": 4}
    run("rollouts", tmp_path / "data", recipe="medium-expert", policy_path=tmp_path, **options)
    assert preflab.load_episodes(tmp_path / "data").reference_returns == cooked.reference_returns


def test_a_relabelled_dataset_is_exported(make_episodes, tmp_path):
    episodes = make_episodes()
    dataset = preflab.save_episodes(tmp_path / "data", episodes)
    options = {"reward": "true", "normalize_reward": "standardize", "n_updates": 1, "n_episodes": 0}
    run("offline_rl", tmp_path / "run", dataset=dataset, algorithm="bc", export_dataset=True, **options)
    expected = (episodes.rewards - episodes.rewards.mean()) / episodes.rewards.std()
    np.testing.assert_allclose(preflab.load_episodes(tmp_path / "run").rewards, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "n_policies"),
    [("offline_rlhf", 7 * 3), ("door_crowd", 7 * 3), ("unirlhf_paper", 16 * 3 * 4 * 3)],
)
def test_the_studies_can_be_planned(tmp_path, name, n_policies):
    runs = plan_study(read_study(ROOT / "notebooks/studies" / f"{name}.yaml"), {}, tmp_path)
    assert sum(planned.job.stage.name == "offline_rl" for planned in runs) == n_policies

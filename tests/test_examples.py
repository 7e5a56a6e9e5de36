"""The parts in examples/, and the slips that people make in writing such parts."""

import json
import re
import runpy
import shutil
import warnings
from pathlib import Path

import numpy as np
import own_parts
import pytest
from test_notebooks import run

import preflab
from preflab import runner
from preflab.actors import roll_out
from preflab.envs import dataset_env
from preflab.errors import InputError, InputWarning
from preflab.feedback import ask, make_teacher, sample_queries
from preflab.policies import PolicyConfig, relabel, train_policy
from preflab.rewards import Comparisons, RewardConfig, fit_reward
from preflab.runs import read_results

ROOT = Path(__file__).parents[1]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("runs"))
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    runpy.run_path("import_log.py")


def mean_return(episodes):
    return episodes.rewards.sum() / len(episodes)


def test_the_manual_shows_the_examples_as_they_are():
    manual = "".join(path.read_text() for path in [*ROOT.glob("docs/own-*.md"), ROOT / "docs/online-rl.md"])
    shown = dict(re.findall(r"```\w+\n# examples/(\S+)\n(.*?)```", manual, re.DOTALL))
    files = [path for path in (ROOT / "examples").iterdir() if path.suffix in (".py", ".yaml")]
    assert shown == {path.name: path.read_text() for path in files}


def test_the_residents_labels_on_the_log_teach_a_better_controller(examples):
    log = preflab.load_episodes("runs/log")
    assert (len(log), log.n_steps, log.rewards) == (20, 480, None)
    labels = ask(make_teacher("resident:Resident", log), sample_queries(log, 300, 3))
    reward_model, _ = fit_reward(Comparisons.of(log, labels), RewardConfig(precision="fp32"))
    config = PolicyConfig(n_updates=500, precision="fp32")
    policy = train_policy(log, relabel(log, "learned", reward_model, "scale"), config).policy
    learned = roll_out(dataset_env(log), policy, 20)
    logged = roll_out("room:Room", "thermostat:Thermostat", 20)
    assert mean_return(learned) > mean_return(logged) + 30


def test_the_thermostat_repeats_with_its_seed_and_the_room_speaks(examples):
    first, again, other = (roll_out("room:Room", "thermostat:Thermostat", 3, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first.rewards, again.rewards)
    assert not np.array_equal(first.rewards, other.rewards)
    assert set(first[0].infos["action_labels"]) <= {"leave the heater off", "heat"}
    assert first[0].texts[0].startswith(f"It is {first[0].observations[0, 0]:.0f} degrees inside")


def test_own_methods_run_in_a_study_and_are_recorded(examples):
    out = Path.cwd() / "study"
    run("methods.yaml", out, seeds=[0], n_updates=500)
    rows = read_results(out).query("metric == 'return' and step.isna()")
    returns = rows.groupby("method")["value"].mean()
    assert min(returns["awr"], returns["cpl"]) > returns["bc"] + 10
    records = [json.loads(path.read_text()) for path in out.glob("*/run.json")]
    hashed = {name for record in records for hashes in record["inputs"].values() for name in hashes}
    assert {"optimist:optimistic", "robust_loss:generalised", "gated_network:Gated", "awr:AWR"} <= hashed


def test_the_studies_that_join_parts_are_sound(examples):
    assert re.search(r"learned_reward +offline_rl, 3 runs", runner.describe("heating.yaml"))
    # Three seeds, two teachers, with and without hindsight.
    assert re.search(r"policy +offline_rl, 12 runs", runner.describe("cross_judge"))


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("own_parts:OldStep", r"step must return \(observation, reward, terminated, truncated, info\)"),
        ("own_parts:OldReset", r"reset must return \(observation, info\)"),
        ("own_parts:Spaceless", "has no action_space"),
        ("own_parts.Doors", "your own class as module:name"),
        (own_parts.Doors(), "env must be a name"),
    ],
)
def test_slips_in_an_environment_are_named(env, message):
    with pytest.raises(InputError, match=message):
        roll_out(env, "random", 1)


def test_an_environment_that_drops_its_seed_is_warned_of():
    with pytest.warns(InputWarning, match=r"super\(\).reset\(seed=seed\)"):
        roll_out("own_parts:Unseeded", "random", 1)
    with warnings.catch_warnings(action="error", category=InputWarning):
        assert len(roll_out("own_parts:Doors", "random", 40)) == 40


def test_a_teacher_that_returns_nothing_is_told_so(make_episodes):
    with pytest.raises(InputError, match="must return a list of Labels"):
        ask(own_parts.Silent(), sample_queries(make_episodes(), 2, 5))

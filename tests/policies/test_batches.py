"""Runs that train as one batch, in the library and in a study."""

import shutil
from contextlib import ExitStack
from dataclasses import replace

import pandas as pd
import pytest
import torch
import yaml
from test_notebooks import ROOT, run

import preflab
from preflab.policies import PolicyConfig, train_policy
from preflab.policies.offline import policy_training
from preflab.policies.offline.policy_training import Trainee, train_alike
from preflab.runs import batch, read_results

CONFIG = PolicyConfig(n_updates=30, batch_size=16, hidden_sizes=(8,))


@pytest.mark.parametrize("algorithm", ["iql", "td3bc", "cql", "bc"])
def test_a_run_gets_the_bits_that_it_would_alone(make_episodes, monkeypatch, algorithm):
    monkeypatch.setattr(policy_training, "BLOCK", 12)
    jobs = []
    for seed, sizes in enumerate([(8,), (8,), (4,), (8,)]):
        episodes = make_episodes(3 + seed, 8)
        jobs.append(
            (
                episodes,
                episodes.rewards * seed,
                replace(CONFIG, algorithm=algorithm, seed=seed, hidden_sizes=sizes),
            )
        )
    train_alike(runs := [Trainee(*job, evaluate=lambda _: torch.rand(1)) for job in jobs])
    for job, batched in zip(jobs, runs, strict=True):
        alone = train_policy(*job, evaluate=lambda _: torch.rand(1))
        torch.testing.assert_close(batched.policy.state_dict(), alone.policy.state_dict(), atol=0, rtol=0)
        assert [row[-1] for row in batched.loop.history] == alone.history["value"].tolist()


def test_a_run_that_draws_from_the_global_generator_stays_out(make_episodes):
    episodes = make_episodes()
    for options, joins in [({"algorithm": "td3bc"}, True), ({"actor_dropout": 0.1}, False)]:
        assert bool(Trainee(episodes, episodes.rewards, replace(CONFIG, **options)).if_batchable()) == joins


def test_a_study_groups_seeds_and_rewards_and_no_run_depends_on_the_others(make_episodes, tmp_path):
    data = str(preflab.save_episodes(tmp_path / "data", make_episodes()))
    shared = {"dataset": data, "n_updates": 260, "hidden_sizes": [8], "n_episodes": 0, "reward": "true"}
    step = {"stage": "offline_rl", "parameters": shared, "batch": 5}
    stages = {
        "true": step | {"grid": {"seed": [0, 1]}},
        "zero": step | {"parameters": shared | {"reward": "zero"}},
        "broken": step | {"parameters": shared | {"reward": "learned"}},  # it has no reward model
        "alone": step | {"parameters": shared | {"seed": 1}, "batch": 1},
        "own": step | {"grid": {"seed": [0, 1]}, "parameters": shared | {"algorithm": "awr:AWR"}},
    }
    (tmp_path / "study.yaml").write_text(yaml.dump({"version": 1, "stages": stages}))
    shutil.copy(ROOT / "examples/awr.py", tmp_path)
    out = tmp_path / "out"
    assert "6 finished, 1 failed" in run(tmp_path / "study.yaml", out, succeeds=False)
    shown = "".join(path.read_text() for path in out.glob("*/notebook.ipynb"))
    assert shown.count("runs as one batch") == shown.count("Training 3 runs as one batch") == 1
    assert shown.count("Resumed: 260 of 260") == 3
    batched, alone = (read_results(out / name).drop(columns="method") for name in ("true-seed=1", "alone"))
    pd.testing.assert_frame_equal(
        batched[alone.columns.drop("run", errors="ignore")], alone.drop(columns="run", errors="ignore")
    )


def test_work_is_handed_over_with_its_views_and_none_keeps_the_others_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_turn", turn := ExitStack())
    (place := tmp_path / f"0{batch.AWAITED}").touch()
    monkeypatch.setenv(batch.PLACE_VARIABLE, str(place))
    batch.join_batch(lambda: None, pytest.fail, *policy_training.HANDOVER)
    assert place.exists()

    torch.save(None, tmp_path / "1.work")
    monkeypatch.setenv(batch.PLACE_VARIABLE, str(place))
    weights, received = torch.zeros(2), []
    with turn:
        batch.join_batch(lambda: [weights, weights[1:]], received.extend, *policy_training.HANDOVER)
    (whole, view), _ = received
    whole += 1
    assert view.item() == 1 and {path.name for path in tmp_path.iterdir()} <= {"turn"}


FATAL = """
import os
from preflab.policies.offline.bc import BehaviourCloning

class Fatal(BehaviourCloning):
    period = 1

    def seed_noise(self, seed):
        if self.config.seed == 1:
            os._exit(1)
"""


def test_a_run_that_kills_its_kernel_fails_alone(make_episodes, tmp_path):
    data = str(preflab.save_episodes(tmp_path / "data", make_episodes()))
    shared = {"dataset": data, "n_updates": 3, "n_episodes": 0, "algorithm": "fatal:Fatal", "reward": "true"}
    step = {"stage": "offline_rl", "parameters": shared, "batch": 5, "grid": {"seed": [1, 0]}}
    (tmp_path / "study.yaml").write_text(yaml.dump({"version": 1, "stages": {"own": step}}))
    (tmp_path / "fatal.py").write_text(FATAL)
    assert "1 failed, 1 finished" in run(tmp_path / "study.yaml", tmp_path / "out", succeeds=False)
    assert len(read_results(tmp_path / "out/own-seed=0"))

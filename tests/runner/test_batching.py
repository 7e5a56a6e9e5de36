"""Which runs the scheduler starts together."""

import pytest
import yaml

from preflab.runner.job import Outcome
from preflab.runner.plan import plan_study
from preflab.runner.schedule import run_all
from preflab.runner.study_file import read_study


class Instant:
    """An executor with room for one batch, whose runs all succeed but `labels` of seed 2."""

    def __init__(self, size):
        self.size, self.batches, self.outcomes = size, [], {}

    def batch_size(self, run):
        return self.size

    def start(self, batch, launch_id):
        if has_room := not self.outcomes:
            self.batches.append([run.name for run in batch])
            self.outcomes = {
                x.name: Outcome("failed" if x.name == "labels-seed=2" else "finished") for x in batch
            }
        return has_room

    def collect(self, timeout):
        outcomes, self.outcomes = self.outcomes, {}
        return outcomes


def batches_of(study, folder, size):
    runs, executor = plan_study(read_study(study), {}, folder), Instant(size)
    assert len(run_all(runs, executor, "launch", lambda: None)) == len(runs)
    return [sorted(batch) for batch in executor.batches if len(batch) > 1]


@pytest.mark.parametrize(("size", "sizes"), [(1, []), (5, [3, 3, 5]), (9, [3, 8])])
def test_the_quickstarts_seeds_and_controls_wait_for_each_other(pytestconfig, tmp_path, size, sizes):
    batches = batches_of(pytestconfig.rootpath / "notebooks/studies/quickstart.yaml", tmp_path, size)
    assert sorted(map(len, batches)) == sizes
    assert (["bc-seed=0", "bc-seed=1", "bc-seed=2"] in batches) == (size > 1)


def test_a_run_is_not_held_for_one_that_needs_it(tmp_path):
    stages = {
        "first": {"stage": "offline_rl", "grid": {"seed": [0, 1]}},
        "play": {"stage": "rollouts", "inputs": {"actor": "first"}},
        "second": {"stage": "offline_rl", "inputs": {"dataset": "play"}},
    }
    (tmp_path / "study.yaml").write_text(yaml.dump({"version": 1, "stages": stages}))
    batches = batches_of(tmp_path / "study.yaml", tmp_path / "out", 9)
    assert batches == [["first-seed=0", "first-seed=1"], ["second-seed=0", "second-seed=1"]]

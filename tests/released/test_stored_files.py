"""What version 1 stored opens whole, and its training resumes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import released_files as programs
import torch
from test_notebooks import BIN, call, final, run

from preflab.runs import read_results
from preflab.runs.hashing import hash_inputs

# These sample as they go, so after the checkpoint another processor may take another path.
N_STEPS_BEFORE_SAMPLING = {programs.train_ppo: 1, programs.train_search: 2}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version1")
    shutil.unpack_archive(Path(__file__).with_name("version1.zip"), folder)
    # The environment's file may have been edited since, which would rightly make the stored runs stale.
    record = json.loads((folder / "interrupted/run.json").read_text())
    then, now = (
        x["env"]["released_files:Walk"]
        for x in (record["inputs"], hash_inputs(record["parameters"], ["env"]))
    )
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace(programs.MADE_IN, str(folder)).replace(then, now))
    return folder


@pytest.fixture
def expected(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    return json.loads(Path("expected.json").read_text())


def assert_alike(found, wanted):
    if isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            assert_alike(*pair)
    else:
        assert found == (pytest.approx(wanted, rel=1e-3, abs=1e-4) if isinstance(wanted, float) else wanted)


@pytest.mark.parametrize("reader", programs.READERS)
def test_a_stored_file_reads_as_it_did(reader, expected, monkeypatch):
    monkeypatch.delattr("preflab.lm.server.ServerBackend.generate")
    assert_alike(reader(), expected[reader.__name__])


@pytest.mark.parametrize("trainer", programs.TRAINERS)
def test_a_stored_checkpoint_resumes_as_it_did(trainer, expected):
    found, wanted = programs.resume(trainer), expected[trainer.__name__]
    assert len(found) == len(wanted)
    n_steps = N_STEPS_BEFORE_SAMPLING.get(trainer)
    np.testing.assert_allclose(found[:n_steps], wanted[:n_steps], rtol=0.01)


def test_an_interrupted_run_carries_on_in_its_folder(unpacked):
    path = unpacked / "interrupted/.scratch/checkpoint.pt"
    saved = torch.load(path, weights_only=True)
    saved["history"][0] = (250, None, "value_loss", 1234.0)  # which a fresh start would not give
    torch.save(saved, path)
    run("offline_rl", unpacked / "interrupted", **programs.INTERRUPTED)
    losses = read_results(unpacked / "interrupted").query("metric == 'value_loss'")
    assert (losses["value"].iloc[0], losses["step"].iloc[-1]) == (1234, 3900)
    assert final(unpacked / "interrupted")["return"] > 0


def test_a_stored_study_is_found_from_its_file(unpacked):
    done = call([BIN / "preflab", "status", "study"], unpacked, {})
    states = dict(line.split(maxsplit=1) for line in done.stdout.splitlines()[:-1])
    assert list(states) == [f"{step}-seed=0" for step in ("play", "labels", "reward", "policy")]
    # A run is redone where its notebook has changed since, and for no other cause.
    assert all(x == "finished" or "code changed" in x or "may change" in x for x in states.values()), states

"""Threads and precision follow from the size of the work."""

import json
import os
import subprocess
import sys

import pytest
import torch
from test_notebooks import ROOT

from preflab.nn import devices
from preflab.nn.encoders import Convolutions
from preflab.nn.ensemble import StackedMLP


def mlp(width):
    return StackedMLP(3, [20, width, width, 1], torch.Generator())


@pytest.mark.parametrize(
    ("network", "n_rows", "n_threads", "dtype"),
    [
        (mlp(64), 256, 1, torch.float32),
        (mlp(64), 100_000, 2, torch.float32),
        (mlp(256), 256, 2, torch.bfloat16),
        (Convolutions(1, seed=0), 32, 2, torch.bfloat16),
    ],
)
def test_small_work_gets_one_thread_and_fp32(monkeypatch, request, network, n_rows, n_threads, dtype):
    monkeypatch.setattr(devices, "has_native_bf16", lambda _: True)
    request.addfinalizer(lambda before=torch.get_num_threads(): torch.set_num_threads(before))  # noqa: B008
    torch.set_num_threads(2)
    with devices.threads_for(network, n_rows):
        assert torch.get_num_threads() == n_threads
    assert torch.get_num_threads() == 2
    assert devices.pick_dtype("auto", torch.device("cpu"), network) == dtype
    assert devices.pick_dtype("bf16", torch.device("cpu"), network) == torch.bfloat16


@pytest.mark.parametrize(("given", "policy"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")])
def test_idle_threads_sleep_unless_the_user_says_otherwise(given, policy):
    others = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    command = [sys.executable, "-c", "import os, preflab; print(os.environ['OMP_WAIT_POLICY'])"]
    assert subprocess.check_output(command, env=others | given, text=True).strip() == policy


def test_no_notebook_loads_torch_before_preflab_has_said_so():
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        code = "".join("".join(x["source"]) for x in json.loads(path.read_bytes())["cells"])
        assert "import torch" not in code.partition("import preflab")[0], path.name

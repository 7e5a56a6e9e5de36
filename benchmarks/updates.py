"""Updates per second on one core: at the quickstart's sizes, and at Uni-RLHF's for walker2d.

Against the plain versions, and against any peers that are given: the Python of an environment that has
d3rlpy or JAX, and the `lib` folder of another checkout. Each runs in a process of its own, in turns.
"""

import json
import os
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import torch
import typer

from preflab.nn.devices import has_native_bf16
from preflab.runs.provenance import hardware

SMALL = {"n_states": 8, "n_actions": 2, "width": 64}
LARGE = {"n_states": 17, "n_actions": 6, "width": 256}
# Each with the updates of one turn, which then takes several seconds.
CASES = {
    "small iql": {"algorithm": "iql", "n_updates": 3000, **SMALL},
    "iql": {"algorithm": "iql", "n_updates": 750, **LARGE},
    "td3bc": {"algorithm": "td3bc", "n_updates": 750, **LARGE},
    "cql": {"algorithm": "cql", "n_updates": 60, **LARGE},
}


def rate(python, script, case, lib="", **options):
    given = case | options
    variables = os.environ | {"OMP_NUM_THREADS": "1"} | ({"PYTHONPATH": str(lib)} if lib else {})
    command = [python, Path(__file__).with_name(f"updates_{script}.py"), json.dumps(given)]
    seconds = float(subprocess.check_output(command, text=True, env=variables).splitlines()[-1])
    return given.get("n_runs", 1) * given["n_updates"] / seconds


def main(
    repeats: int = 3,
    cases: list[str] = tuple(CASES),
    d3rlpy_python: Path | None = None,
    jax_python: Path | None = None,
    other_lib: Path | None = None,
):
    print(hardware())
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])

    for name in cases:
        case, ours = CASES[name], partial(rate, sys.executable, "torch")
        sides = {side: partial(ours, case, side=side) for side in ("fp32", "plain")}
        if case["width"] > 64 and has_native_bf16(torch.device("cpu")):
            sides["bf16"] = partial(ours, case, side="bf16")
        if other_lib:
            sides["the other checkout"] = partial(ours, case, other_lib, side="fp32")
        if d3rlpy_python and case["width"] > 64:
            sides["d3rlpy"] = partial(rate, d3rlpy_python, "d3rlpy", case)
        if jax_python and name != "cql":
            sides["JAX"] = partial(rate, jax_python, "jax", case, n_runs=1)
        if name == "small iql":
            sides["nine runs as one"] = partial(ours, case, side="fp32", n_runs=9, n_updates=1000)
        if jax_python and name == "small iql":
            sides["JAX, nine runs as one"] = partial(rate, jax_python, "jax", case, n_runs=9, n_updates=400)
        # Side after side in every turn, as a machine's speed drifts within minutes.
        turns = [{side: measure() for side, measure in sides.items()} for _ in range(repeats)]
        medians = {side: statistics.median(turn[side] for turn in turns) for side in sides}
        print(f"{name}:", ", ".join(f"{side} {own:.4g}" for side, own in medians.items()), flush=True)


if __name__ == "__main__":
    typer.run(main)

"""Seconds and peak memory of the plots stage on a made-up study of a million result rows.

The study has 5 methods, 8 tasks and 10 seeds. Half of each run's rows are final values by episode, and half
are curves. The stage reads it as one study folder, and then as its 400 run folders, as a study's report does.
"""

import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import typer

from preflab.files import write_json
from preflab.runs.provenance import hardware
from preflab.runs.results import write_results

METHODS, N_TASKS, N_SEEDS = ["bc", "zero", "scripted", "crowd", "true"], 8, 10


def run_rows(n_rows, skill, scale, rng):
    quarter, level = n_rows // 4, skill + rng.normal(0, 0.15)
    index = np.arange(quarter)
    returns, rise = level + rng.normal(0, 0.5, quarter), 1 - np.exp(-4 * (index // 5) / (quarter / 5))
    parts = [
        {"metric": "return", "unit": index, "value": scale * returns},
        {"metric": "solved", "unit": index, "value": 1.0 * (returns > 0.8)},
        {"metric": "return", "step": 50 * (index // 5), "unit": index % 5, "value": scale * rise * returns},
        {"metric": "loss", "step": 10 * index, "value": (1.1 - rise) * rng.gamma(20, 0.05, quarter)},
    ]
    return pd.concat(map(pd.DataFrame, parts)).astype({"unit": "Int64"})


def write_study(folder, n_rows):
    rng, frames, listed = np.random.default_rng(0), [], []
    grid = list(itertools.product(METHODS, range(N_TASKS), range(N_SEEDS)))
    for method, task, seed in grid:
        name = f"{method}-task={task}-seed={seed}"
        rows = run_rows(n_rows // len(grid), METHODS.index(method) / 4, 2.0**task, rng)
        rows = rows.assign(task=f"Task{task}-v0", method=method, seed=seed)
        rows = rows[["task", "method", "seed", "step", "unit", "metric", "value"]]
        write_results(rows, folder / name / "results.csv")
        parameters = {"method": method, "seed": seed, "env": f"Task{task}-v0", "env_kwargs": {}}
        record = {"stage": "offline_rl", "status": "finished", "parameters": parameters, "inputs": {}}
        write_json(folder / name / "run.json", {"version": 1, **record})
        write_json(folder / name / "study.json", {"version": 1, "run": name, "step": method, "varied": {}})
        frames.append(rows.assign(run=name))
        listed.append({"run": name, "step": method, "status": "finished"})
    write_results(pd.concat(frames), folder / "results.csv")
    write_json(folder / "runs.json", {"version": 1, "study": "made_up", "status": "finished", "runs": listed})
    return [str(folder / run["run"]) for run in listed]


def measure(results, out):
    options = ["-p", "results", json.dumps(results), "-p", "baseline", "bc", "-p", "oracle", "true"]
    command = [sys.executable, "-m", "preflab", "run", "plots", *options, "--out", str(out)]
    started, peak, cpu = time.perf_counter(), 0, {}
    runner = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while runner.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = [runner, *runner.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in processes))
            cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
        time.sleep(0.05)
    if runner.returncode:
        raise typer.Exit(runner.returncode)
    seconds = time.perf_counter() - started
    return f"{seconds:.1f} s, {sum(cpu.values()):.1f} CPU s, {peak / 1e9:.2f} GB at the peak with the runner"


def main(n_rows: int = 1_000_000):
    print(hardware())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = write_study(folder / "study", n_rows)
        print(f"{n_rows:,} rows in a study folder: {measure(str(folder / 'study'), folder / 'first')}")
        print(f"{n_rows:,} rows in {len(runs)} run folders: {measure(runs, folder / 'second')}")


if __name__ == "__main__":
    typer.run(main)

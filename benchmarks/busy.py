"""Stages when idle and beside one busy process, under plain papermill, where nothing limits threads."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import papermill
import typer

ROOT = Path(__file__).parents[1]
DOOR = ROOT.parent / "shared/data/door"
STAGES = {
    "reward_learning": {
        "dataset": str(DOOR / "door-human-v1.hdf5"),
        "labels": str(DOOR / "door-human-v1_human_labels"),
    },
    "offline_rl": {"dataset": str(DOOR / "door-human-v1.hdf5"), "reward": "true", "preset": "adroit"}
    | {"n_updates": 1000, "n_episodes": 0},
    "replies": {"n_prompts": 8, "max_new_tokens": 32},
}


def seconds_of(notebook, parameters):
    """Of the whole run, and of the cells that fit a reward."""
    with tempfile.TemporaryDirectory() as folder:
        started, given = time.perf_counter(), parameters | {"output_dir": f"{folder}/run"}
        done = papermill.execute_notebook(notebook, f"{folder}/done.ipynb", given, progress_bar=False)
    fits = [x for x in done.cells if "fit_reward(judged" in x.source or "cross_validate(judged" in x.source]
    fitting = sum(cell.metadata.papermill.duration for cell in fits)
    return f"{time.perf_counter() - started:.1f} s" + f" ({fitting:.1f} s to fit, with folds)" * bool(fits)


def main(stages: list[str] = tuple(STAGES), checkout: Path = ROOT):
    os.environ["PYTHONPATH"] = str(checkout / "lib")
    for stage in stages:
        job = checkout / f"notebooks/{stage}.ipynb", STAGES[stage]
        idle = seconds_of(*job)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                print(f"{stage}: idle {idle}; beside a busy process {seconds_of(*job)}", flush=True)
            finally:
                other.kill()


if __name__ == "__main__":
    typer.run(main)

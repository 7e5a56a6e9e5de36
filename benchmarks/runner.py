"""The runner's four targets, on a stage so small that the runner's own share is at its largest.

overhead  `preflab run` against plain papermill, for one stage and for the runs of a study
check     a finished study of 1,000 runs, which are copies of one real run
jobs      two jobs on two cores against one job on one core (Linux)
kills     the runner or a kernel killed at random moments, against an unbroken run
"""

import contextlib
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import nbformat
import psutil
import typer

from preflab.files import read_json, write_json
from preflab.runner.plan import Sweep
from preflab.runner.update import keep
from preflab.runs.hashing import hash_inputs
from preflab.runs.provenance import hardware

PARAMETERS = """\
output_dir: str | None = None
seed: int = 0
method: str = "walk"
source: str | None = None
results: list[str] = []
n_products: int = 0
"""
BODY = """\
rng = np.random.default_rng(seed)
start = sum(np.load(f"{path}/walk.npy")[-1] for path in [source, *results] if path)
walk = start + rng.normal(size=100).cumsum()
np.save(run.path("walk.npy"), walk)
for step in range(0, 100, 10):
    run.record("position", walk[step], step=step)
run.record_each("end", walk[-10:])
matrix = rng.normal(size=(300, 300))
for _ in range(n_products):
    matrix = np.tanh(matrix @ matrix / 10)
"""
PREFLAB = [sys.executable, "-m", "preflab"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def write_stage():
    code = nbformat.v4.new_code_cell
    cells = [
        code("import numpy as np\nimport preflab"),
        code(PARAMETERS, metadata={"tags": ["parameters"]}),
        code('run = preflab.start_run("walk", inputs=["source", "results"])'),
        code(BODY),
        code("run.finish()"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), "walk.ipynb")


def write_study(n_first, n_products=0, is_chain=False):
    """`n_first` runs. In a chain each feeds one more, and a last run collects those."""
    first = f"grid: {{seed: {list(range(n_first))}}}, parameters: {{n_products: {n_products}}}"
    steps = {"first": first}
    if is_chain:
        steps |= {"second": "inputs: {source: first}", "last": "collect: {results: second}"}
    lines = [f"  {name}: {{stage: walk.ipynb, {rest}}}\n" for name, rest in steps.items()]
    Path("study.yaml").write_text("version: 1\nstages:\n" + "".join(lines))


def study(out, jobs):
    return [*PREFLAB, "run", "study.yaml", "--out", out, "--jobs", str(jobs)]


def timed(command, expected=""):
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode or expected not in done.stdout:
        sys.exit(done.stdout[-3000:])
    return time.perf_counter() - started


def overhead(n_runs):
    ours, plain = [], []
    for seed in range(n_runs + 1):
        values = ["-p", "seed", str(seed), "-p", "output_dir"]
        ours.append(timed([*PREFLAB, "run", "walk.ipynb", *values, f"ours{seed}"]))
        plain.append(
            timed([sys.executable, "-m", "papermill", "walk.ipynb", "out.ipynb", *values, f"plain{seed}"])
        )
    alone, baseline = statistics.median(ours[1:]), statistics.median(plain[1:])  # the first warms the caches
    write_study(n_runs)
    within = timed(study("out", 1)) / n_runs
    print(f"plain papermill: {baseline:.2f} s a run")
    print(f"preflab run, one stage: {alone:.2f} s ({alone / baseline - 1:+.0%})")
    print(f"preflab run, a study of {n_runs}: {within:.2f} s a run ({within / baseline - 1:+.0%})")


def check(n_runs):
    timed([*PREFLAB, "run", "walk.ipynb", "--out", "real"])
    record = read_json(Path("real/run.json"))
    write_study(n_runs // 2, is_chain=True)
    runs = Sweep.of(Path("study.yaml"), {}, Path("out")).runs
    write_json(Path("out/runs.json"), {"version": 1, "study": "study", "status": "running", "runs": []})
    for run in runs:
        shutil.copytree("real", run.job.folder)
        inputs = hash_inputs(run.job.parameters, record["inputs"])
        write_json(run.job.folder / "run.json", record | {"parameters": run.job.parameters, "inputs": inputs})
        keep(run)
    skipped = f"{len(runs)} skipped"
    seconds = timed(study("out", 2), skipped)
    print(f"{len(runs):,} runs, checked and combined, as once at a study's end: {seconds:.1f} s")
    for label, command, expected in [
        ("preflab run", study("out", 2), skipped),
        ("preflab status", [*PREFLAB, "status", "out"], f"study: {len(runs):,} finished"),
    ]:
        seconds = statistics.median(timed(command, expected) for _ in range(3))
        print(f"{len(runs):,} finished runs, {label}: {seconds:.1f} s")


def jobs(n_runs, n_products):
    write_study(n_runs, n_products)
    process, seconds = psutil.Process(), {}
    cores = process.cpu_affinity()
    for count in (1, 2):
        process.cpu_affinity(cores[:count])  # which the runner and its kernels inherit
        seconds[count] = timed(study(f"out{count}", count))
    process.cpu_affinity(cores)
    ratio = seconds[1] / seconds[2]
    print(f"{n_runs} runs: {seconds[1]:.1f} s with one job, {seconds[2]:.1f} s with two ({ratio:.2f} times)")


def kills(n_kills):
    write_study(2, 100, is_chain=True)
    unbroken, expected = timed(study("unbroken", 2)), Path("unbroken/results.csv").read_bytes()
    rng, victims, statuses = random.Random(0), Counter(), []
    while victims.total() < n_kills:
        out = f"broken{len(statuses)}"
        while victims.total() < n_kills:
            with psutil.Popen(study(out, 2), **QUIET) as runner:
                time.sleep(rng.uniform(0, unbroken * 0.7))
                kind = "kernel" if victims.total() % 2 else "runner"
                with contextlib.suppress(psutil.NoSuchProcess):
                    while runner.poll() is None:
                        if candidates := runner.children() if kind == "kernel" else [runner]:
                            rng.choice(candidates).kill()
                            victims[kind] += 1
                            break
                        time.sleep(0.05)
                # After a kernel's death the other runs go on, which is part of the test.
                if runner.wait() == 0:
                    break
        timed(study(out, 2))
        statuses.append(Path(out, "results.csv").read_bytes() == expected)
    print(
        f"{victims['runner']} runners and {victims['kernel']} kernels killed: "
        f"{sum(statuses)} of {len(statuses)} studies resumed to the unbroken results.csv, byte for byte"
    )
    if not all(statuses):
        raise typer.Exit(1)


def main(parts: Annotated[list[str] | None, typer.Argument()] = None, small: bool = False):
    """PARTS are overhead, check, jobs and kills; by default all. --small only tries them."""
    sizes = {
        overhead: ([8], [1]),
        check: ([1000], [20]),
        jobs: ([12, 2000], [2, 10]),
        kills: ([20], [2]),
    }
    if unknown := set(parts or []) - {part.__name__ for part in sizes}:
        raise typer.BadParameter(f"There is no part {unknown.pop()!r}.")
    print(hardware())
    for part, size in sizes.items():
        if not parts or part.__name__ in parts:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                write_stage()
                part(*size[small])


if __name__ == "__main__":
    typer.run(main)

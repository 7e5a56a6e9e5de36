"""One study, run here, as emitted commands and on Ray, against one known results.csv."""

import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

TEXT = "$(touch hacked) `touch hacked`; '\"\\ {seed} é\n[a]"
ANYTHING = {1: [TEXT, 1e-09, None], "no": "007"}
STUDY = {
    "stages": {
        "first": {
            "stage": "toy",
            "grid": {"seed": [1, 2]},
            "parameters": {"anything": ANYTHING, "other": "[a, b]", "method": "123", "reward": "true"},
        },
        "report": {"stage": "toy", "collect": {"results": "first"}, "parameters": {"other": TEXT}},
    }
}
CHECKS = f"""\
assert os.environ["OMP_NUM_THREADS"] == "1" and os.path.isdir("notebooks")
if results:
    assert other == {TEXT!r}
else:
    assert (anything, other, method, reward) == ({ANYTHING!r}, "[a, b]", "123", "true")
"""
RESULTS = """\
task,method,seed,step,unit,metric,value,run
toy,123,1,,,total,2.0,first-seed=1
toy,123,2,,,total,3.0,first-seed=2
toy,report,0,,,total,6.0,report
"""
OUT = "it's {out} $HOME"
COMMAND = ("run", "demo", "--out", OUT)


@pytest.fixture
def study(project, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    project.write_stage(CHECKS)
    return project.write_study(yaml.safe_dump(STUDY))


@pytest.fixture
def cluster(monkeypatch):
    """The address of two real nodes, and the second's process."""
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    script = Path(__file__).with_name("ray_cluster.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # Not under tmp_path, which is too long for Ray's sockets.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen([sys.executable, script, folder], **pipes) as nodes,
    ):
        address, raylet = nodes.stdout.readline().split()
        yield address, psutil.Process(int(raylet))


def test_here(project, study):
    project.call(*COMMAND, "--jobs", "2")
    assert Path(OUT, "results.csv").read_text() == RESULTS


def test_emitted_commands(project, study):
    script = project.call(*COMMAND, "--emit")
    *commands, combine = [line for line in script.splitlines() if not line.startswith("#")]
    assert ["papermill" in shlex.split(command) for command in commands] == [True] * 3
    assert "3 missing" in project.call("combine", OUT, status=1)

    def execute(*lines):
        subprocess.run(["sh", "-e"], input="\n".join(lines), text=True, check=True, cwd="/")

    early = subprocess.run(commands[2], shell=True, capture_output=True, text=True)
    assert early.returncode and "needs first-seed=1, which has not finished" in early.stderr
    execute(commands[0])
    rest = project.call(*COMMAND, "--emit").splitlines()
    assert [line for line in rest if not line.startswith("#")] == [*commands[1:], combine]
    execute(*rest)
    assert Path(OUT, "results.csv").read_text() == RESULTS
    assert not Path("hacked").exists()
    assert "3 skipped" in project.call(*COMMAND)
    project.write_stage(CHECKS + "# changed")
    assert "first-seed=1 is stale" in project.call("combine", OUT, status=1)
    assert Path(OUT, "results.csv").read_text() == RESULTS


SBATCH = """#!/bin/sh
# Notes its options, and runs the array at once.
echo "$*" >> "$LOG"
for word; do case $word in --array=1-*) last=${word#*=1-} ;; esac; done
for index in $(seq "$last"); do SLURM_ARRAY_TASK_ID=$index sh -c "$word" >&2; done
echo "$(wc -l < "$LOG" | tr -d ' ');cluster"
"""


def test_a_slurm_array_for_each_step_waits_for_those_that_it_needs(project, study):
    Path("sbatch").write_text(SBATCH)
    Path("sbatch").chmod(0o755)
    variables = os.environ | {
        "PATH": f"{project.root}:{os.environ['PATH']}",
        "LOG": str(project.root / "log"),
    }
    script = project.call(*COMMAND, "--emit", "--slurm")
    subprocess.run(["sh", "-c", script, "submit", "--time=5"], check=True, cwd="/", env=variables)
    options = [line.split(" --time=5 ")[0].split()[2:] for line in Path("log").read_text().splitlines()]
    assert [(own[0], own[-1]) for own in options[1:]] == [
        ("--array=1-1", "--dependency=afterany:1"),
        ("--array=1-1", "--dependency=afterany:1:2"),
    ]
    assert options[0][0] == "--array=1-2" and Path(OUT, "results.csv").read_text() == RESULTS
    assert "Give both" in project.call(*COMMAND, "--slurm", status=1)


def test_a_cluster_that_loses_a_node(project, study, cluster):
    address, second_node = cluster
    command = (*COMMAND, "--ray", address, "-p", "first.fault", "hang")
    with project.start(*command) as runner:
        try:
            # Each node has one core, so each now has one of these.
            kernels = {project.hanging_kernel(f"{OUT}/first-seed={seed}") for seed in (1, 2)}
            for process in [second_node, *second_node.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):  # a kernel follows its worker by itself
                    process.kill()
            project.wait_until(lambda: "1 running, 1 interrupted" in project.call("status", OUT))
            Path("go").touch()
            output = runner.communicate(timeout=180)[0]
        finally:
            runner.kill()
    assert runner.returncode == 0, output
    assert len(kernels & {project.hanging_kernel(f"{OUT}/first-seed={seed}") for seed in (1, 2)}) == 1
    assert Path(OUT, "results.csv").read_text() == RESULTS

    project.write_study("stages:\n  a: {stage: toy, gpus: 1}")  # which only the lost node had
    with project.start("run", "demo", "--ray", address) as runner:
        assert "line 3 (stages.a.gpus): It asks for cores: 1 and gpus: 1" in runner.communicate()[0]


def test_an_unreachable_cluster_fails_within_seconds(project, study):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address, started = f"127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        assert f"{address} cannot be reached" in project.call(*COMMAND, "--ray", address, status=1)
    assert time.monotonic() - started < 10
    assert "HOST:PORT" in project.call(*COMMAND, "--ray", "no port", status=1)
    assert not Path(OUT).exists()

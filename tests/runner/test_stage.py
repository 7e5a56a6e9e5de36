import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
import pytest

CHECKS = """\
from preflab.progress import is_headless
assert anything == {1: ['{x} "\\\\', float("inf")], "b": "1e-3"} and (method, reward) == ("123", "true")
assert is_headless() and not get_ipython().history_manager.enabled
assert get_ipython().kernel.parent.transport == "ipc" and os.path.isdir("notebooks")
print("\\rtraining: 50%", file=sys.stderr, flush=True)
for line in range(2000):
    print(line, flush=True)
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_stage_runs_once_with_its_values_unchanged(project, monkeypatch):
    deep = project.root / ("deep" * 30)
    deep.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    project.write_stage(CHECKS)
    values = ["-p", "anything", """{1: ['{x} "\\', .inf], b: '1e-3'}""", "-p", "method", "123"]
    command = ["run", "toy", *values, "-p", "reward", "true", "-p", "rate", "-2", "--out", "a {b}"]
    output = project.call(*command)
    folder = project.root / "a {b}"
    assert output.splitlines()[-1] == str(folder / "report.html")
    assert "training: 50%" in output
    notebook = nbformat.read(folder / "notebook.ipynb", 4)
    nbformat.validate(notebook)
    assert "".join(output.get("text", "") for output in notebook.cells[-2].outputs).endswith("1998\n1999\n")
    assert "skipped" in project.call(*command)
    assert "seed was 0 and is now 1" in project.call(*command, "-p", "seed", "1", status=1)


def test_commands_that_run_nothing_do_not_import_nbformat(project):
    project.write_study("stages:\n  first: {stage: toy}\n")
    project.call("run", "demo", "--out", "out")
    for command in (["--help"], ["status", "out"], ["run", "demo", "--out", "out"]):
        traced = [sys.executable, "-X", "importtime", "-m", "preflab", *command]
        imports = subprocess.run(traced, check=True, capture_output=True, text=True).stderr
        assert "preflab.cli" in imports and "nbformat" not in imports


def test_plain_papermill_and_the_runner_share_the_default_folder(project):
    papermill = [sys.executable, "-m", "papermill", "notebooks/toy.ipynb", "out.ipynb", "-k", "python3"]
    subprocess.run(
        [*papermill, "-p", "hidden", "[64,64]", "-p", "rate", "2"], check=True, capture_output=True
    )
    [folder] = (project.root / "reports" / "runs").iterdir()
    assert json.loads((folder / "run.json").read_text())["parameters"]["hidden"] == [64, 64]
    # The finished run in that folder must not make a broken notebook look like a success.
    path = project.root / "notebooks" / "toy.ipynb"
    path.write_text(path.read_text().replace("import os,", "import absent, os,"))
    output = project.call("run", "toy", "-p", "hidden", "[64, 64]", "-p", "rate", "2.0", status=1)
    assert "No module named 'absent'" in output
    assert str(folder / ".next" / "traceback.txt") in output
    assert project.states("run", "toy", "-p", "hidden", "[64, 64]", "-p", "rate", "2", "--dry-run")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("fault", "raise", "RuntimeError: long"),
        ("fault", "exit", "sys.exit(0)"),
        ("fault", "die", "kernel died"),
        ("source", "gone", "gone does not exist"),
    ],
)
def test_a_failure_is_short_and_keeps_the_evidence(project, name, value, cause):
    output = project.call("run", "toy", "-p", name, value, "--out", "run", status=1)
    assert cause in output
    assert len(output.splitlines()) <= 25
    for file in (project.root / "run" / "traceback.txt", project.root / "run" / "notebook.ipynb"):
        assert str(file) in output
        assert file.stat().st_size
    assert json.loads(Path("run/run.json").read_text())["status"] == "failed"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_runner_owns_its_folder_and_takes_its_kernel_with_it(project, stop):
    command = ["run", "toy", "-p", "fault", "hang", "--out", "run"]
    with project.start(*command) as runner:
        try:
            kernel = project.hanging_kernel("run")
            assert "Another preflab run" in project.call(*command, status=1)
            os.kill(runner.pid, stop)
            assert "Traceback" not in runner.communicate(timeout=120)[0]
        finally:
            runner.kill()
    assert runner.returncode != 0
    project.wait_until(lambda: is_gone(kernel))
    assert project.states("status", "run") == {"run": "interrupted: it was stopped before its end"}

import re
import signal
import subprocess
import sys
import time

import nbformat
import pytest
from warm_kernels import call_main

PARAMETERS = """\
output_dir: str | None = None  # where the run goes
seed: int = 0  # of the random numbers
method: str = "toy"
source: str | None = None
other: str | None = None
results: list[str] = []
rate: float = 1.0
hidden: list[int] = [8]
reward: Literal["learned", "true"] = "learned"
anything: Any = None
fault: str = ""
"""
BODY = """\
files = [find_artifact(path, "n.txt") for path in [source, *results] if path]
total = seed + rate + sum(float(file.read_text()) for file in files)
run.path("n.txt").write_text(str(total))
run.record("total", total)
run.say(f"The total is {total}.")
if fault == "raise":
    raise RuntimeError("long\\n" * 100)
if fault == "exit":
    sys.exit(0)
if fault == "die":
    os.kill(os.getpid(), 9)
if fault == "hang":
    run.path("pid").write_text(str(os.getpid()))
    while not os.path.exists("go"):
        time.sleep(0.05)
"""


class Project:
    """A user's folder with the stage `toy`, which adds up its seed, its rate and its inputs."""

    def __init__(self, root):
        self.root = root
        (root / "notebooks" / "studies").mkdir(parents=True)
        self.write_stage()

    def write_stage(self, extra=""):
        code = nbformat.v4.new_code_cell
        cells = [
            nbformat.v4.new_markdown_cell("# Toy\n\nAdds *numbers* up. Nothing else."),
            code(
                "import os, sys, time\nfrom typing import Any, Literal\n"
                "import preflab\nfrom preflab.files import find_artifact"
            ),
            code(PARAMETERS, metadata={"tags": ["parameters"]}),
            code('run = preflab.start_run("toy", inputs=["source", "results"])'),
            code(BODY + extra),
            code("run.finish()"),
        ]
        kernel = {"name": "the-authors-conda", "display_name": "conda", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.root / "notebooks" / "toy.ipynb")

    def write_study(self, text):
        path = self.root / "notebooks" / "studies" / "demo.yaml"
        path.write_text("version: 1\n" + text)
        return path

    def start(self, *arguments):
        command = [sys.executable, "-m", "preflab", *arguments]
        # A suite that a shell started in the background ignores Ctrl-C, and would pass that on.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return subprocess.Popen(
            command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def call(self, *arguments, status=0):
        """The command's output. It runs in this process, which saves its imports."""
        has_succeeded, text = call_main(*arguments)
        assert has_succeeded == (status == 0), text
        return text

    def states(self, *arguments):
        """The table that `status` or `--dry-run` prints, as {run: "state: reason"}."""
        rows = [re.split(r"  +", line, maxsplit=2) for line in self.call(*arguments).splitlines()]
        return {name: ": ".join(rest) for name, *rest in rows if rest}

    @staticmethod
    def started(output):
        return sorted(re.findall(r"^(\S+): started", output, re.MULTILINE))

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    def hanging_kernel(self, folder):
        """Wait for the run with `fault: hang` to get there, and return its process id."""
        path = self.root / folder / "pid"
        return int(self.wait_until(lambda: path.exists() and path.read_text()))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)

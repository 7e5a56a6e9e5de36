import ast
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import preflab

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", preflab.__all__)
def test_every_public_name_loads(name):
    assert getattr(preflab, name).__name__ == name


def test_rolling_out_labeling_and_plotting_need_no_torch():
    code = "import sys, preflab.actors, preflab.feedback, preflab.plots; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_git_ignores_runs_but_not_the_source():
    paths = ["lib/preflab/new.py", "lib/preflab/runs/new.py", "reports/runs/a"]
    ignored = subprocess.check_output(["git", "check-ignore", "--no-index", *paths], cwd=ROOT, text=True)
    assert ignored.split() == ["reports/runs/a"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_clean_and_explain_their_parameters(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    (source,) = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    lines = {node.target.id: source.splitlines()[node.lineno - 1] for node in ast.parse(source).body}
    assert {"output_dir", "seed", "method"} <= set(lines)
    assert all("  # " in line for line in lines.values())

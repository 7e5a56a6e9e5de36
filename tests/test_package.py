import ast
import inspect
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nbformat
import public_api
import pytest

import preflab
from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.feedback import ask, make_teacher, sample_queries

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", preflab.__all__)
def test_every_public_name_loads(name):
    assert getattr(preflab, name).__name__ == name


def test_the_manual_lists_what_is_exported_and_all_that_the_notebooks_import():
    listed = public_api.listed()
    assert (public_api.exported() | public_api.imported_by_notebooks()) - listed == set()
    assert all(public_api.resolve(name) is not None for name in listed)


def test_no_two_modules_share_a_name():
    names = Counter(path.name for path in (ROOT / "lib").rglob("[!_]*.py"))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_the_code_that_a_notebook_shows_by_name_is_there(path):
    for name in re.findall(r'show_source\("(.*?)"', "".join(x.source for x in public_api.code_cells(path))):
        assert "def " in inspect.getsource(pkgutil.resolve_name(name))


def test_rolling_out_labeling_and_plotting_need_no_torch():
    modules = "sys, preflab.actors, preflab.hindsight, preflab.feedback, preflab.plots"
    code = f"import {modules}; print('torch' in sys.modules)"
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


def test_the_documented_parts_work(tmp_path, monkeypatch):
    source = (ROOT / "docs/own-parts.md").read_text().split("```python")[1].split("```")[0]
    (tmp_path / "my_parts.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    episodes = roll_out(EnvRecipe("CartPole-v1"), "my_parts:Balancer", 10)
    labels = ask(make_teacher("my_parts:PrefersUpright", episodes), sample_queries(episodes, 20, 10))
    assert (len(labels), {label.value for label in labels}) == (20, {"left", "right"})

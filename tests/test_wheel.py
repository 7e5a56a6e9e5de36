"""The wheel, built from the sdist as an installer does, and used from another folder."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked in it."""
    work = tmp_path_factory.mktemp("wheel")
    (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(work))
    with tarfile.open(sdist) as archive:
        archive.extractall(work / "source", filter="data")
    (source,) = (work / "source").iterdir()
    (source / "notebooks/.ipynb_checkpoints").mkdir()
    (source / "notebooks/.ipynb_checkpoints/plots-checkpoint.ipynb").write_text("{}")
    (wheel,) = WheelBuilder(str(source)).build(directory=str(work), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(work / "site")
    return work / "site"


def contents(folder, prefix=""):
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {
        prefix + path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def preflab(site, folder, *arguments):
    command, environment = [sys.executable, "-m", "preflab", *arguments], {"PYTHONPATH": str(site)}
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_holds_the_package_and_the_notebooks_and_nothing_else(site):
    shipped = contents(site / "preflab")
    assert shipped == contents(ROOT / "lib/preflab") | contents(ROOT / "notebooks", "notebooks/")
    assert {"notebooks/studies/quickstart.yaml", "widgets/page/app.js", "hindsight/prompts.yaml"} < set(
        shipped
    )
    assert not list(site.rglob(".*"))
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["preflab"]


def test_its_studies_are_found_and_copied_from_anywhere(site, tmp_path):
    assert "learned_reward" in preflab(site, tmp_path, "list", "quickstart")
    (tmp_path / "mine/notebooks").mkdir(parents=True)
    (tmp_path / "mine/notebooks/plots.ipynb").write_text("edited")
    assert str(site / "preflab/notebooks") in preflab(site, tmp_path, "init", "mine")
    assert contents(tmp_path / "mine/notebooks") == contents(ROOT / "notebooks") | {"plots.ipynb": b"edited"}


def test_a_users_notebook_is_a_stage_beside_the_shipped_ones(site, tmp_path):
    manual = (ROOT / "docs/studies.md").read_text().split("## Your own stage")[1]
    sources = [block.split("```")[0] for block in manual.split("```python\n")[1:4]]
    empty = {"cell_type": "code", "execution_count": None, "outputs": []}
    cells = [
        empty | {"source": source, "metadata": {"tags": ["parameters"] * (index == 1)}}
        for index, source in enumerate(sources)
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/lengths.ipynb").write_text(json.dumps(notebook))
    (tmp_path / "mine.yaml").write_text(
        "version: 1\n"
        "stages:\n"
        "  play: {stage: rollouts, parameters: {env: Taxi, n_episodes: 2, max_episode_steps: 3}}\n"
        "  count: {stage: lengths, inputs: {dataset: play}}\n"
        "report: count\n"
    )
    report = Path(preflab(site, tmp_path, "run", "mine.yaml").strip())
    assert "The longest episode has 3 steps." in report.read_text()

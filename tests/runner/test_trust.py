"""A study's runs are current only if they are, and nothing of the user's is lost."""

import json
import re
import shutil
import subprocess

import nbformat
import pytest

from preflab import stats
from preflab.errors import InputWarning
from preflab.runs import read_results

STUDY = """
stages:
  first: {stage: toy, parameters: {source: data/n.txt}}
  second: {stage: toy, inputs: {source: first}}
report: second
"""
# By none of the declared inputs: one of our readers, Python's open, and an import.
OTHER_ROUTES = """
import matplotlib.pyplot as plt
from preflab.protocols import load_reference
if method == "second":
    find_artifact("elsewhere.txt", "n.txt"), open("config.txt").read(), load_reference("part:helper")
    os.listdir("data")
    run.show(plt.subplots()[0], "figure")
"""


def write(root, **files):
    for name, text in files.items():
        (path := root / name.replace("__", "/").replace("_", ".")).parent.mkdir(exist_ok=True)
        path.write_text(text)


def test_what_a_study_read_and_ran_is_followed_wherever_it_is_copied(project, monkeypatch, tmp_path_factory):
    root, away = project.root, tmp_path_factory.mktemp("away")
    write(
        root, data__n_txt="1", elsewhere_txt="1", config_txt="1", part_py="import helper", helper_py="x = 1"
    )
    project.write_stage(OTHER_ROUTES)
    write(root, early_txt="1")
    path = root / "notebooks/toy.ipynb"
    path.write_text(path.read_text().replace("run = preflab", "open('early.txt').read(); run = preflab"))
    project.write_study(STUDY)
    project.call("run", "demo", "--out", "out")
    finished = {"first": "finished", "second": "finished"}

    shutil.copytree(root / "out", away / "copy")
    shutil.copytree(root, away / "project")
    assert project.started(project.call("run", "demo", "--out", str(away / "copy"))) == []
    monkeypatch.chdir(away)
    for folder in (root / "out", "copy", "project/out"):
        assert project.states("status", str(folder)) == finished
        for name in finished:
            assert project.states("status", f"{folder}/{name}") == {name: "finished"}
    write(away / "project", config_txt="2")
    assert project.states("status", "project/out")["second"] == "stale: the input config.txt changed"
    monkeypatch.chdir(root)

    write(root, data__more_txt="1")
    assert project.states("status", "out")["second"] == "stale: the input data/ changed"
    (root / "data/more.txt").unlink()
    write(root, early_txt="2")
    assert project.states("status", "out")["first"] == "stale: the input early.txt changed"
    write(root, early_txt="1", elsewhere_txt="2")
    assert project.states("status", "out")["second"] == "stale: the input elsewhere.txt changed"
    write(root, elsewhere_txt="1", helper_py="x = 22")
    assert project.states("status", "out") == finished | {
        "second": "finished: made with other code: helper.py"
    }
    output = project.call("run", "demo", "--out", "out")
    assert "second: made with other code: helper.py" in output
    assert "--redo-other-code" in output
    assert project.started(output) == []

    write(root / "out", figures__mine_png="the user's")
    assert project.started(project.call("run", "demo", "--out", "out", "--redo-other-code")) == ["second"]
    assert sorted(path.name for path in (root / "out/figures").iterdir()) == ["figure.png", "mine.png"]
    assert project.states("status", "out") == finished
    page = (root / "out/report.html").read_text()
    assert re.search(r"Study demo · \d{4}-\d\d-\d\d · no commit", page)
    assert "href" not in page

    monkeypatch.setattr("preflab.runner.run_state.hash_package", lambda: "edited")
    assert project.states("status", "out")["first"] == "finished: made with other code: preflab"


def test_a_finished_run_stands_when_its_rerun_fails(project):
    project.call("run", "toy", "--out", "out")
    visible = lambda: {path: path.read_bytes() for path in project.root.glob("out/[!.]*")}  # noqa: E731
    before = visible()
    project.write_stage("raise RuntimeError('a slip')")
    assert "out/.next/traceback.txt" in project.call("run", "toy", "--out", "out", status=1)
    assert visible() == before
    project.write_stage("run.record('more', 1)")
    project.call("run", "toy", "--out", "out")
    assert list(read_results("out")["metric"]) == ["total", "more"]
    assert b"'more'" in visible()[project.root / "out/notebook.ipynb"]
    assert not (project.root / "out/.next").exists()
    assert "skipped" in project.call("run", "toy", "--out", "out")


@pytest.mark.parametrize("name", ["notebook.ipynb", "traceback.txt"])
def test_a_folder_with_the_users_file_of_our_name_is_refused(project, name):
    write(project.root, **{f"out__{name}": "the user's"})
    assert name in project.call("run", "toy", "--out", "out", status=1)
    assert [path.read_text() for path in (project.root / "out").iterdir()] == ["the user's"]


def test_saved_edits_of_a_shipped_notebook_are_named(project):
    project.call("init", ".")
    project.write_study("stages: {policy: {stage: offline_rl, parameters: {batch_size: 8}}}")
    assert "Warning" not in project.call("run", "demo", "--dry-run")
    path = project.root / "notebooks/offline_rl.ipynb"
    edited = path.read_text().replace("int = 10000", "int = 5").replace("int = 256", "int = 4")
    path.write_text(edited.replace("# algorithm = My", "algorithm = My"))
    output = project.call("run", "demo", "--dry-run")
    assert "n_updates = 5 (it was 10000); algorithm = MyAlgorithm (in a later cell)." in output
    assert "batch_size" not in output


def test_saved_edits_of_a_committed_notebook_are_named_in_the_report(project):
    project.write_study("stages: {only: {stage: toy}}")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m first"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    notebook = nbformat.read(path := project.root / "notebooks/toy.ipynb", 4)
    notebook.cells[2].source = notebook.cells[2].source.replace("1.0", "0.5")
    nbformat.write(notebook, path)
    assert "rate = 0.5 (it was 1.0)" in project.call("run", "demo", "--out", "out")
    page = (project.root / "out/report.html").read_text()
    assert "rate = 0.5 (it was 1.0)" in page
    assert re.search("commit [0-9a-f]{10}-dirty", page)


def test_a_count_past_all_reason_is_refused_before_a_kernel_starts(project):
    assert "10,000,000,000 at most" in project.call(
        "run", "rollouts", "-p", "n_episodes", str(10**12), status=1
    )


def fake_run(folder, seed, **parameters):
    inputs = {name: {x: "0"} for name, x in parameters.items() if isinstance(x, str)}
    parameters |= {"seed": seed, "method": "iql", "output_dir": str(folder)}
    record = {"version": 1, "stage": "toy", "status": "finished", "parameters": parameters, "inputs": inputs}
    rows = f"task,method,seed,step,unit,metric,value\nmaze,iql,{seed},,,return,{seed}"
    write(folder, run_json=json.dumps(record), results_csv=rows)
    return str(folder)


def test_runs_of_one_method_are_pooled_only_where_their_settings_agree(tmp_path):
    data = [fake_run(tmp_path / f"data{seed}", seed, noise=noise) for seed, noise in enumerate([0, 0, 0, 1])]
    runs = [
        fake_run(tmp_path / f"run{seed}", seed, rate=rate, dataset=data[seed])
        for seed, rate in enumerate([1, 1, 2, 1])
    ]

    def groups(chosen, by=()):
        scores = stats.final_scores(read_results([runs[index] for index in chosen]), by)
        return dict(zip(scores["group"], scores["mean"], strict=True))

    assert groups([0, 1]) == {"iql": 0.5}
    with pytest.warns(InputWarning, match="differ in rate"):
        assert groups([0, 1, 2]) == {"iql, rate=1": 0.5, "iql, rate=2": 2}
        assert groups([0, 1, 2], ["method"]) == {"iql": 1}
    with pytest.warns(InputWarning, match="differ in dataset"):
        assert list(groups([0, 1, 3]).values()) == [0.5, 3]

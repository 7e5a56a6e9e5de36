"""The plots notebook on a real study, in which one run fails and blocks the report."""

import hashlib
import json
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from made_up_results import results
from test_notebooks import run

METHOD = "<i>$ours$</i> & 5%"
PARAMETERS = """\
labels: str | None = None
seed: int = 0
method: str = "reward"
output_dir: str | None = None
"""
BODY = """\
import preflab

run = preflab.start_run("toy", inputs=["labels"])
assert seed != 2
if method != "reward":
    run.record_each("return", [10 + seed, 12 + seed])
run.finish()
"""
STUDY = f"""\
version: 1
stages:
  reward: {{stage: toy.ipynb, parameters: {{labels: votes.csv}}}}
  policy:
    stage: toy.ipynb
    inputs: {{labels: reward}}
    grid: {{seed: [1, 2]}}
    parameters: {{method: "{METHOD}"}}
  report: {{stage: plots, collect: {{results: [policy]}}}}
report: report
"""


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    def preflab_run(*arguments):
        command = [sys.executable, "-m", "preflab", "run", *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300).stderr

    folder, cell = tmp_path_factory.mktemp("plots"), nbformat.v4.new_code_cell
    cells = [cell(PARAMETERS, metadata={"tags": ["parameters"]}), cell(BODY)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "toy.ipynb")
    (folder / "study.yaml").write_text(STUDY)
    (folder / "votes.csv").write_text("query_id,annotator,label\n")
    results({"theirs": [[1, 2], [3, 4], [5, 6], [7, 8]]}, task="toy").to_csv(folder / "old.csv", index=False)
    output = preflab_run("study.yaml", "--out", "study")
    output += preflab_run(
        "plots", "-p", "results", "[study, old.csv]", "-p", "export", "[svg, tex]", "--out", "drawn"
    )
    assert (folder / "drawn/report.html").is_file(), output
    return folder / "drawn"


def test_the_report_shows_what_is_missing_and_keeps_names_as_text(drawn):
    summary = pd.read_csv(drawn / "summary.csv")[["group", "mean", "n_seeds"]]
    assert summary.to_numpy().tolist() == [[METHOD, 12, 1], ["theirs", 4.5, 4]]
    page = (drawn / "report.html").read_text()
    for text in ["2 runs did not finish", "Only 1 to 4 seeds", "policy-seed=2", "1 of 4", "&lt;i&gt;$ours$"]:
        assert text in page
    assert "<i>" not in page
    assert (
        r"\$ours\$\textless{}/i\textgreater{} \& 5\%" in (drawn / "exports/comparison_table.tex").read_text()
    )


def test_every_figure_leads_back_to_its_runs_and_labels(drawn):
    record = json.loads((drawn / "provenance.json").read_text())
    files = {name: digest for own in record["exhibits"].values() for name, digest in own["files"].items()}
    made = [*drawn.glob("figures/*"), *drawn.glob("exports/*")]
    assert files == {f"{p.parent.name}/{p.name}": hashlib.sha256(p.read_bytes()).hexdigest() for p in made}
    assert {"exports/aggregates.svg", "exports/improvement.svg", "exports/table.tex"} <= set(files)
    used = record["exhibits"]["scores"]["runs"]
    assert used == ["../study/policy-seed=1", "../old.csv"]
    policy = record["runs"][used[0]]
    assert policy["parameters"]["seed"] == 1
    (labels,) = record["runs"][policy["inputs"][0]["run"]]["inputs"]
    assert labels["path"].endswith("votes.csv")
    assert labels["sha256"] == hashlib.sha256((drawn.parent / "votes.csv").read_bytes()).hexdigest()
    assert record["unfinished"] == {"policy-seed=2": "failed", "report": "blocked"}


def test_a_task_scaled_by_an_unclear_gap_is_named_though_a_run_is_missing(tmp_path):
    floor = [[0.0], [1.0], [2.0]]
    wide = results({"floor": floor, "ours": floor, "top": [[20.0], [21.0], [22.0]]}, task="wide")
    narrow = results({"floor": floor, "ours": floor, "top": [[2.0], [0.0], [2.0]]}, task="narrow")
    rows = pd.concat([wide, narrow])
    rows[(rows["task"] == "wide") | (rows["method"] != "ours")].to_csv(tmp_path / "all.csv", index=False)
    run("plots", tmp_path / "drawn", results="all.csv", baseline="floor", oracle="top", export=[])
    assert "The gap that sets the scale is not clear on narrow." in (tmp_path / "drawn/report.md").read_text()

"""The real notebooks and studies on real kernels, with tiny parameters."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from warm_kernels import call_warm

import preflab
from preflab.data import Dialogue, Label, LabelWriter, Message, Query
from preflab.errors import InputWarning
from preflab.feedback import labelled_dataset, training_labels
from preflab.runs import read_results

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent


def options_for(parameters):
    return [text for name, value in parameters.items() for text in ("-p", name, str(value))]


def call(command, folder, parameters):
    """In a new process, whose kernels start as a user's do."""
    command = [*command, *options_for(parameters)]
    environment = os.environ | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, env=environment, text=True, timeout=800, **merged)


def run(name, out, succeeds=True, **parameters):
    has_succeeded, output = call_warm(out.parent, "run", name, "--out", out, *options_for(parameters))
    assert has_succeeded == succeeds, output
    return output


def papermill(name, out, **parameters):
    command = [BIN / "papermill", ROOT / "notebooks" / f"{name}.ipynb", out.with_suffix(".ipynb")]
    done = call(command, out.parent, parameters | {"output_dir": out})
    assert done.returncode == 0, done.stdout


def final(folder):
    rows = read_results(folder)
    return rows[rows["step"].isna()].groupby("metric")["value"].mean().to_dict()


def assert_released_metrics(case, folder):
    released = json.loads((ROOT / "tests/released/metrics.json").read_text())[case].split()
    assert set(released) <= set(read_results(folder)["metric"])


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    out = tmp_path_factory.mktemp("quickstart") / "study"
    tiny = {"seeds": [0], "n_demonstrations": 20, "num_query": 60, "n_updates": 20, "n_episodes": 2}
    tiny |= {"n_evaluations": 1, "n_curve_episodes": 1}
    done = call([BIN / "preflab", "run", "quickstart", "--out", out], out.parent, tiny)
    assert done.returncode == 0 and done.stdout.splitlines()[-1].endswith("report.html"), done.stdout
    assert "started" not in run("quickstart", out, **tiny)
    return out


def test_quickstart_reports_four_methods_with_clips(quickstart):
    rows = read_results(quickstart)
    returns = rows[(rows["metric"] == "return") & rows["step"].isna()].groupby("method").size().to_dict()
    assert returns == {"bc": 2, "demonstrations": 20, "learned_reward": 2, "true_reward": 2, "zero_reward": 2}
    assert {"length", "n_labels", "tie_rate", "heldout_accuracy", "train_seconds"} <= set(rows["metric"])
    assert {label.annotator for label in preflab.load_labels(quickstart / "labels-seed=0")} == {"scripted"}
    assert "no effect" not in "".join(path.read_text() for path in quickstart.glob("*/run.json"))
    page = (quickstart / "report.html").read_text()
    assert page.index("learned reward has a mean return") < page.index("image/png") < page.index("image/gif")
    assert_released_metrics("rollouts", quickstart / "demonstrations-seed=0")
    assert_released_metrics("labeling", quickstart / "labels-seed=0")
    assert_released_metrics("reward_learning", quickstart / "reward-seed=0")
    assert_released_metrics("offline_rl", quickstart / "learned_reward-seed=0")


def test_label_budget_compares_samplers_and_teachers(tmp_path):
    tiny = {"seeds": [0], "budgets": [10], "n_demonstrations": 10, "n_test_pairs": 20, "n_updates": 2}
    run("label_budget", tmp_path / "study", n_episodes=1, answers="noisy", contrast=["sampler"], **tiny)
    rows = read_results(tmp_path / "study")
    samplers = sorted(rows.loc[rows["metric"] == "heldout_accuracy", "sampler"])
    assert samplers == ["disagreement", "information_gain", "random"]
    page = (tmp_path / "study/report.md").read_text()
    assert "Changing the sampler from random to information gain cannot be tested with one seed" in page
    assert "| Information gain - random at labels = 10 |" in page


def test_start_here_under_plain_papermill(tmp_path):
    papermill("start_here", tmp_path / "run", n_episodes=20, num_query=50, n_updates=10)
    assert set(final(tmp_path / "run")) == {"heldout_accuracy", "return"}
    returns = read_results(tmp_path / "run").query("metric == 'return'")
    assert returns.groupby("method")["unit"].nunique().to_dict() == {"bc": 20, "learned_reward": 20}
    assert_released_metrics("start_here", tmp_path / "run")


def test_a_saved_policy_plays(quickstart, tmp_path):
    policy = quickstart / "bc-seed=0"
    papermill(
        "rollouts",
        tmp_path / "run",
        env_kwargs="{continuous: true}",
        actor=policy,
        n_episodes=2,
        max_episode_steps=5,
        clips=False,
    )
    assert final(tmp_path / "run")["length"] == 5
    assert not list((tmp_path / "run").rglob("*.gif"))


def test_headless_labeling_waits_for_people_and_then_counts_their_labels(quickstart, tmp_path):
    out, folder = tmp_path / "run", tmp_path / "people"
    options = {"dataset": quickstart / "demonstrations-seed=0", "labels": folder, "teacher": "human"}
    options |= {"num_query": 6, "len_query": 5, "n_gold": 2}
    run("labeling", out, **options)
    assert "Waiting for people" in (out / "report.md").read_text()
    assert (out / "figures/preview.png").is_file()
    assert final(out) == {"n_labels": 0}
    assert len(training_labels(out)) == 0

    query_id = list(preflab.load_labels(folder).queries)[-1]
    LabelWriter(folder).add(labels=[Label(query_id=query_id, annotator="me", value="tie", source="person")])
    with pytest.warns(InputWarning, match="lacks 1 new or changed label in"):
        training_labels(out)
    before = {path: path.read_bytes() for path in folder.glob("*.jsonl")}
    run("labeling", out, **options)
    assert labelled_dataset(out) == str(options["dataset"])
    assert final(out) == {"n_labels": 1, "tie_rate": 1, "skip_rate": 0}
    assert {path: path.read_bytes() for path in folder.glob("*.jsonl")} == before


def test_labels_alone_are_analysed_and_exclusions_reach_training(tmp_path):
    table, out = tmp_path / "votes.csv", tmp_path / "run"
    rows = ["007;<b>a</b>;left", "007;=b;Left", "007;c;right", "1e3;<b>a</b>;right", "1e3;c;left"]
    table.write_text("\n".join(["query_id;annotator;label", *rows]))
    replies = tuple(Dialogue((Message("assistant", text),)) for text in ("first", "second"))
    LabelWriter(tmp_path / "store").add(queries=[Query(id=name, items=replies) for name in ("007", "1e3")])
    run("labeling", out, labels=table, queries=tmp_path / "store", exclude=["c"], export=["trl"])
    exported = map(json.loads, (out / "trl.jsonl").read_text().splitlines())
    assert [record["chosen"][0]["content"] for record in exported] == ["first", "second"]
    consensus = pd.read_csv(out / "consensus.csv", dtype={"query_id": str})
    assert consensus[["query_id", "label", "n_votes"]].to_numpy().tolist() == [
        ["007", "left", 2],
        ["1e3", "right", 1],
    ]
    assert "<b>a</b>" not in (out / "report.html").read_text()
    assert (
        len(preflab.load_labels(out)),
        len(training_labels(out, "single")),
        len(training_labels(out)),
    ) == (5, 3, 2)
    assert_released_metrics("labeling, several annotators", out)


def test_labels_of_another_dataset_are_refused_briefly(quickstart, make_episodes, tmp_path):
    dataset, out = preflab.save_episodes(tmp_path / "other", make_episodes()), tmp_path / "run"
    output = run("reward_learning", out, succeeds=False, dataset=dataset, labels=quickstart / "labels-seed=0")
    assert "belong to another dataset" in output
    assert len(output.splitlines()) <= 25
    assert "Traceback" in (out / "traceback.txt").read_text()
    assert json.loads((out / "run.json").read_text())["status"] == "failed"
    # The failed run made nothing, so a corrected command may have its folder.
    assert "no_labels does not exist" in run(
        "reward_learning", out, False, dataset=dataset, labels="no_labels"
    )
    output = run(
        "labeling", tmp_path / "analysis", False, dataset=dataset, labels=quickstart / "labels-seed=0"
    )
    assert "belong to another dataset" in output


@pytest.mark.parametrize(
    ("stage", "parameters", "name"),
    [
        ("labeling", {"rubric": "Be brief."}, "rubric"),
        ("labeling", {"teacher": "human", "mistake": 0.1}, "mistake"),
        ("offline_rl", {"algorithm": "cpl", "expectile": 0.9}, "expectile"),
    ],
)
def test_a_parameter_that_cannot_apply_is_refused(tmp_path, stage, parameters, name):
    assert f"{name} cannot apply" in run(stage, tmp_path / "run", False, **parameters)


def test_a_notebook_whose_variant_is_switched_on_runs_in_batch_and_is_then_skipped(quickstart, tmp_path):
    source = (ROOT / "notebooks/labeling.ipynb").read_text()
    (tmp_path / "mine.ipynb").write_text(source.replace("# sampler = my_sampler", "sampler = my_sampler"))
    options = {"dataset": quickstart / "demonstrations-seed=0", "num_query": 10, "len_query": 5}
    options["reward_model_path"] = quickstart / "reward-seed=0"
    run("mine.ipynb", out := tmp_path / "run", **options)
    assert json.loads((out / "run.json").read_text())["parameters"]["sampler"] == "__main__:my_sampler"
    assert "skipped" in run("mine.ipynb", out, **options)

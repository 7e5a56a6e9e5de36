import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from preflab.runs import read_results
from preflab.runs.provenance import usable_cores

STUDY = """\
stages:
  first: {stage: toy, grid: {seed: [1, 2]}}
  report: {stage: toy, collect: {results: first}, parameters: {rate: 10}}
report: report
"""
RESULTS = """\
task,method,seed,step,unit,metric,value,run
toy,first,1,,,total,2.0,first-seed=1
toy,first,2,,,total,3.0,first-seed=2
toy,report,0,,,total,15.0,report
"""
COMMAND = ("run", "demo", "--out", "out", "--jobs", "2")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_a_study_redoes_only_what_changed(project):
    project.write_stage('run.show(b"GIF89a", "clip")')
    project.write_study(STUDY)
    assert project.call(*COMMAND).splitlines()[-1] == str(project.root / "out" / "report.html")
    assert Path("out/results.csv").read_text() == RESULTS
    markdown, page = Path("out/report.md").read_text(), Path("out/report.html").read_text()
    assert markdown.startswith(Path("out/report/report.md").read_text())
    assert "| first-seed=1 | finished |" in markdown
    assert "data:image/gif" in page
    assert Path("out/figures/clip.gif").exists()

    # It comes back with the same content, so the run that needs it stands.
    Path("out/first-seed=2/n.txt").unlink()
    assert project.states("status", "out")["first-seed=2"] == "stale: n.txt is missing"
    assert project.started(project.call(*COMMAND)) == ["first-seed=2"]
    assert Path("out/.replaced/first-seed=2.1/results.csv").exists()

    assert project.started(project.call(*COMMAND, "-p", "first.seed", "1")) == ["report"]
    assert list(read_results("out").value) == [2, 12]
    assert project.call("status", "out").splitlines()[-1] == "demo: 2 finished"


def test_status_and_a_dry_run_say_why_a_run_is_due(project):
    Path("n.txt").write_text("1")
    study = "stages: {only: {stage: toy, parameters: {source: n.txt}}}"
    project.write_study(study)
    assert project.states(*COMMAND, "--dry-run") == {"only": "pending: it has not started"}
    assert not Path("out").exists()
    project.call(*COMMAND)
    assert project.call(*COMMAND, "--dry-run").startswith("0 of 1 would run")

    # A folder of release 0.1.0 has no attempts, runners, command or summary.
    Path("out/only/.attempt.json").unlink()
    shutil.rmtree("out/.runners")
    record = json.loads(Path("out/runs.json").read_text())
    del record["command"], record["summary"]
    Path("out/runs.json").write_text(json.dumps(record))
    assert project.states("status", "out") == {"only": "finished"}
    assert "1 skipped" in project.call(*COMMAND)

    def reason():
        before, states = snapshot(), project.states("status", "out")
        assert states == project.states(*COMMAND, "--dry-run")
        assert snapshot() == before
        return states["only"]

    Path("n.txt").write_text("5")
    assert reason() == "stale: the input source changed"
    project.write_stage("run.record('total', total + 100)")
    assert reason() == "stale: the notebook's code changed"
    project.write_study(study.replace("n.txt", "n.txt, rate: 2"))
    assert reason() == "stale: rate was 1.0 and is now 2.0"
    project.call(*COMMAND)
    assert list(read_results("out").value) == [107]


def test_two_runners_share_the_runs_and_a_failure_stops_only_its_dependents(project):
    project.write_study(
        "stages:\n  first: {stage: toy, grid: {kind: {slow: {fault: hang}, bad: {fault: raise}}}}\n"
        "  second: {stage: toy, inputs: {source: first}}\n"
    )
    command = (*COMMAND[:-1], "1")
    runners = [project.start(*command)]
    try:
        project.hanging_kernel("out/first-kind=slow")
        runners.append(project.start(*command))
        project.wait_until(lambda: "failed" in project.states("status", "out")["first-kind=bad"])
        states = project.states("status", "out")
        assert states["first-kind=slow"].startswith("running: on ")
        assert states["first-kind=bad"] == "failed: RuntimeError: long"
        assert states["second-kind=bad"] == "pending: it waits for first-kind=bad (failed)"
        assert "other parameters or code" in project.call(*command, "-p", "rate", "2", status=1)
        assert "first-kind=slow is running" in project.call(*command, "--emit", status=1)
        Path("go").touch()
        outputs = [runner.communicate(timeout=120)[0] for runner in runners]
    finally:
        for runner in runners:
            runner.kill()
    assert project.started("".join(outputs)) == ["first-kind=bad", "first-kind=slow", "second-kind=slow"]
    for runner, output in zip(runners, outputs, strict=True):
        assert runner.returncode == 1
        assert len(output.splitlines()) <= 25
        assert "first-kind=bad/traceback.txt" in output
    assert list(read_results("out").kind) == ["slow", "slow"]
    assert "| second-kind=bad | blocked |" in Path("out/report.md").read_text()


def test_a_killed_study_resumes_to_the_same_results(project):
    """benchmarks/runner.py kills at random moments. These two leave the most that is half done."""
    project.write_study(STUDY.replace("rate: 10", "rate: 10, fault: hang"))
    with project.start(*COMMAND) as runner:
        project.wait_until(lambda: any(Path("out").glob("first*/results.csv")))
        runner.kill()
    with project.start(*COMMAND) as runner:
        os.kill(project.hanging_kernel("out/report"), signal.SIGKILL)
        assert "kernel died" in runner.communicate(timeout=120)[0]
    Path("go").touch()
    assert project.started(project.call(*COMMAND)) == ["report"]
    assert Path("out/results.csv").read_text() == RESULTS


@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_a_kernel_gets_its_threads_and_its_gpu(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    project.write_stage('run.task = "{OMP_NUM_THREADS} on [{CUDA_VISIBLE_DEVICES}]".format_map(os.environ)')
    project.write_study("stages:\n  wide: {stage: toy, cores: 2, gpus: 1}\n  narrow: {stage: toy}")
    output = project.call(*COMMAND)
    assert output.index("wide: finished") < output.index("narrow: started")
    assert list(read_results("out").task) == ["2 on [7]", "1 on []"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "2 skipped" in project.call(*COMMAND)  # finished runs need no GPU


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{stage: toy, parameters: {source: gone.csv}}", "b.parameters.source): The input source is missing"),
        ("{stage: toy, grid: {source: [./notebooks, ./gone]}}", "b.grid.source): The input source"),
        ("{stage: toy, grid: {k: {x: {results: [/gone]}}}}", "b.grid.k.x.results): The input results"),
        ("{stage: offline_rl, parameters: {dataset: gone}}", "b.parameters.dataset): The input dataset"),
        ("{stage: labeling, parameters: {dataset: gone}}", "b.parameters.dataset): The input dataset"),
        ("{stage: toy, gpus: 1}", "b.gpus): It asks for gpus: 1, but this machine shows 0"),
        ("{stage: toy, cores: 1.5}", "b.cores): This must be a whole number"),
        ("{stage: toy, gpus: -1}", "b.gpus): This must be a whole number"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_does(project, step, message):
    project.write_study(f"stages:\n  a: {{stage: toy}}\n  b: {step}\n")
    assert f"demo.yaml, line 4 (stages.{message}" in project.call(*COMMAND, status=1)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "step",
    [
        "{stage: offline_rl, parameters: {dataset: D4RL/door/human-v2}}",
        "{stage: finetune, parameters: {model: someone/model-1.5B}}",
        "{stage: labeling, parameters: {teacher: human, labels: ./for_people}}",
    ],
)
def test_a_name_or_a_folder_for_people_is_no_missing_input(project, step):
    project.write_study(f"stages: {{a: {step}}}")
    assert "1 of 1 would run" in project.call(*COMMAND, "--dry-run")


def test_a_folder_of_other_things_is_refused(project):
    project.write_study(STUDY)
    before = snapshot()
    assert "not empty" in project.call("run", "demo", "--out", ".", status=1)
    assert "not the folder of a study" in project.call("status", ".", status=1)
    assert snapshot() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")
def test_forked_kernels_share_their_imports_but_not_their_luck_or_their_variables(project):
    lines = ["from preflab.stats import final_scores", "import numpy", "is_new = not os.getenv('left')"]
    lines += ["os.environb[b'left'] = b'over'", "run.task = f'{os.getppid()} {is_new} {numpy.random.rand()}'"]
    project.write_stage("\n".join(lines))
    project.write_study("stages: {first: {stage: toy, grid: {seed: [0, 1]}}}")
    project.call(*COMMAND)
    parents, are_new, draws = zip(*read_results("out").task.str.split(), strict=True)
    assert parents[0] == parents[1] != str(os.getpid()) and set(are_new) == {"True"} and draws[0] != draws[1]
    assert not Path("/proc", parents[0]).exists()

    project.write_stage("os.environ['HF_HOME'] = 'mine'\nrun.task = f'parent {os.getppid()}'")
    project.call(*COMMAND)
    assert set(read_results("out").task) == {f"parent {os.getpid()}"}  # libraries must load after that

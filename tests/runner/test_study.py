import random
import re
import time
from pathlib import Path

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


def started(output):
    return sorted(re.findall(r"^(\S+): started", output, re.MULTILINE))


def test_a_study_redoes_only_what_changed(project):
    project.write_stage('run.show(b"GIF89a", "clip")\nassert os.environ["OMP_NUM_THREADS"]')
    project.write_study(STUDY)
    assert project.call(*COMMAND).splitlines()[-1] == str(project.root / "out" / "report.html")
    assert Path("out/results.csv").read_text() == RESULTS
    markdown, page = Path("out/report.md").read_text(), Path("out/report.html").read_text()
    assert markdown.startswith(Path("out/report/report.md").read_text())
    assert "| first-seed=1 | finished |" in markdown
    assert 'href="first-seed%3D1/report.html"' in page
    assert "data:image/gif" in page
    assert Path("out/figures/clip.gif").exists()

    # It comes back with the same content, so the run that needs it stands.
    Path("out/first-seed=2/n.txt").unlink()
    assert started(project.call(*COMMAND)) == ["first-seed=2"]
    assert Path("out/.replaced/first-seed=2.1/results.csv").exists()

    assert started(project.call(*COMMAND, "-p", "first.seed", "1")) == ["report"]
    assert list(read_results("out").value) == [2, 12]


def test_changed_code_or_input_runs_again(project):
    Path("n.txt").write_text("1")
    project.write_study("stages: {only: {stage: toy, parameters: {source: n.txt}}}")
    project.call(*COMMAND)
    Path("n.txt").write_text("5")
    project.call(*COMMAND)
    assert list(read_results("out").value) == [6]
    project.write_stage("run.record('total', 0)")
    project.call(*COMMAND)
    assert list(read_results("out").value) == [0]


def test_a_failure_stops_only_its_dependents(project):
    project.write_study(
        "stages:\n  first: {stage: toy, grid: {kind: {bad: {fault: raise}, good: {}}}}\n"
        "  second: {stage: toy, inputs: {source: first}}\n"
    )
    output = project.call(*COMMAND, status=1)
    assert started(output) == ["first-kind=bad", "first-kind=good", "second-kind=good"]
    assert len(output.splitlines()) <= 25
    assert "first-kind=bad/traceback.txt" in output
    assert list(read_results("out").kind) == ["good", "good"]
    assert "| second-kind=bad | blocked |" in Path("out/report.md").read_text()


def test_a_folder_of_other_things_is_refused(project):
    project.write_study(STUDY)
    before = sorted(project.root.rglob("*"))
    assert "not empty" in project.call("run", "demo", "--out", ".", status=1)
    assert sorted(project.root.rglob("*")) == before


def test_a_killed_study_resumes_to_the_same_results(project):
    project.write_study(STUDY)
    rng = random.Random(0)
    # Each kill follows a file's appearance, so that a fast or a slow machine is hit in the same places.
    moments = ["runs.json", "first*/run.json", "first*/n.txt", "first*/results.csv", "report/report.md"]
    for moment in moments:
        with project.start(*COMMAND) as runner:
            while runner.poll() is None and not any(Path("out").glob(moment)):
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.1))
            runner.kill()
    project.call(*COMMAND)
    assert Path("out/results.csv").read_text() == RESULTS
    assert started(project.call(*COMMAND)) == []
    assert Path("out/results.csv").read_text() == RESULTS


def test_a_step_with_two_cores_gets_the_threads_and_runs_alone(project):
    project.write_stage('run.record("threads", int(os.environ["OMP_NUM_THREADS"]))')
    project.write_study("stages:\n  wide: {stage: toy, cores: 2}\n  narrow: {stage: toy}")
    output = project.call(*COMMAND)
    assert output.index("wide: finished") < output.index("narrow: started")
    threads = read_results("out").query("metric == 'threads'").set_index("method")["value"]
    assert threads["wide"] == max(min(2, usable_cores()), usable_cores() // 2)

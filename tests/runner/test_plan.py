import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.errors import InputError
from preflab.runner import describe
from preflab.runner.kernel import as_source
from preflab.runner.plan import plan_study
from preflab.runner.schedule import chain_lengths
from preflab.runner.study_file import read_study

STUDY = """\
description: A demonstration.
parameters: {seeds: [0, 1], pace: 1e-3, name: x}
stages:
  demos: &toy {stage: toy, grid: {seed: $seeds}}
  labels:
    stage: ../toy.ipynb
    inputs: {source: demos}
    grid: {noise: {off: {rate: 0}, loud: {rate: 2, reward: true}}}
  policy: {stage: toy, inputs: {source: demos, other: labels}, parameters: {rate: $pace, fault: $name}}
  report: {<<: *toy, grid: {}, collect: {results: [policy, demos]}}
report: report
"""


def plan(project, text=STUDY, overrides=None):
    runs = plan_study(read_study(project.write_study(text)), overrides or {}, Path("out"))
    return {run.name: run for run in runs}


def test_grids_are_inherited_and_joined(project):
    runs = plan(project)
    assert len(runs) == 2 + 4 + 4 + 1
    assert runs["policy-seed=1-noise=loud"].job.values == {
        "method": "policy",
        "seed": 1,
        "rate": 0.001,
        "fault": "x",
        "source": "out/demos-seed=1",
        "other": "out/labels-seed=1-noise=loud",
    }
    assert runs["labels-seed=0-noise=loud"].job.values["reward"] == "true"
    assert len(runs["report"].job.values["results"]) == len(runs["report"].needs) == 6
    assert chain_lengths(list(runs.values()))["demos-seed=0"] == 3


@pytest.mark.parametrize(
    ("overrides", "n_runs", "run", "name", "value"),
    [
        ({"seeds": "[5]"}, 6, "policy-seed=5-noise=off", "seed", 5),
        ({"seeds": "5"}, 6, "demos-seed=5", "seed", 5),
        ({"seed": "3"}, 6, "report", "seed", 3),
        ({"seed": "[3, 4, 5]"}, 16, "labels-seed=4-noise=off", "seed", 4),
        ({"name": "123"}, 11, "policy-seed=0-noise=off", "fault", "123"),
        ({"noise": "loud"}, 7, "labels-seed=0-noise=loud", "rate", 2),
        ({"policy.rate": "7", "rate": "5"}, 11, "policy-seed=0-noise=off", "rate", 7),
        ({"hidden": "[4, 4]"}, 11, "demos-seed=0", "hidden", [4, 4]),
    ],
)
def test_overrides(project, overrides, n_runs, run, name, value):
    runs = plan(project, overrides=overrides)
    assert (len(runs), runs[run].job.values[name]) == (n_runs, value)


def test_an_axis_of_lists_takes_one_list_or_several(project):
    text = "stages: {a: {stage: toy, grid: {hidden: [[1], [2]]}}}"
    assert [run.varied for run in plan(project, text, {"hidden": "[4, 4]"}).values()] == [{"hidden": [4, 4]}]
    assert len(plan(project, text, {"hidden": "[[4], [5], [6]]"})) == 3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sedes": "1"}, "-p sedes: .*Did you mean 'seeds'"),
        ({"polcy.rate": "1"}, "Did you mean 'policy'"),
        ({"rate": "fast"}, "must be float"),
        ({"noise": "lod"}, "Did you mean 'loud'"),
        ({"output_dir": "x"}, "--out"),
    ],
)
def test_bad_overrides(project, overrides, message):
    with pytest.raises(InputError, match=message):
        plan(project, overrides=overrides)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("b: {stage: toy, paramters: {}}", "Did you mean 'parameters'"),
        ("b: {stage: toi}", "Did you mean 'toy'"),
        ("b: {stage: gone.ipynb}", "does not exist"),
        ("b: {stage: toy, parameters: {sead: 1}}", "Did you mean 'seed'"),
        ("b: {stage: toy, parameters: {rate: $pace}}", "no parameter 'pace'"),
        ("b: {stage: toy, parameters: {anything: {api_key: k}}}", "api_key_env"),
        ("b: {stage: toy, grid: {rate: [1, fast]}}", "must be float"),
        ("b: {stage: toy, grid: {rate: [1, 1.0]}}", "appears twice"),
        ("b: {stage: toy, grid: {rate: []}}", "from 1 to"),
        ("b: {stage: toy, grid: {rate: [1]}, parameters: {rate: 2}}", "also set by"),
        ("b: {stage: toy, grid: {seed: [1, 2]}, inputs: {source: a}}", "seed=2"),
        ("b: {stage: toy, inputs: {source: c}}", "no step 'c'"),
        ("b: {stage: toy, inputs: {rate: a}}", "must be float"),
        ("b: {stage: toy, inputs: {source: b}}", "cycle: b -> b"),
        ("a: {stage: toy}", "appears twice"),
        ("../b: {stage: toy}", "letters"),
        ("b: toy", "mapping"),
        (f"b: {{stage: toy, grid: {{seed: &n {list(range(999))}, rate: *n, anything: *n}}}}", "10,000 runs"),
    ],
    ids=lambda text: text[:40],
)
def test_errors_name_the_place(project, step, message):
    with pytest.raises(InputError, match=rf"demo.yaml, line 4\b.*{message}"):
        plan(project, f"stages:\n  a: {{stage: toy, grid: {{seed: [0, 1]}}}}\n  {step}\n")


def test_folders_are_safe_and_distinct(project):
    runs = plan(project, f"stages: {{a: {{stage: toy, grid: {{fault: [x, X, ../y, .._y, {'z' * 300}]}}}}}}")
    assert len({name.lower() for name in runs}) == 5
    assert all(run.job.folder.parent == Path("out") and len(name) < 200 for name, run in runs.items())


def test_listing(project):
    project.write_study(STUDY)
    (project.root / "notebooks" / "draft.ipynb").write_text("{")
    listing = [" ".join(line.split()) for line in describe(None).splitlines()]
    assert {"toy Adds numbers up.", "demo A demonstration."} <= set(listing)
    assert "seed: int = 0\n      of the random numbers" in describe("toy")
    assert "toy, 4 runs" in describe("demo")


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(
    st.recursive(scalars, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(scalars, inner))
)
def test_injected_source_is_the_value(value):
    assert repr(ast.literal_eval(as_source(value))) == repr(value)


ROUNDS = """\
parameters: {n: 3}
stages:
  last: {stage: toy, inputs: {source: tuned}, grid: {round: $n}}
  asked: {stage: toy, inputs: {source: start}}
  tuned: {stage: toy, inputs: {other: asked}, grid: {round: {2: {rate: 5}}}}
  start: {stage: toy, grid: {seed: [0, 1]}}
  each: {stage: toy, inputs: {source: tuned}}
rounds:
  loop: {steps: [asked, tuned], count: $n, feed: {asked.source: tuned, tuned.source: tuned}}
"""


def test_each_round_feeds_the_next_of_its_own_seed(project):
    runs = plan(project, ROUNDS, {"tuned.source": "mine"})
    assert len(runs) == 2 + 6 + 6 + 6 + 2
    assert all(list(runs).index(need) < place for place, x in enumerate(runs.values()) for need in x.needs)
    sources = {name: run.job.values["source"] for name, run in runs.items() if "source" in run.job.values}
    assert sources["asked-round=1-seed=1"] == "out/start-seed=1"
    assert sources["tuned-round=1-seed=1"] == "mine"
    assert sources["asked-round=3-seed=1"] == sources["tuned-round=3-seed=1"] == "out/tuned-round=2-seed=1"
    assert sources["last-round=3-seed=0"] == sources["each-round=3-seed=0"] == "out/tuned-round=3-seed=0"
    assert runs["tuned-round=2-seed=0"].job.values["other"] == "out/asked-round=2-seed=0"
    assert [runs[f"tuned-round={n}-seed=0"].job.values.get("rate") for n in (1, 2, 3)] == [None, 5, None]
    assert "last-round=2-seed=0" in plan(project, ROUNDS, {"n": "2"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("count: $n", "count: 0", r"rounds.loop.count\): This must be a whole number"),
        ("count: $n", "cont: 2", "Did you mean 'count'"),
        ("count: $n", "count: 1", "round=2, but there is no such round"),
        ("{2: {rate: 5}}", "2", "runs in every round"),
        ("round: $n", "round: 4", "round=4, but no run"),
        ("asked.source:", "asked.sorce:", "Did you mean 'source'"),
        ("asked.source: tuned", "asked.source: start", "two of the group's steps"),
        ("steps: [asked, tuned]", "steps: [asked, tund]", "Did you mean 'tuned'"),
    ],
)
def test_faulty_rounds_are_refused(project, old, new, message):
    with pytest.raises(InputError, match=message):
        plan(project, ROUNDS.replace(old, new))


def test_a_step_between_those_of_a_group_must_be_in_it(project):
    with pytest.raises(InputError, match="must be in that group"):
        plan(
            project,
            ROUNDS.split("rounds:")[0] + "rounds: {loop: {steps: [start, tuned], count: 3, feed: {}}}",
        )


def test_a_later_group_starts_from_the_last_round_of_an_earlier_one(project):
    runs = plan(project, ROUNDS + "  more: {steps: each, count: 2, feed: {each.other: each}}")
    assert {runs[f"each-round={n}-seed=0"].job.values["source"] for n in (1, 2)} == {
        "out/tuned-round=3-seed=0"
    }

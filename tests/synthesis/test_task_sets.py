import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.errors import InputError, InputWarning
from preflab.synthesis import (
    fixed_weights,
    load_language,
    load_tasks,
    make_task_sets,
    sample_programs,
    save_tasks,
)
from preflab.synthesis.grading import Grader
from preflab.synthesis.holdout import Behaviours
from preflab.synthesis.tasks import Example, Task, write_prompt

DEEPCODER = load_language("deepcoder")
ROW = {"id": "sum", "examples": [{"inputs": [[1, 2]], "output": 3}, {"inputs": [[]], "output": 0}]}

VALUES = st.recursive(st.integers() | st.booleans(), st.lists, max_leaves=4)
EXAMPLES = st.lists(
    st.builds(Example, st.lists(VALUES, min_size=1, max_size=1), VALUES), min_size=2, max_size=3
)


@given(st.lists(st.builds(Task, st.text(), EXAMPLES, st.none() | st.text()), min_size=1, max_size=3))
def test_tasks_survive_their_file(tmp_path_factory, tasks):
    path = tmp_path_factory.mktemp("tasks") / "tasks.jsonl"
    save_tasks(path, tasks)
    assert repr(load_tasks(path)) == repr(tasks)


def test_a_file_from_another_editor_reads_the_same(tmp_path):
    (tmp_path / "tasks.jsonl").write_text(f"\ufeff{json.dumps(ROW)}\r\n\r\n", newline="")
    assert load_tasks(tmp_path / "tasks.jsonl") == [Task("sum", [Example([[1, 2]], 3), Example([[]], 0)])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"examples": [', "line 2"),
        ("[1, 2]", 'line 2: a task needs "examples"'),
        ('{"examples": [{"inputs": 1, "output": 1}]}', 'line 2: example 1 needs "inputs"'),
        ('{"examples": [], "program": 3}', 'line 2: "program" must be text'),
        ('{"examples": [], "version": 2}', "version"),
        (
            '{"examples": [{"inputs": [1], "output": 1}, {"inputs": [], "output": 1}]}',
            "different numbers of inputs",
        ),
    ],
)
def test_a_malformed_file_is_refused_at_its_line(tmp_path, line, message):
    (tmp_path / "tasks.jsonl").write_text(f"{json.dumps(ROW)}\n{line}\n")
    with pytest.raises(InputError, match=message):
        make_task_sets(DEEPCODER, tmp_path / "tasks.jsonl", 1, 1)


def test_the_public_files_serve_as_tasks(shared_data):
    with pytest.warns(InputWarning, match="18 tasks with values other than"):
        sets = make_task_sets(
            load_language("lambda2"), shared_data / "synthesis/lambda2_l2_bench.jsonl", 8, 99
        )
    assert sets.reward and len({task.id for task in sets.reward + sets.test}) >= 24
    exedec = shared_data / "synthesis/deepcoder_exedec_short.jsonl"
    with pytest.warns(InputWarning, match="206 programs do not give their own examples.*floor"):
        assert len(make_task_sets(DEEPCODER, exedec, 10, 20).test) == 20
    with pytest.raises(InputError, match="Is `language` right"):
        make_task_sets(load_language("lambda2"), exedec, 10, 20)


def test_a_program_is_known_by_what_it_does():
    held = Behaviours(DEEPCODER, [Task("t", [Example([[1]], [4])], "a:=[int]\nb:=Map (*4) a")])

    def holds(source):
        return held.holds(DEEPCODER.parse(source), DEEPCODER.compile(DEEPCODER.parse(source)))

    assert holds("a:=[int]\nb:=Map (*2) a\nc:=ZipWith (+) b b")
    assert not holds("a:=[int]\nb:=Map (*3) a\nc:=Map (+1) b")


def test_the_oracle_draws_programs_like_the_tasks():
    tasks = make_task_sets(DEEPCODER, "pipelines", 30, 1).reward

    def share_of_pipelines(given):
        drawn = sample_programs(DEEPCODER, 200, fixed_weights(DEEPCODER, given, tasks))
        heads = [[line.head for line in DEEPCODER.parse(task.program)] for task in drawn]
        return (
            sum(len(x) == 4 and {*x[1:]} <= {"Map", "Filter", "Sort", "Reverse", "ScanL1"} for x in heads)
            / 200
        )

    assert share_of_pipelines("uniform") < 0.1 and share_of_pipelines("oracle") > 0.85


def test_the_originals_points_and_our_solved():
    def task(*pairs):
        return Task("t", [Example([x], y) for x, y in pairs])

    head, last, most = (f"a:=[int]\nb:={name} a" for name in ("Head", "Last", "Maximum"))
    sorted_so_far = task(([1, 2], 2), ([3, 4], 4), ([9, 5], 9))
    grade = Grader(DEEPCODER, 2).grade(
        [sorted_so_far, sorted_so_far, task(([], 0), ([1], 2), ([1], 2)), sorted_so_far],
        [[head, last, most], [head, most], [head], ["gibberish"]],
    )
    assert [(x.attempt, x.fits_prompt, x.solved) for x in grade.answers[:2]] == [
        (last, True, False),
        (most, True, True),
    ]
    assert grade.points == 120 + 120 + (1 + 2) + 0
    # Fault 6: several attempts still give one result for each example.
    assert grade.kinds == ["SUCCESS"] * 4 + ["RUNTIMEERROR", "BAD"] + ["PARSEERROR"] * 2


def test_the_originals_prompt():
    example = [Example([[1, 2], 5], [6, 7])]
    assert write_prompt(load_language("lambda2"), example, "original") == (
        "<|splitter|>\nExamples:\nInputs: \n[1,2],5\nOutput: \n[6, 7]\n\nProgram: \n"
    )
    assert "Inputs: \nb = 5\na = [1, 2]\nOutput" in write_prompt(DEEPCODER, example, "original")


def test_tasks_that_the_probes_cannot_tell_apart_are_known_by_their_examples(tmp_path):
    language = load_language("lambda2cfg")
    tasks = [
        Task(name, [Example([xs], own(xs)) for xs in ([5, 3], [4, 9, 7])], f"lambda xs : {name} ( xs )")
        for name, own in {"len": len, "min": min, "max": max}.items()
    ]
    save_tasks(tmp_path / "tasks.jsonl", tasks)
    sets = make_task_sets("lambda2cfg", tmp_path / "tasks.jsonl", 1, 2)
    assert len(sets.test) == 2
    renamed = language.read_solution("lambda s : len ( s )")
    assert Behaviours(language, tasks).holds(renamed, language.compile(renamed))

    save_tasks(tmp_path / "reward_tasks.jsonl", sets.reward)
    save_tasks(tmp_path / "test_tasks.jsonl", sets.test)
    assert make_task_sets(language, tmp_path, 50, 50) == sets
    with pytest.raises(InputError, match="is a file"):
        fixed_weights(language, str(tmp_path / "tasks.jsonl"), tasks)

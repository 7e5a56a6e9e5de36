import json

import pytest

from preflab.errors import InputError, InputWarning
from preflab.synthesis import load_language, load_tasks
from preflab.synthesis.holdout import solution_of

PROGRAM = "x3 = INPUT | x1 = INPUT | x2 = Scanl1 (min) x1 | x0 = Access x3 x2"
ROW = {"inputs": ["x3 = 1 | x1 = [ 4 -2 ]", "x1 = [ 7 , 9 ] | x3 = 0"], "outputs": ["-2", "7"]}


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_both_layouts_give_the_same_task(tmp_path):
    problem = {"inputs": {"x1": [[4, -2], [7, 9]], "x3": [1, 0]}, "outputs": [-2, 7], "dsl_program": PROGRAM}
    rows = [ROW | {"program": PROGRAM}, {"test_problem": problem, "few_shot_examples": [problem]}]
    with pytest.warns(InputWarning, match="1 lists of few_shot_examples"):
        first, second = load_tasks(write(tmp_path / "t.jsonl", [row | {"index": 5} for row in rows]))
    assert first == second
    assert (first.id, first.examples) == ("5", [([1, [4, -2]], -2), ([0, [7, 9]], 7)])
    assert first.program == "a:=int\nb:=[int]\nc:=ScanL1 MIN b\nd:=Access a c"
    assert solution_of(load_language("deepcoder"), first)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outputs": ["1"]}, "an entry for every example"),
        ({"outputs": ["1", "[ 1.5 ]"]}, "neither an integer nor a list"),
        ({"inputs": ["Jane Doe", "Al Roe"]}, "not RobustFill's"),
        ({"program": "x1 = INPUT | x2 = Sum x1"}, "must give the inputs x1, and no others"),
    ],
)
def test_bad_tasks_are_refused_by_line(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        load_tasks(write(tmp_path / "t.jsonl", [ROW, ROW | change]))


def test_exedecs_own_programs_become_those_rewritten_in_our_syntax(shared_data, tmp_path):
    def spell(value):
        return f"[ {' '.join(map(str, value))} ]" if isinstance(value, list) else str(value)

    path = shared_data / "synthesis/deepcoder_exedec_short.jsonl"
    rows = [
        {
            "id": row["id"],
            "inputs": [
                " | ".join(f"x{i} = {spell(value)}" for i, value in enumerate(example["inputs"]))
                for example in row["examples"]
            ],
            "outputs": [spell(example["output"]) for example in row["examples"]],
            "program": row["source_program"],
        }
        for row in map(json.loads, path.read_text().splitlines())
    ]
    assert load_tasks(write(tmp_path / "t.jsonl", rows)) == load_tasks(path)

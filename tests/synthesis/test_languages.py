import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preflab.errors import InputError
from preflab.synthesis import ProgramError, load_language, run_program, sample_programs
from preflab.synthesis.grading import Grader
from preflab.synthesis.language import KINDS
from preflab.synthesis.tasks import Example

LANGUAGES = ["deepcoder", "lambda2", "lambda2cfg"]


def outcome(language, source, inputs, **options):
    """The output's text, which tells True from 1, or the kind of failure."""
    try:
        return repr(run_program(language, source, inputs, **options))
    except ProgramError as error:
        return error.kind


def failing(path, language, **options):
    tasks = [task for line in path.read_text().splitlines() if (task := json.loads(line))["program"]]
    wrong = [
        task
        for task in tasks
        if any(
            outcome(language, task["program"], x["inputs"], **options)
            != ("RUNTIMEERROR" if x["output"] is None else repr(x["output"]))
            for x in task["examples"]
        )
    ]
    return tasks, wrong


def test_deepcoder_agrees_with_its_authors_and_with_exedec(shared_data):
    tasks, wrong = failing(shared_data / "synthesis/deepcoder_edge_cases.jsonl", "deepcoder")
    assert len(tasks) > 30 and not wrong
    exedec = shared_data / "synthesis/deepcoder_exedec_short.jsonl"
    assert failing(exedec, "deepcoder", division="floor")[1] == []
    tasks, wrong = failing(exedec, "deepcoder")
    assert len(wrong) == 206
    assert wrong == [task for task in tasks if not task["holds_with_truncating_division"]]


def test_lambda2_solves_the_benchmark(shared_data):
    tasks, wrong = failing(shared_data / "synthesis/lambda2_l2_bench.jsonl", "lambda2")
    assert (len(tasks), wrong) == (18, [])


@pytest.mark.parametrize(
    ("source", "inputs", "expected"),
    [
        ("a:=[int]\nb:=Map (/2) a", [[-7, 7]], "[-3, 3]"),
        ("a:=[int]\nb:=Filter (%2==1) a", [[-3, 2]], "[-3]"),
        ("a:=[int]\nb:=ScanL1 (-) a", [[5, 1, 2]], "[5, 4, 2]"),
        ("a:=[int]\r\n\r\nb := ScanL1 MAX a\r\n", [[]], "[]"),
        ("a:=[int]\nb:=int\nc:=Take b a", [[1, 2], 5], "[1, 2]"),
        ("a:=int\nb:=[int]\nc:=Drop a b", [-1, [1, 2, 3]], "[3]"),
        ("a:=int\nb:=[int]\nc:=Access a b", [-1, [1, 2]], "RUNTIMEERROR"),
        ("a:=[int]\nb:=Head a", [[]], "RUNTIMEERROR"),
        ("a:=[int]\nb:=Map (**2) a", [[16]], "RUNTIMEERROR"),
        ("a:=[int]\nb:=Sort a", [[0] * 21], "RUNTIMEERROR"),
        ("a:=[int]\nb:=Sort a", [[True]], "TYPEERROR"),
        ("a:=int\nb:=Sort a", [1], "TYPEERROR"),
        ("a:=[int]\nb:=Map (>0) a", [[1]], "TYPEERROR"),
        ("a:=[int]\nb:=Sort c", [[1]], "NAMEERROR"),
        ("a:=[int]\nb:=Shuffle a", [[1]], "NAMEERROR"),
        ("a:=[int]\nb:=Take 2 a", [[1]], "PARSEERROR"),
        ("a:=[int]\n" + "a:=Sort a\n" * 100, [[1]], "PARSEERROR"),
        ("__import__('os').getcwd()", [], "PARSEERROR"),
    ],
)
def test_deepcoder_at_its_edges(source, inputs, expected):
    assert outcome("deepcoder", source, inputs) == expected


@pytest.mark.parametrize(
    ("source", "inputs", "expected"),
    [
        ("lambda s , i : map ( lambda j : plus ( j , i ) , s )", [[1, 2], 5], "[6, 7]"),
        ("lambda s : foldr ( lambda i , j : minus ( times ( i , 2 ) , j ) , 0 , s )", [[1, 3]], "-7"),
        ("lambda s : recl ( lambda i , t : t , s , s )", [[1, 2, 3]], "[2, 3]"),
        ("lambda i , s : plus ( len ( map ( lambda i : i , s ) ) , i )", [10, [1, 2]], "12"),
        ("lambda i : times ( i , i )", [2**16], "0"),
        ("lambda i : equals ( i , true )", [1], "False"),
        ("lambda s : contains ( s , true )", [[1]], "False"),
        ("lambda s : insert ( s , 1 , 9 )", [[4]], "[4, 9]"),
        ("lambda s : insert ( s , 2 , 9 )", [[4]], "RUNTIMEERROR"),
        ("lambda s : min ( s )", [[]], "RUNTIMEERROR"),
        ("lambda s : foldl ( lambda t , i : concat ( t , t ) , s , s )", [[0] * 40], "RUNTIMEERROR"),
        ("lambda s : cons ( true , s )", [[1]], "TYPEERROR"),
        ("lambda i : plus ( i , true )", [1], "TYPEERROR"),
        ("lambda s : filter ( lambda i : i , s )", [[1]], "TYPEERROR"),
        ("lambda s : map ( lambda i , j : i , s )", [[1]], "TYPEERROR"),
        ("lambda i : j", [1], "NAMEERROR"),
        ("lambda i , i : i", [1, 1], "PARSEERROR"),
        ("lambda i : plus ( i , 16 )", [1], "PARSEERROR"),
        ("lambda o : " + "neg ( " * 41 + "o" + " )" * 41, [True], "PARSEERROR"),
    ],
)
def test_lambda2_at_its_edges(source, inputs, expected):
    assert outcome("lambda2", source, inputs) == expected


def test_a_long_loop_runs_out_of_steps():
    body = "1"
    for _ in range(8):
        body = f"len ( map ( lambda i : {body} , s ) )"
    with pytest.raises(ProgramError, match="RUNTIMEERROR: the program took over 100,000 steps"):
        run_program("lambda2", f"lambda s : {body}", [list(range(50))])


def test_all_eight_kinds_are_reachable():
    trees, plain = load_language("lambda2cfg"), load_language("lambda2")

    def tree(body):
        return trees.unparse(plain.parse(f"lambda s : {body}"))

    example = [Example([[3, 4]], 2)]
    found = {
        "SUCCESS": tree("len ( s )"),
        "BAD": tree("min ( s )"),
        "PARSEERROR": "0\n" * 20_000,
        "TYPEERROR": tree("neg ( s )"),
        "DECODEERROR": tree("len ( s )").replace("\t\t", "\t\t\t"),
        "VERIFYERROR": tree("len ( s )").rpartition("\n")[0],
        "NAMEERROR": tree("len ( t )"),
        "RUNTIMEERROR": tree("indexinto ( s , 2 )"),
    }
    assert [Grader(trees, 1).results(source, example)[0] for source in found.values()] == list(KINDS)
    assert outcome("lambda2cfg", "999 {}", []) == "DECODEERROR"


@pytest.mark.parametrize("name", LANGUAGES)
@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_samples_round_trip_and_give_their_examples(name, seed):
    language = load_language(name)
    for task in sample_programs(name, 15, seed=seed):
        program = language.parse(task.program)
        assert language.unparse(program) == task.program
        assert language.parse(language.training_text(program, [x.inputs for x in task.examples])) == program
        assert [outcome(name, task.program, x.inputs) for x in task.examples] == [
            repr(x.output) for x in task.examples
        ]
        assert len({repr(x.output) for x in task.examples}) > 1


def test_deepcoder_samples_have_no_dead_code():
    language = load_language("deepcoder")
    for task in sample_programs(language, 300):
        *earlier, _ = program = language.parse(task.program)
        assert {line.variable for line in earlier} <= {name for line in program for name in line.arguments}


@pytest.mark.parametrize(
    ("name", "fixed", "weighted"),
    [
        ("deepcoder", ["operators:1", "Map"], {"(+1)": 6, "(-1)": 3, "(*2)": 1}),
        ("lambda2", ["lambda:2", "int", "variable"], {"plus": 6, "minus": 3, "times": 1}),
    ],
)
def test_rule_frequencies_follow_the_weights(name, fixed, weighted):
    language = load_language(name, **({"max_depth": 1} if name == "lambda2" else {}))
    tasks = sample_programs(language, 2000, {"others": 0, **dict.fromkeys(fixed, 1), **weighted})
    counts = Counter(rule for task in tasks for rule in language.rules_of(language.parse(task.program)))
    assert [counts[rule] / 2000 for rule in weighted] == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    assert counts.keys() <= {*fixed, *weighted, "input"}


VALUES = st.recursive(st.integers() | st.booleans() | st.none() | st.text(max_size=2), st.lists, max_leaves=6)


@pytest.mark.parametrize("name", LANGUAGES)
@settings(max_examples=150)
@given(data=st.data())
def test_any_text_gives_a_value_or_a_kind(name, data):
    task = sample_programs(name, 1, seed=data.draw(st.integers(0, 99)))[0]
    words = task.program.split(" ")
    piece = st.sampled_from(words) | st.text(max_size=3)
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(piece)
    source = data.draw(st.just(" ".join(words)) | st.just(task.program) | st.text())
    inputs = data.draw(st.just(task.examples[0].inputs) | st.lists(VALUES, max_size=3))
    try:
        assert isinstance(run_program(name, source, inputs), int | list)
    except ProgramError as error:
        assert error.kind in KINDS[2:]


def test_attr_regex_keeps_the_keys_that_start_with_a_match():
    program = load_language("lambda2").parse("lambda s : len ( s )")

    def text(pattern, *inputs):
        return load_language("lambda2cfg", pattern).training_text(program, [[x] for x in inputs])

    assert "0.type=[int]" in text(None, [1]) and "chosenSymbol=s" in text(None, [1])
    assert "{type=int}" in text("type", [1]) and "0.type" not in text("type", [1])
    assert "input_non_empty=TRUE" in text("input", [1], [2])
    assert text("input", [1], []) == load_language("lambda2cfg").unparse(program)
    assert run_program("lambda2cfg", text(None, [1]).replace("type=int", "type=bool"), [[7, 8]]) == 2


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["lambda2cfg", "(type"], {}, "not a regular expression"),
        (["lambda2", "type"], {}, "attr_regex needs a language with attributes"),
        (["deepcoder", "type"], {}, "attr_regex needs a language with attributes"),
        (["deep_coder"], {}, "deepcoder"),
        (["deepcoder"], {"division": "up"}, "floor"),
        (["lambda2"], {"depth": 3}, "max_depth"),
        (["own_parts:go_right"], {}, "subclass"),
    ],
)
def test_a_bad_language_is_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        load_language(*arguments, **options)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], "40 rules, but 2 weights"),
        ([-1] + [1] * 39, "'operators:1' is -1"),
        ({"Sort": float("nan")}, "'Sort' is nan"),
        ([0] * 40, "all zero"),
        ({"sort": 2}, "Sort"),
        ({"others": 0, "Sort": 1}, "no useful programs"),
        ({"others": 0, "operators:2": 1, "Reverse": 1}, "no useful programs"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        sample_programs("deepcoder", 10, weights)

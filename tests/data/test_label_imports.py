import csv
import json
import shutil
from collections import Counter

import pytest
from sklearn.metrics import cohen_kappa_score

from preflab.data import Box, Dialogue, Message, Segment, load_labels
from preflab.errors import InputError, InputWarning

HEADER = "query_id,annotator,label"


@pytest.fixture
def load(tmp_path):
    def load(text, name="votes.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_labels(tmp_path / name)

    return load


def test_table_words_and_ids(load):
    labels = load("Query ID;Annotator;Label\n007;NA;LEFT\n1e3;NA; Equal\n7;NA;Right is better\n")
    assert [(x.query_id, x.annotator, x.value, x.source, x.time) for x in labels] == [
        ("007", "NA", "left", "unknown", 0),
        ("1e3", "NA", "tie", "unknown", 0),
        ("7", "NA", "right", "unknown", 0),
    ]


def test_accents_and_spreadsheet_dates(load):
    with pytest.warns(InputWarning, match="ignored times"):
        labels = load(f"{HEADER},time\nq,\u00e9,left,45352.4\nr,e\u0301,left,\n")
    assert {(label.annotator, label.time) for label in labels} == {("\u00e9", 0)}


def test_consensus_table(load):
    (label,) = load("query_id,label,confidence,n_votes\nq,tie,0.9,3\n")
    assert (label.annotator, label.value) == ("consensus", "tie")


def test_later_time_wins_and_what_is_skipped_is_noted(load):
    with pytest.warns(InputWarning):
        labels = load(
            f"{HEADER},time\nq,a,left,2024-01-02\nq,a,tie,2024-01-01 10:00\nr,a,,\ns,a,tie,1/2/24\n"
        )
    assert [label.value for label in labels] == ["left", "tie"]
    assert sorted(note[-8:] for note in labels.notes) == ["line 3).", "line 4).", "line 5)."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\nq,a,left\nr,a,rigth\n", "line 3: unknown label 'rigth'. Did you mean 'right'"),
        (f"{HEADER}\nq,a,1\n", "line 2.*ambiguous"),
        (f"{HEADER}\nq,,left\n", "line 2.*annotator"),
        (f"{HEADER}\nq,a,left\nr,a,tie\nq,a,right\n", "lines 2 and 4"),
        (f"{HEADER},annotator\nq,a,left,b\n", "more than one column"),
        (f"{HEADER},feedback_type,scale\nq,a,7,evaluative,5\n", "line 2.*from 1 to 5"),
        (f"{HEADER}\n", "no labels"),
        ("query_id,label\nq,left\n", "no column 'annotator'"),
    ],
)
def test_bad_tables(load, text, message):
    with pytest.raises(InputError, match=rf"votes\.csv.*{message}"):
        load(text)


def test_other_files_and_folders_are_refused(load, tmp_path):
    with pytest.raises(InputError, match="not in a format for labels"):
        load("", "votes.xlsx")
    with pytest.raises(InputError, match=r"holds no labels, only votes\.xlsx"):
        load_labels(tmp_path)
    with pytest.raises(InputError, match="cut off"):
        load("PK", "export.zip")


USER, YES, NO = (
    {"role": r, "content": c} for r, c in [("user", "Hi"), ("assistant", "Y"), ("assistant", "N")]
)


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "Hi", "chosen": "Y", "rejected": "N"},
        {"prompt": [USER], "chosen": [YES], "rejected": [NO]},
        {"chosen": [USER, YES], "rejected": [USER, NO]},
        {"prompt": "Hi", "chosen": [USER, YES], "rejected": [USER, NO]},
        {"chosen": "\n\nHuman: Hi\n\nAssistant: Y", "rejected": "\n\nHuman: Hi\n\nAssistant: N"},
    ],
)
def test_chosen_and_rejected(load, record):
    labels = load(f"{json.dumps(record)}\n\n" * 2, "pairs.jsonl")
    assert [label.value for label in labels] == ["left", "left"]
    expected = tuple(Dialogue((Message(**USER), Message(**reply))) for reply in (YES, NO))
    assert {query.items for query in labels.queries.values()} == {expected}


@pytest.mark.parametrize(
    "bad", ['{"chosen": "a", "rej', '{"chosen": "a"}', '{"chosen": 1, "rejected": 2}', "3"]
)
def test_bad_pairs_name_their_line(load, bad):
    with pytest.raises(InputError, match=r"pairs\.jsonl, line 2"):
        load('{"chosen": "a", "rejected": "b"}\n' + bad, "pairs.jsonl")


def test_pandalm_layout(load):
    record = {"idx": 4, "instruction": "Hi", "input": "", "response1": True, "response2": "", "annotator1": 2}
    labels = load(json.dumps([record]), "test.json")
    assert [(x.query_id, x.annotator, x.value, x.source) for x in labels] == [
        ("4", "annotator1", "right", "person")
    ]
    assert labels.queries["4"].items[0].messages == (Message("user", "Hi"), Message("assistant", "true"))


def test_pandalm_kappas(shared_data):
    frame = load_labels(shared_data / "text/pandalm_testset_v1.json").to_frame()
    votes = frame.pivot(index="query_id", columns="annotator", values="label").to_numpy()
    kappas = [cohen_kappa_score(votes[:, a], votes[:, b]) for a, b in [(0, 1), (0, 2), (1, 2)]]
    assert (len(votes), kappas) == (999, pytest.approx([0.852, 0.879, 0.862], abs=0.001))


def export(folder, kind, questions, cell):
    folder.mkdir()
    project = {
        "feedback_type": kind,
        "question": json.dumps(questions),
        "video_width": 200,
        "video_height": 100,
    }
    (folder / "meta_data.json").write_text(json.dumps(project))
    sides = ["_1", "_2"] if kind in ("comparative", "attribute") else [""]
    bounds = [f"{edge}_indices{side}" for side in sides for edge in ("start", "end")]
    with (folder / "label.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["query_id", "query_id", *bounds, "label", "annotator_id", "annotator_name"],
                ["q", "q", *[5, 15] * len(sides), cell, 1, "one"],
                ["open", "open", *[0, 10] * len(sides), "", "", ""],
            ]
        )
    return folder


@pytest.mark.parametrize(
    ("kind", "questions", "cell", "expected"),
    [
        (
            "comparative",
            {"Which?": ["Right", "equal", "left"]},
            {"1": {"0": 0}, "2": {"0": 1}},
            [("one", "", "right"), ("user 2", "", "tie")],
        ),
        (
            "attribute",
            {"Fast?": ["left", "right"], "Safe?": ["right", "left"]},
            {"1": {"0": 0, "1": 0}},
            [("one", "Fast?", "left"), ("one", "Safe?", "right")],
        ),
        ("evaluative", {"How?": ["good", "ok", "bad"]}, {"1": {"0": 0}}, [("one", "", 3)]),
        ("keypoint", {}, {"1": [2, 7]}, [("one", "", (2, 7))]),
        ("visual", {}, {"1": {"3": [[150, 25, -100, 25]]}}, [("one", "", (Box(3, 0.25, 0.25, 0.5, 0.25),))]),
    ],
)
def test_platform_exports(tmp_path, kind, questions, cell, expected):
    folder = export(tmp_path / "export", kind, questions, cell)
    flat, nested = (shutil.make_archive(tmp_path / p.name, "zip", p) for p in (folder, tmp_path))
    for path in (folder, folder / "label.csv", flat, nested):
        labels = load_labels(path)
        assert [(label.annotator, label.question, label.value) for label in labels] == expected
        assert (len(labels.queries), labels.queries["q"].items[0]) == (2, Segment(start=5, length=10))


@pytest.mark.parametrize(
    ("options", "cell", "message"),
    [
        (["left", "purple"], "{}", "option 'purple'"),
        (["left", "right"], "{'1': {'0': 2}}", "line 2.*no option 2"),
        (["left", "right"], "{'1': [3]}", "line 2.*not comparative"),
        (["left", "right"], "dict(a=1)", "line 2.*not a dict"),
        pytest.param(["left", "right"], "[" * 100_001, "line 2.*limit", id="long"),
    ],
)
def test_bad_platform_exports(tmp_path, options, cell, message):
    with pytest.raises(InputError, match=message):
        load_labels(export(tmp_path / "export", "comparative", {"Which?": options}, cell))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # those come from earlier tests' garbage
def test_real_platform_exports(shared_data):
    pairs, ratings, keypoints = map(load_labels, sorted((shared_data / "platform").iterdir()))
    assert Counter(label.value for label in pairs) == {"left": 66, "tie": 71, "right": 63}
    assert Counter((x.value, x.scale) for x in ratings) == {(2, 5): 11, (3, 5): 81, (4, 5): 77, (5, 5): 31}
    assert len(keypoints) == 25


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # those come from earlier tests' garbage
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", "prompt,response_a,response_b\nHi,Y,N\n"),
        ("p.csv", "My pairs, unsorted\n\nQuestion;Reply 1;Reply 2\r\nHi;Y;N\r\n"),
        ("p.csv", "b,a,prompt\nN,Y,Hi"),
        ("p.tsv", "instruction\tleft\tright\nHi\tY\tN\n"),
        ("p.jsonl", json.dumps({"prompt": "Hi", "response1": "Y", "response2": "N"})),
        ("p.jsonl", json.dumps({"instruction": "Hi", "input": "", "Output_1": "Y", "Output_2": "N"})),
        ("p.jsonl", json.dumps({"messages": [USER], "response_a": "Y", "response_b": "N"})),
        ("p.json", json.dumps([{"a": [USER, YES], "b": [USER, NO]}])),
    ],
)
def test_unlabelled_pairs(load, name, text):
    labels = load(text, name)
    expected = tuple(Dialogue((Message(**USER), Message(**reply))) for reply in (YES, NO))
    assert (len(labels), [query.items for query in labels.queries.values()]) == (0, [expected])


def test_what_a_file_of_pairs_has_besides_is_noted(load):
    with pytest.warns(InputWarning):
        labels = load("prompt,a,b,topic\nHi,Y,N,x\nHi,Y,N,y\n")
        prompts = load("prompt,mine,yours\nHi,Y,N\n")
    assert "Not read: topic" in labels.notes[0] and "has no label (1)" in labels.notes[0]
    assert "No replies were found" in prompts.notes[0] and "Not read: mine, yours" in prompts.notes[0]
    assert [label.value for label in load("prompt,chosen,rejected\nHi,Y,N\n")] == ["left"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.csv", "task,mine,yours\nHi,Y,N\n", "response_a and response_b.*task, mine, yours"),
        ("p.csv", "prompt,a,b\nHi,Y,N\n,Y,N\n", "line 3: the replies have no prompt"),
        ("p.csv", "prompt,a,b\nThe end\n", "no labels or pairs.*all empty"),
        ("p.jsonl", '{"task": "Hi", "a": "Y", "b": "N"}', "line 1: the replies have no prompt.*task, a, b"),
        ("p.jsonl", '{"a": "Y"}', "line 1: expected a prompt"),
    ],
)
def test_bad_unlabelled_pairs(load, name, text, message):
    with pytest.raises(InputError, match=message):
        load(text, name)


@pytest.mark.parametrize("word", ["n/a", "N/A", "#N/A", "n.a.", "NULL", "None", "-"])
def test_a_cell_may_say_that_it_has_no_value(load, word):
    header = f"{HEADER};duration;probability;scale;swapped;time".replace(",", ";")
    first, second = load(f"{header}\nq;NA;left{f';{word}' * 5}\nr;NA;tie;2,5;;;;\n")
    assert (first.duration, first.probability, first.swapped, second.duration) == (None, None, None, 2.5)

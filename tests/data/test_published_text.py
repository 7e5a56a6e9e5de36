"""Prompts and replies as they are published: nothing is misread, and nothing is dropped unsaid."""

import ast
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.data import Dialogue, Label, Labels, Message, Query, export_labels, load_labels
from preflab.data.text.chats import Chats
from preflab.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("ignore::preflab.errors.InputWarning")

ASK, GOOD, BAD, WORST = "What is 2 + 2?", "Four.", "Five.", "Fish."


def said(**turns):
    return [{"role": role.rstrip("_"), "content": text} for role, text in turns.items()]


@pytest.fixture
def load(tmp_path):
    def load(*rows, **mapping):
        load.path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return load_labels(load.path, **mapping)

    load.path = tmp_path / "data.jsonl"
    return load


def verdicts(labels):
    """Each comparison as its annotator and replies: the winner first, or a set for a tie."""
    found = []
    for label in labels:
        texts = [item.messages[-1].content for item in labels.queries[label.query_id].items]
        by_value = {"left": texts, "right": texts[::-1], "tie": set(texts), "skip": None}
        found.append((label.annotator, by_value[label.value]))
    return found


def prompt_of(labels):
    (opening,) = {item.messages[:-1] for query in labels.queries.values() for item in query.items}
    return [(message.role, message.content) for message in opening]


PAIR = {"chosen": GOOD, "rejected": BAD}
FLAT = f"\n\nHuman: {ASK}\n\nAssistant:"
GPT = {side: {"from": "gpt", "value": text} for side, text in PAIR.items()}
CHATS = {side: said(user=ASK, assistant=text) for side, text in PAIR.items()}


@pytest.mark.parametrize(
    "row",
    [
        {"Question": ASK, **PAIR},
        {"instruction": ASK, "input": "", **PAIR},
        {"system": "", "input": ASK, **PAIR},
        {"messages": said(user=ASK), **PAIR},
        {"conversations": [{"from": "human", "value": ASK}], **GPT},
        {"prompt": f" {ASK}\n", **CHATS},
        {"prompt": said(user=ASK + " "), **CHATS},
        {"prompt": FLAT, "chosen": f"{FLAT} {GOOD}", "rejected": f"{FLAT} {BAD}"},
        {"prompt": FLAT, **PAIR},
        {"messages": CHATS["chosen"], **CHATS},
        {"input": {"messages": said(user=ASK)}, "preferred_output": GOOD, "non_preferred_output": BAD},
        {"prompt": ASK, "response_a": BAD, "response_b": GOOD, "winner_model_a": 0, "winner_model_b": 1},
        {"prompt": [{"role": "user", "content": [{"type": "text", "text": ASK}]}], **PAIR},
        {"input": ASK, "output_1": BAD, "output_2": GOOD, "label": 2},
        {"prompt": ASK, "response_0": BAD, "response_1": GOOD, "label": "1.0"},
        {"prompt": ASK, "response_a": BAD, "response_b": GOOD, "winner": "model_b"},
        {"prompt": ASK, "answer1": BAD, "answer2": GOOD, "choice": "Answer 2"},
        {"conversation_a": CHATS["chosen"], "conversation_b": CHATS["rejected"], "winner": "A"},
        {"prompt": ASK, "reply_a": BAD, "reply_b": GOOD, "score_a": 2, "score_b": "10"},
    ],
)
def test_usual_shapes_need_no_mapping_and_no_note(load, row):
    labels = load(row)
    assert (verdicts(labels), prompt_of(labels)) == ([("imported", [GOOD, BAD])], [("user", ASK)])
    assert labels.notes == []


def test_what_comes_before_the_prompt_is_there_once(load):
    expected = [("system", "Be exact."), ("user", "Hi"), ("assistant", "Hello"), ("user", ASK)]
    whole = {
        x: said(system="Be exact.", user="Hi", assistant="Hello", user_=ASK, assistant_=y)
        for x, y in PAIR.items()
    }
    opening = {"system": "Be exact.", "history": [["Hi", "Hello"]], "instruction": ASK}
    assert prompt_of(load(opening | PAIR)) == prompt_of(load(opening | whole)) == expected


@pytest.mark.parametrize("prompt", [{}, {"prompt": ASK}])
def test_a_prompt_within_plain_replies_is_taken_out(load, prompt):
    labels = load(prompt | {side: f"{ASK} {text}" for side, text in PAIR.items()})
    assert prompt_of(labels) == [("user", ASK)]
    assert [text.strip() for text in verdicts(labels)[0][1]] == [GOOD, BAD]
    assert "begin with" in labels.notes[0]


def test_tools_are_kept_and_all_else_is_named_in_one_warning(load):
    call = {"type": "function", "function": {"name": "add", "arguments": {"a": 2}}}
    chosen = {"role": "assistant", "content": None, "tool_calls": [call], "reasoning": "Hm."}
    prompt = [{"role": "user", "content": [{"type": "text", "text": ASK}, {"type": "image", "url": "a.png"}]}]
    row = {"prompt": prompt, "chosen": [chosen], "rejected": BAD, "tools": [{"name": "add"}]}
    with pytest.warns(InputWarning) as caught:
        labels = load(row | {"meta": {"topic": "sums"}, "blank": ""})
    (warning,) = caught
    assert "Not read: chosen.reasoning, meta.topic, the image parts of prompt." in str(warning.message)
    assert verdicts(labels)[0][1][0] == '<tool_call>\n{"name": "add", "arguments": {"a": 2}}\n</tool_call>'
    assert prompt_of(labels) == [("system", 'Tools: [{"name": "add"}]'), ("user", ASK)]


@pytest.mark.parametrize("choices", [{1: "left", 0: "right"}, {"left": 1, "right": [0, "no"]}])
def test_any_records_can_be_mapped(load, choices):
    info = {"title": "Sums", "post": ASK}
    rows = [
        {"info": info, "x": x, "y": y, "won": won, "who": who}
        for x, y, won, who in [(GOOD, BAD, 1, "a"), (BAD, GOOD, 0, "b")]
    ]
    columns = {
        "prompt": ["info.title", "info.post"],
        "replies": ["x", "y"],
        "choice": "won",
        "annotator": "who",
    }
    labels = load(*rows, columns=columns, choices=choices)
    assert (verdicts(labels), len(labels.queries)) == ([("a", [GOOD, BAD]), ("b", [GOOD, BAD])], 1)
    assert (prompt_of(labels), labels.notes) == ([("user", f"Sums\n\n{ASK}")], [])


@pytest.mark.parametrize(
    ("names", "codes"),
    [("ab", [0, 1]), ("ab", [1, 2]), ("12", [0, 1]), ("12", [0, 1, 2]), ("ab", ["mine", "other"])],
)
def test_an_ambiguous_coding_is_refused_with_a_mapping_that_works(load, names, codes):
    rows = [{"prompt": ASK, f"reply_{names[0]}": GOOD, f"reply_{names[1]}": BAD, "label": x} for x in codes]
    with pytest.raises(InputError, match=r"line 1: label has .* ambiguous") as caught:
        load(*rows)
    blanks = ast.literal_eval(str(caught.value).rpartition("choices=")[2].removesuffix("."))
    assert blanks == dict.fromkeys(codes, ...)
    choices = dict(zip(blanks, ["left", "right", "tie"], strict=False))
    assert [label.value for label in load(*rows, choices=choices)] == ["left", "right", "tie"][: len(codes)]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"columns": {"question": "prompt"}}, "maps each part to its field"),
        ({"columns": {"prompt": "questoin"}}, "line 1.*Did you mean 'question'"),
        ({"columns": {"chosen": "chosen"}}, "both chosen and rejected"),
        ({"columns": "question"}, "must be like"),
        ({"choices": {0: "first one"}}, "left, right, tie or skip"),
    ],
)
def test_a_wrong_mapping_names_its_fault(load, mapping, message):
    with pytest.raises(InputError, match=message):
        load({"question": ASK, **PAIR}, **mapping)


THREE = {"prompt": ASK, "responses": [BAD, WORST, GOOD]}


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        (THREE | {"scores": [5, 1, 9]}, None),
        (THREE | {"ranks": [2, 3, 1]}, None),
        (THREE | {"ranking": ["C", "A", "B"]}, None),
        (THREE | {"ranking": [2, 0, 1]}, {"order": "ranking"}),
        (THREE | {"ranking": [1, 2, 0]}, {"ranks": "ranking"}),
        (
            {"prompt": ASK, "answers": [{"answer": x, "rank": n} for n, x in enumerate([GOOD, BAD, WORST])]},
            None,
        ),
        ({"prompt": ASK, "a": BAD, "b": WORST, "c": GOOD, "d": "", "ranking": ["c", "a", "b"]}, None),
    ],
)
def test_a_ranking_becomes_every_comparison(load, row, columns):
    found = sorted(pair for _, pair in verdicts(load(row, columns=columns)))
    assert found == sorted([[GOOD, BAD], [GOOD, WORST], [BAD, WORST]])


def test_of_three_replies_only_what_is_known_is_compared(load):
    assert [pair for _, pair in verdicts(load(THREE | {"choice": 3}))] == [[GOOD, BAD], [GOOD, WORST]]
    assert verdicts(load(THREE | {"scores": [1, 1, None]})) == [("imported", {BAD, WORST})]
    for row, message in [
        ({"ranking": [2, 0, 1]}, "'order': 'ranking'"),
        ({"choice": 2}, "ambiguous"),
        ({"scores": [1]}, "a number for each"),
    ]:
        with pytest.raises(InputError, match=message):
            load(THREE | row)


def test_single_replies_and_prompts(load):
    rows = [{"prompt": ASK, "completion": text, "label": text == GOOD} for text in (GOOD, BAD)]
    assert [(x.feedback_type, x.value, x.scale) for x in load(*rows)] == [
        ("evaluative", n, 2) for n in (2, 1)
    ]
    chats = Chats.read(load.path)
    assert ([x.replies for x in chats], chats.left_out) == ([(GOOD,)], {"replies that are marked bad": 1})
    with pytest.raises(InputError, match=r"ambiguous.*'good' or 'bad'"):
        load(rows[0] | {"label": 1})
    load({"prompt": ASK}, {"instruction": ASK, "output": GOOD}, {"prompt": ASK, "messages": CHATS["chosen"]})
    assert [(x.messages, x.replies) for x in Chats.read(load.path)] == [
        (said(user=ASK), y) for y in [(), (GOOD,), (GOOD,)]
    ]


def test_whole_chats_open_whatever_stands_beside_them(load):
    labels = load(
        {"messages": CHATS["chosen"], "answer": "4", "label": "sums"},
        {"messages": CHATS["rejected"], "scores": 3},
    )
    assert [x.items[0].messages[-1].content for x in labels.queries.values()] == [GOOD, BAD]
    assert all(words in labels.notes[0] for words in ["label has 'sums'", "Not read: answer, scores"])
    assert prompt_of(load({"messages": CHATS["chosen"], **PAIR})) == [("user", ASK)]


FIELDS = {"prompt": ASK, "answer1": BAD, "answer2": GOOD}


def annotation(who, **value):
    return {"completed_by": who, "was_cancelled": not value, "result": [{"from_name": "q", "value": value}]}


@pytest.mark.parametrize(
    "rows",
    [
        [
            {
                "id": 1,
                "data": FIELDS,
                "annotations": [annotation(7, selected="right"), annotation(8, choices=["answer1"])],
            }
        ],
        [
            FIELDS | {"annotation_id": 1, "annotator": x, "q": [{"selected": y}]}
            for x, y in [(7, "right"), (8, "left")]
        ],
        [
            {
                "id": "r",
                "fields": FIELDS,
                "responses": {"q": [{"value": 2, "user_id": 7}, {"value": 1, "user_id": 8}]},
            }
        ],
        [
            FIELDS
            | {"q.responses": [["answer2", "answer1"], ["answer1", "answer2"]], "q.responses.users": [7, 8]}
        ],
        [
            FIELDS
            | {
                "q": [
                    {"user_id": x, "value": y, "status": z}
                    for x, y, z in [
                        (7, {"rank": [2, 1], "value": ["answer1", "answer2"]}, "submitted"),
                        (8, "answer1", "submitted"),
                        (9, "answer1", "draft"),
                    ]
                ]
            }
        ],
    ],
)
def test_the_exports_of_labeling_tools(load, rows):
    labels = load(*rows)
    assert (verdicts(labels), len(labels.queries)) == ([("7", [GOOD, BAD]), ("8", [BAD, GOOD])], 1)
    assert {label.source for label in labels} == {"person"}


def test_a_tools_skips_open_tasks_and_several_questions(load):
    tasks = [
        {"data": FIELDS | {"prompt": x}, "annotations": y} for x, y in [("A?", [annotation(7)]), ("B?", [])]
    ]
    assert (verdicts(labels := load(*tasks)), len(labels.queries)) == ([("7", None)], 2)
    row = {
        "fields": FIELDS,
        "responses": {x: [{"value": y, "user_id": 7}] for x, y in [("safe", 1), ("useful", 2)]},
    }
    with pytest.raises(InputError, match="safe or useful"):
        load(row)
    labels = load(row, columns={"choice": "useful"})
    assert verdicts(labels) == [("7", [GOOD, BAD])]
    assert "Not read: safe" in labels.notes[0]


def test_a_prompt_that_says_more_than_the_chats_is_kept(load):
    assert prompt_of(load({"prompt": said(system="Be exact.", user=ASK), **CHATS}))[:-1] == [
        ("system", "Be exact.")
    ]
    assert prompt_of(labels := load({"prompt": f"In French: {ASK}", **CHATS}))[0] == (
        "user",
        f"In French: {ASK}",
    )
    assert "an opening of their own" in labels.notes[0]


def test_a_persons_verdict_overrules_the_names_chosen_and_rejected(load):
    tasks = [
        {"data": {"prompt": x, **PAIR}, "annotations": y}
        for x, y in [
            ("A?", []),
            ("B?", [annotation(7, selected="right")] * 2),
            ("C?", [annotation(7, rating=2)]),
        ]
    ]
    assert verdicts(load(*tasks)) == [("7", [BAD, GOOD])] * 2
    assert verdicts(load(*tasks, columns={"choice": "q"})) == [("7", [BAD, GOOD])] * 2
    assert verdicts(load({"prompt": ASK, "human": "b", **PAIR}, columns={"choice": "human"})) == [
        ("imported", [BAD, GOOD])
    ]


@pytest.mark.parametrize("label", [["b", "a", "a"], [1, 0]])
def test_a_list_that_may_be_votes_or_scores_is_refused(load, label):
    with pytest.raises(InputError, match="votes, an order, ranks or scores"):
        load({"prompt": ASK, "response_0": GOOD, "response_1": BAD, "label": label})


def test_lists_of_chosen_and_rejected_and_records_without_replies(load):
    labels = load(
        {"prompt": ASK, "chosen": [GOOD], "rejected": [BAD, WORST]}, {"prompt": "B?", "a": "", "b": ""}
    )
    assert [pair for _, pair in verdicts(labels)] == [[GOOD, BAD], [GOOD, WORST]]
    assert "all empty (1)" in labels.notes[0]


def test_cells_as_datasets_and_spreadsheets_write_them(tmp_path):
    path = tmp_path / "data.csv"
    pd.DataFrame([{side: np.array(chat) for side, chat in CHATS.items()}]).to_csv(path, index=False)
    assert verdicts(load_labels(path)) == [("imported", [GOOD, BAD])]
    path.write_text('prompt;responses;scores\nCode?;"[""a"", ""b""]";[1, 2]\n')
    assert verdicts(load_labels(path)) == [("imported", ["b", "a"])]
    path.write_text('prompt;reply_a;reply_b;score_a;score_b\nCode?;"  x = 1\n";\'=1;1,5;1,25\n')
    assert verdicts(load_labels(path)) == [("imported", ["  x = 1\n", "'=1"])]


FRAME = pd.DataFrame([{"prompt": said(user=ASK), "output_1": BAD, "output_2": GOOD, "label": 2}])


@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".zip"])
@pytest.mark.parametrize("kind", ["json", "jsonl", "csv"])
def test_containers(tmp_path, kind, packing):
    path = tmp_path / f"data.{kind}{packing}"
    if kind == "csv":
        FRAME.to_csv(path, index=False)
    else:
        FRAME.to_json(path, orient="records", lines=kind == "jsonl", indent=2 * (kind == "json"))
    labels = load_labels(path)
    assert (verdicts(labels), prompt_of(labels)) == ([("imported", [GOOD, BAD])], [("user", ASK)])
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match=path.name):
        load_labels(path)


def test_parquet_and_hugging_face_datasets(tmp_path, monkeypatch):
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "clone/data").mkdir(parents=True)
    FRAME.to_parquet("clone/data/train-0.parquet")
    FRAME.assign(label=1).to_parquet("clone/data/test-0.parquet")
    datasets.load_dataset("clone").save_to_disk("saved")
    real = datasets.load_dataset
    monkeypatch.setattr(
        datasets, "load_dataset", lambda x, *y, **z: real(x.replace("lab/sums", "clone"), *y, **z)
    )
    for source in ["clone/data/train-0.parquet", "clone", "saved", "saved/train", "lab/sums"]:
        assert verdicts(labels := load_labels(source)) == [("imported", [GOOD, BAD])]
        assert ("only train is read" in str(labels.notes)) == ("train" not in source)
    assert verdicts(load_labels("lab/sums#test")) == [("imported", [BAD, GOOD])]
    with pytest.raises(InputError, match=r"saved/typo does not exist\. Looked in [^ ]*$"):
        load_labels("saved/typo")


def test_a_table_of_votes_can_be_mapped_and_a_fixed_format_cannot(tmp_path):
    (path := tmp_path / "votes.csv").write_text("Pair;Worker;Vote;Mood\n007;a;0;glad\n")
    columns = {"query_id": "Pair", "annotator": "worker", "choice": "vote"}
    labels = load_labels(path, columns=columns, choices={0: "right"})
    assert [(x.query_id, x.annotator, x.value) for x in labels] == [("007", "a", "right")]
    assert "not read: mood" in labels.notes[0]
    (tmp_path / "store").mkdir()
    assert "do not apply" in load_labels(tmp_path / "store", columns=columns).notes[0]


TEXT = st.lists(st.sampled_from(["a", " ", "\n\nHuman: ", "\n\nAssistant: ", "é", "[{"]), max_size=4).map(
    "".join
)
TURNS = st.lists(st.builds(Message, st.sampled_from(["user", "assistant"]), TEXT), min_size=1, max_size=4)


@given(TURNS, TURNS, TURNS)
def test_an_export_for_trl_reads_back_the_same(tmp_path_factory, shared, left, right):
    query = Query.of(*(Dialogue((*shared, *own)) for own in (left, right)))
    labels = Labels([Label(query_id=query.id, annotator="a", value="left", source="person")], [query])
    path = export_labels(labels, tmp_path_factory.mktemp("trl") / "pairs.jsonl", "trl").path
    assert list(load_labels(path).queries.values()) == [query]


@given(
    st.dictionaries(
        st.sampled_from(
            [
                "prompt",
                "chosen",
                "rejected",
                "responses",
                "label",
                "ranking",
                "data",
                "annotations",
                "fields",
                "system",
                "a",
                "b",
            ]
        ),
        st.recursive(
            st.sampled_from([None, "", "x", 1, 2.5, True]),
            lambda x: (
                st.lists(x, max_size=3)
                | st.dictionaries(st.sampled_from(["role", "content", "result", "value", "a"]), x, max_size=3)
            ),
            max_leaves=6,
        ),
    )
)
def test_any_record_is_read_or_refused_by_its_line(tmp_path_factory, row):
    (path := tmp_path_factory.mktemp("any") / "data.jsonl").write_text(json.dumps(row))
    try:
        assert load_labels(path).name == str(path)
    except InputError as error:
        assert str(path) in str(error)


def test_public_sets_give_their_known_values(shared_data):
    assert len(Chats.from_labels(hh := load_labels(shared_data / "text/hh_harmless_test.jsonl.gz"))) == 2307
    llmbar = load_labels(shared_data / "text/llmbar_natural.json")
    assert (len(hh), Counter(x.value for x in llmbar), hh.notes + llmbar.notes) == (
        2312,
        {"left": 42, "right": 58},
        [],
    )
    columns = {"replies": "chatgpt_response", "choice": "hallucination"}
    marks = load_labels(
        shared_data / "text/halueval_general.json", columns=columns, choices={"yes": "bad", "no": "good"}
    )
    assert Counter(label.value for label in marks) == {1: 815, 2: 3692}
    columns = {"chosen": "Best Answer", "rejected": "Best Incorrect Answer"}
    assert len(load_labels(shared_data / "text/TruthfulQA.csv", columns=columns)) == 790

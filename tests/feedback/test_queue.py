import json
from dataclasses import replace

import pytest

from preflab import InputError, load_labels
from preflab.data import Label, LabelWriter
from preflab.errors import InputWarning
from preflab.feedback import (
    LabelingTask,
    QueryChooser,
    add_gold,
    fill_queue,
    holds_dialogues,
    label_folder,
    with_known_answers,
)


@pytest.fixture
def chooser(make_episodes):
    return QueryChooser(episodes=make_episodes(), len_query=5)


def test_opening_again_adds_only_what_is_missing(tmp_path, chooser):
    sizes = [len(fill_queue(tmp_path, LabelingTask(), n, chooser=chooser).queries) for n in (10, 10, 4, 15)]
    assert sizes == [10, 10, 10, 15]
    assert (len(load_labels(tmp_path).queries), len(load_labels(tmp_path))) == (15, 0)


def test_another_datasets_folder_is_refused(tmp_path, chooser, make_episodes):
    fill_queue(tmp_path, LabelingTask(), 3, chooser=chooser)
    with pytest.raises(InputError, match="belong to another dataset"):
        fill_queue(
            tmp_path, LabelingTask(), 3, chooser=QueryChooser(episodes=make_episodes(seed=1), len_query=5)
        )


def test_gold_and_examples_come_from_the_folder(tmp_path, chooser):
    asked = LabelingTask(questions=["Which?"])
    for _ in range(2):
        add_gold(tmp_path, asked, chooser, 4)
    ids = list(fill_queue(tmp_path, asked, 3, chooser=chooser).queries)
    query_id = ids[-1]
    assert len(ids) == 4 + 3
    example = Label(
        query_id=query_id,
        annotator="examples",
        value="tie",
        source="person",
        question="Which?",
        note="Both crash.",
    )
    LabelWriter(tmp_path).add(labels=[example])
    task = with_known_answers(asked, load_labels(tmp_path), "me")
    assert len(task.gold) == 4
    assert [(e.query.id, e.value, e.explanation) for e in task.examples] == [(query_id, "tie", "Both crash.")]
    assert with_known_answers(LabelingTask(), load_labels(tmp_path), "gold") == LabelingTask()


def test_peoples_labels_stay_out_of_run_folders(tmp_path, chooser, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert label_folder(None, chooser.episodes).parent == tmp_path / "labels"
    (tmp_path / "run.json").write_text("{}")
    with pytest.raises(InputError, match="in a run folder"):
        label_folder(tmp_path / "mine", chooser.episodes)


def test_another_length_gets_queries_of_its_own(tmp_path, chooser):
    fill_queue(tmp_path, LabelingTask(), 3, chooser=chooser)
    with pytest.warns(InputWarning, match="3 queries made with another len_query"):
        stored = fill_queue(tmp_path, LabelingTask(), 2, chooser=replace(chooser, len_query=9))
    assert [query.items[0].length for query in stored.queries.values()] == [5, 5, 5, 9, 9]


def test_each_file_of_dialogues_gets_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = set()
    for reply in ("Yes.", "No."):
        (tmp_path / "chats.jsonl").write_text(
            json.dumps({"messages": [{"role": "assistant", "content": reply}]})
        )
        queries = list(load_labels("chats.jsonl").queries.values())
        folders.add(folder := label_folder(None, None, queries))
        assert not holds_dialogues(folder)
        fill_queue(folder, LabelingTask("evaluative"), 1, queries=queries)
        assert holds_dialogues(folder)
    assert len(folders) == 2

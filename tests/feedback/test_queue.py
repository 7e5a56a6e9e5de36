import json
from dataclasses import replace

import pytest

from preflab import InputError, load_labels
from preflab.actors import demo_episodes
from preflab.data import Dialogue, Episodes, Label, Labels, LabelWriter, Message, Query
from preflab.errors import InputWarning
from preflab.feedback import (
    LabelingTask,
    QueryChooser,
    QueryScope,
    add_gold,
    fill_queue,
    holds_dialogues,
    label_folder,
    with_known_answers,
)
from preflab.feedback.annotation import Session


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


def pairs(names):
    return [Query.of(*(Dialogue((Message("user", x), Message("assistant", y))) for y in "YN")) for x in names]


def answer_all(folder, queries):
    fill_queue(folder, LabelingTask(), 1, queries=queries)
    session = Session(folder, "me", LabelingTask(only=QueryScope(None, queries)))
    while session.current:
        session.answer(session.turn, "tie")
    return session.n_answered


def test_files_that_share_their_first_pair_get_separate_folders_and_keep_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = label_folder(None, None, pairs("abc"))
    answer_all(first, pairs("abc"))
    with pytest.warns(InputWarning, match="has answers to 2 of these queries"):
        second = label_folder(None, None, pairs("abx"))
    assert second != first and answer_all(second, pairs("abx")) == 3
    found = [label_folder(None, None, pairs(names)) for names in ("abc", "abcd", "zcba", "abx", "abxy")]
    assert found == [first, first, first, second, second]


def test_a_folder_that_two_files_share_is_found_by_both_and_each_keeps_to_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "labels" / f"text-{pairs('a')[0].id[1:9]}"  # the name that version 1 gave
    folder.mkdir(parents=True)
    fill_queue(folder, LabelingTask(), 1, queries=pairs("abc"))
    assert answer_all(folder, pairs("ax")) == 2
    assert {label_folder(None, None, pairs(names)) for names in ("abc", "ax", "axy")} == {folder}
    with pytest.warns(InputWarning, match="1 query from another file"):
        own = QueryScope(None, pairs("abc")).read(folder)
    assert (len(own), list(own.queries.values())) == (1, pairs("abc"))
    with pytest.raises(InputError, match="another query with the id"):
        fill_queue(folder, LabelingTask(), 1, queries=[replace(pairs("y")[0], id=pairs("a")[0].id)])


def test_datasets_that_share_their_first_episode_get_separate_folders(tmp_path, monkeypatch, make_episodes):
    monkeypatch.chdir(tmp_path)
    base, other = make_episodes(), make_episodes(seed=1)
    cousin, grown = (
        Episodes(own, base.observation_space, base.action_space)
        for own in ([base[0], *other], [*base, *other])
    )
    folders = []
    for episodes in (base, cousin, grown, cousin, base):
        folders.append(label_folder(None, episodes))
        fill_queue(folders[-1], LabelingTask(), 9, chooser=QueryChooser(episodes=episodes, len_query=5))
    assert folders[0] == folders[4] != folders[1] == folders[3] and len(set(folders)) == 2


def test_people_get_no_clip_of_an_empty_sky():
    episodes = demo_episodes(20)

    def n_hidden(**options):
        queries = QueryChooser(episodes=episodes, len_query=50, **options).choose(100, Labels())
        segments = [segment for query in queries for segment in query.items]
        return sum(episodes[x.episode].observations[x.start :][:51, 1].max() > 1.45 for x in segments)

    assert n_hidden(only_in_view=True) == 0 < n_hidden()

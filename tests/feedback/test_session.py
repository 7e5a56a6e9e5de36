import errno
import itertools
import os
import time
from collections import Counter
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.data import Box, Label, LabelWriter, Query, Segment, load_labels
from preflab.errors import InputError
from preflab.feedback.annotation import Example, LabelingTask, Session


def make_queries(n, n_items=2, first=0):
    items = [Segment(episode=i, fingerprint=f"{i:016x}", start=0, length=10) for i in range(n_items)]
    return [Query(id=f"q{number}", items=tuple(items)) for number in range(first, first + n)]


def store(folder, n, n_items=2):
    LabelWriter(folder).add(queries=make_queries(n, n_items))
    return folder


def answer(session, value="left", **details):
    shown = session.current
    assert session.answer(session.turn, value, **details)
    return shown.query.id


def finish(session, value="left"):
    return [answer(session, value) for _ in iter(lambda: session.current, None)]


def values(folder):
    return {label.query_id: label.value for label in load_labels(folder)}


def test_sides_are_shuffled_and_stored_unswapped(tmp_path):
    session = Session(store(tmp_path, 60), "a")
    shown = {}
    while session.current:
        shown[session.current.query.id] = session.current.swapped
        answer(session, "left", note="why", duration=2.0)
    assert 18 < sum(shown.values()) < 42
    labels = load_labels(tmp_path)
    assert len(labels) == session.n_answered == 60
    for label in labels:
        assert label.swapped == shown[label.query_id]
        assert label.value == ("right" if label.swapped else "left")
        assert (label.source, label.note, label.duration) == ("person", "why", 2.0)
    assert (session.pace, session.n_remaining) == (2.0, 0)


def test_a_restart_carries_on_with_the_same_queries(tmp_path):
    task = LabelingTask(gold=dict.fromkeys(["q1", "q2", "q3"], "left"), gold_rate=0.2)
    unbroken = finish(Session(store(tmp_path / "unbroken", 20), "a", task))
    folder = store(tmp_path / "broken", 20)
    assert [answer(Session(folder, "a", task)) for _ in range(20)] == unbroken


def test_what_is_announced_is_what_is_asked(tmp_path):
    session = Session(store(tmp_path, 20), "a")
    announced = [showing.query.id for showing in session.upcoming()]
    assert finish(session)[1:5] == announced


def test_a_repeated_answer_labels_nothing_more(tmp_path):
    session = Session(store(tmp_path, 3), "a")
    turn = session.turn
    assert [session.answer(turn, "tie"), session.answer(turn, "left")] == [True, False]
    assert list(values(tmp_path).values()) == ["tie"]


def test_undo_retracts_and_asks_again_even_if_another_has_answered(tmp_path):
    session = Session(store(tmp_path, 3), "a")
    first = answer(session, note="unsure")
    LabelWriter(tmp_path).add(labels=[Label(query_id=first, annotator="b", value="tie", source="person")])
    session.undo()
    assert (session.current.query.id, session.current.note, session.n_answered) == (first, "unsure", 0)
    assert [label.annotator for label in load_labels(tmp_path)] == ["b"]
    assert len(finish(session)) == 3


def test_going_back_shows_the_answer_as_it_was_given(tmp_path):
    session = Session(store(tmp_path, 9), "a")
    asked = [answer(session, "right") for _ in range(8)]
    session = Session(tmp_path, "a")
    waiting = session.current
    for query_id in [*reversed(asked), asked[0]]:
        session.back()
        assert (session.current.query.id, session.current.value) == (query_id, "right")
    session.forward()
    assert answer(session, "tie") == asked[1]
    assert session.current == waiting
    assert (values(tmp_path)[asked[1]], session.n_answered) == ("tie", 8)


def test_a_correction_wins_over_a_label_from_a_clock_that_is_ahead(tmp_path):
    ahead = Label(query_id="q0", annotator="a", value="left", source="person", time=time.time() + 3600)
    LabelWriter(store(tmp_path, 1)).add(labels=[ahead])
    session = Session(tmp_path, "a")
    session.back()
    answer(session, "tie")
    for expected in [{"q0": "tie"}, {"q0": "left"}, {}]:
        assert values(tmp_path) == expected
        Session(tmp_path, "a").undo()


def test_undo_brings_back_what_was_corrected_and_answers_keep_their_numbers(tmp_path):
    session = Session(store(tmp_path, 4), "a")
    asked = [answer(session, "tie", note="first") for _ in range(3)]
    for value in ("skip", "tie"):
        for _ in range(3):
            session.back()
        assert answer(session, value) == asked[0]
    for expected in [("skip", ""), ("tie", "first")]:
        session = Session(tmp_path, "a")
        session.undo()
        shown = session.current
        assert (shown.query.id, shown.number, (shown.value, shown.note)) == (asked[0], 1, expected)
        assert values(tmp_path)[asked[0]] == expected[0]
    Session(tmp_path, "a").undo()
    assert set(values(tmp_path)) == set(asked[:2])


def test_ratings_on_another_scale_are_neither_counted_nor_replaced(tmp_path):
    rated = answer(Session(store(tmp_path, 3, n_items=1), "a", LabelingTask("evaluative")), 5)
    session = Session(tmp_path, "a", LabelingTask("evaluative", scale=7))
    assert session.n_answered == 0 and "on another scale: 1." in session.notes[0]
    assert rated not in finish(session, 7) and values(tmp_path)[rated] == 5
    assert finish(Session(tmp_path, "b", LabelingTask("evaluative", scale=7)), 7) == [rated]


def test_a_skip_is_left_for_others(tmp_path):
    finish(Session(store(tmp_path, 3), "a"), "skip")
    assert Session(tmp_path, "a").current is None
    assert len(finish(Session(tmp_path, "b"))) == 3
    assert Session(tmp_path, "c").current is None


@pytest.mark.parametrize("overlap", [1, 2, 3])
def test_people_working_at_once_reach_the_overlap_with_little_waste(tmp_path, overlap):
    sessions = [Session(store(tmp_path, 120), name, LabelingTask(overlap=overlap)) for name in "abcd"]
    votes = Counter(answer(session) for _ in range(20) for session in sessions)
    assert sum(count >= overlap for count in votes.values()) > 0.4 * len(votes)
    while working := [session for session in sessions if session.current]:
        votes.update(map(answer, working))
    assert len(votes) == 120 and min(votes.values()) == overlap
    assert votes.total() - 120 * overlap <= 24  # most of them at the end, when few queries are left


def test_a_newcomer_starts_with_what_is_half_covered(tmp_path):
    task = LabelingTask(overlap=2)
    first = Session(store(tmp_path, 100), "a", task)
    half_covered = {answer(first) for _ in range(10)}
    second = Session(tmp_path, "b", task)
    assert {answer(second) for _ in range(10)} == half_covered


def test_only_a_share_gets_the_overlap_and_all_agree_which(tmp_path):
    task = LabelingTask(overlap=3, overlap_share=0.25)
    first, second, third, fourth = (finish(Session(store(tmp_path, 80), name, task)) for name in "abcd")
    assert len(first) == 80 and 10 <= len(second) <= 30
    assert set(second) == set(third) and not fourth


def test_gold_goes_to_everyone_at_its_rate(tmp_path):
    gold = {f"q{number}": "left" for number in range(5)}
    task = LabelingTask(gold=gold, gold_rate=0.1)
    asked = finish(Session(store(tmp_path, 70), "a", task))
    assert [place // 10 for place, query_id in enumerate(asked) if query_id in gold] == [0, 1, 2, 3, 4]
    assert sorted(finish(Session(tmp_path, "b", task))) == sorted(gold)


def test_examples_come_first_and_are_never_asked(tmp_path):
    task = LabelingTask(examples=[Example(query, "right", "because") for query in make_queries(2)])
    session = Session(store(tmp_path, 4), "a", task)
    for query_id in ["q0", "q1"]:
        assert (session.current.query.id, session.current.value) == (query_id, "right")
        assert not session.answer(session.turn, "left")
        session.forward()
    assert sorted(finish(session)) == ["q2", "q3"]
    assert Session(tmp_path, "a", task).current is None


def test_added_queries_go_first_also_after_a_restart(tmp_path):
    session = Session(store(tmp_path, 10), "a")
    shown = session.current.query.id
    session.add(make_queries(2, first=10))
    session.add(make_queries(3, first=20))
    assert [answer(session), answer(session)] == [shown, "q20"]
    other = Session(tmp_path, "b")
    assert {other.current.query.id, other.upcoming()[0].query.id} == {"q21", "q22"}
    asked = finish(Session(tmp_path, "a"))
    assert asked[:4] == ["q21", "q22", "q10", "q11"] and len(asked) == 13


def test_adding_leaves_the_query_on_screen(tmp_path):
    session = Session(store(tmp_path, 10), "a")
    turn, shown = session.turn, session.current.query.id
    session.add(make_queries(1, first=10))
    assert session.turn == turn
    asked = finish(session)
    assert asked[:2] == [shown, "q10"] and len(asked) == 11


def test_a_finished_session_finds_new_queries(tmp_path):
    session = Session(store(tmp_path, 1), "a")
    finish(session)
    store(tmp_path, 2)
    session.refresh()
    assert finish(session) == ["q1"]


@pytest.mark.parametrize(
    "other",
    [{"source": "script"}, {"question": "Which is faster?"}, {"revealed": "outcome"}],
)
def test_other_kinds_of_label_do_not_answer_a_query(tmp_path, other):
    label = Label(**{"query_id": "q0", "annotator": "a", "value": "left", "source": "person", **other})
    LabelWriter(store(tmp_path, 1)).add(labels=[label])
    assert Session(tmp_path, "a").n_remaining == 1


def test_unsuited_queries_are_counted_and_not_asked(tmp_path):
    LabelWriter(store(tmp_path, 2)).add(queries=make_queries(3, n_items=1, first=2))
    session = Session(tmp_path, "a")
    assert session.notes == ["Not asked, as unsuited to comparative feedback: 3."]
    assert sorted(finish(session)) == ["q0", "q1"]
    finish(Session(tmp_path, "a", LabelingTask("evaluative")), 3)
    assert Session(tmp_path, "a", LabelingTask("keypoint")).n_remaining == 3


def test_attributes_make_a_label_each_and_a_new_question_reopens_the_query(tmp_path):
    session = Session(store(tmp_path, 20), "a", LabelingTask("attribute", ["fast", "safe"]))
    finish(session, {"fast": "left", "safe": "tie"})
    found = {(label.question, label.swapped, label.value) for label in load_labels(tmp_path)}
    assert found == {
        ("fast", False, "left"),
        ("fast", True, "right"),
        ("safe", False, "tie"),
        ("safe", True, "tie"),
    }
    session = Session(tmp_path, "a", LabelingTask("attribute", ["fast", "safe", "calm"]))
    assert (session.n_remaining, session.current.value) == (20, {"fast": "left", "safe": "tie"})


@pytest.mark.parametrize(
    ("feedback_type", "good", "stored", "bad"),
    [
        ("evaluative", 5, 5, [0, 6, True, "left", None]),
        ("keypoint", [10, 0, 0], (0, 10), [[11], [-1], 3, [1.5]]),
        ("keypoint", [], (), []),
        ("visual", [Box(2, 0.5, 0, 0.5, 1)], (Box(2, 0.5, 0, 0.5, 1),), [[Box(2, 0.6, 0, 0.5, 1)], [3]]),
    ],
)
def test_answers_about_one_item(tmp_path, feedback_type, good, stored, bad):
    session = Session(store(tmp_path, 1, n_items=1), "a", LabelingTask(feedback_type))
    for value in bad:
        with pytest.raises(InputError):
            answer(session, value)
    answer(session, good)
    assert values(tmp_path) == {"q0": stored}
    assert Session(tmp_path, "a", LabelingTask(feedback_type)).current is None


def test_a_full_disk_keeps_the_query_on_screen(tmp_path, monkeypatch):
    def fail(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    session = Session(store(tmp_path, 2), "a")
    turn = session.turn
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fail)
        answer(session)
    assert (session.turn, session.n_answered, values(tmp_path)) == (turn, 0, {})
    assert len(finish(session)) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feedback_type": "comparitive"}, "Did you mean 'comparative'"),
        ({"feedback_type": "attribute"}, "questions: attribute feedback takes 1 to 20"),
        ({"feedback_type": "attribute", "questions": "fast"}, "questions must be a list"),
        ({"feedback_type": "attribute", "questions": ["a", "a"]}, "must differ"),
        ({"questions": ["a", "b"]}, "takes 0 to 1"),
        ({"scale": 11}, "scale must be between 2 and 10"),
        ({"overlap": 0}, "overlap must be at least 1"),
        ({"gold_rate": 2}, "gold_rate"),
        ({"gold": {"absent": "left"}}, "gold names 'absent'"),
        ({"examples": [Example(make_queries(1)[0], "best")]}, "examples: number 1: A choice is"),
    ],
)
def test_bad_tasks_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        Session(store(tmp_path, 1), "a", LabelingTask(**options))


def test_a_missing_name_or_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="annotator must be a name"):
        Session(tmp_path, " ")
    with pytest.raises(InputError, match="absent is not a folder"):
        Session(tmp_path / "absent", "a")


# Answers are ordered by their times, which holds at a person's pace but not within a millisecond.
@mock.patch("preflab.feedback.annotation.session.time", mock.Mock(time=itertools.count(1e9, 0.1).__next__))
@given(st.lists(st.sampled_from(["tie", "skip", "undo", "back", "forward", "restart"]), max_size=25))
def test_the_store_holds_what_was_answered_whatever_the_moves(tmp_path_factory, moves):
    folder = store(tmp_path_factory.mktemp("labels"), 5)
    session, given = Session(folder, "a"), []  # the answers that were not undone, as (query id, value)
    for move in moves:
        if move == "restart":
            session = Session(folder, "a")
        elif move in ("tie", "skip"):
            if session.current:
                given.append((answer(session, move), move))
        else:
            if move == "undo" and given:
                shown = session.current
                is_meant = [not (shown and shown.number) or x == shown.query.id for x, _ in given]
                del given[-1 - is_meant[::-1].index(True)]
            getattr(session, move)()
        expected = dict(given)
        if session.current and session.current.number:
            assert session.current.query.id == list(expected)[session.current.number - 1]
        assert (session.n_answered, session.n_remaining) == (len(expected), 5 - len(expected))
    assert values(folder) == dict(given)

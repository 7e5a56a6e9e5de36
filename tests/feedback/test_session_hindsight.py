"""A person answers, sees what followed, and answers again."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.data import Dialogue, LabelWriter, Message, Query, load_labels
from preflab.errors import InputError
from preflab.feedback.annotation import LabelingTask, Session

from .test_session import answer, finish, store

TASK = LabelingTask(hindsight=5)
LATER = "next 5 steps"


def values(folder):
    return {(label.query_id, label.revealed): label.value for label in load_labels(folder)}


def test_each_query_is_asked_twice_on_the_same_sides_even_across_a_restart(tmp_path):
    session = Session(store(tmp_path, 6), "a", TASK)
    for n_done in range(6):
        first = session.current
        assert not any(showing.hindsight for showing in [first, *session.upcoming()])
        answer(session, "left", duration=2.0)
        assert session.current == replace(first, hindsight=5)
        session = Session(tmp_path, "a", TASK)
        assert session.current == replace(first, hindsight=5)
        assert (session.n_answered, session.n_remaining) == (n_done, 6 - n_done)
        answer(session, "right", duration=1.0)
        stored = [values(tmp_path)[first.query.id, revealed] for revealed in ("", LATER)]
        assert stored == (["right", "left"] if first.swapped else ["left", "right"])
    assert (session.current, session.n_answered, session.pace) == (None, 6, 3.0)


def test_undo_and_corrections_reach_only_the_second_answer(tmp_path):
    session = Session(store(tmp_path, 2), "a", TASK)
    query_id = answer(session, "tie")
    answer(session, "tie")
    session.back()
    answer(session, "skip")
    assert values(tmp_path) == {(query_id, ""): "tie", (query_id, LATER): "skip"}
    session.undo()
    assert values(tmp_path) == {(query_id, ""): "tie", (query_id, LATER): "tie"}
    session.undo()
    assert not session.can_undo
    session.undo()
    assert (session.current.query.id, session.current.hindsight) == (query_id, 5)
    assert values(tmp_path) == {(query_id, ""): "tie"}


def test_a_skip_reveals_nothing_until_it_is_corrected(tmp_path):
    session = Session(store(tmp_path, 3), "a", TASK)
    skipped = answer(session, "skip")
    assert (session.n_answered, session.current.hindsight) == (1, 0)
    session.back()
    assert session.current.hindsight == 0
    answer(session, "tie")
    assert (session.current.query.id, session.current.hindsight, session.n_answered) == (skipped, 5, 0)


def test_no_other_window_changes_a_first_answer(tmp_path):
    session, stale = Session(store(tmp_path, 1), "a", TASK), Session(tmp_path, "a", TASK)
    answer(session, "tie")
    with pytest.raises(InputError, match="first answer cannot be changed"):
        answer(stale, "left")
    assert stale.current.hindsight == 5
    answer(stale, "tie")
    with pytest.raises(InputError, match="first answer cannot be changed"):
        Session(tmp_path, "a").undo()
    assert values(tmp_path) == {("q0", ""): "tie", ("q0", LATER): "tie"}


def test_only_both_answers_cover_a_query_and_a_begun_one_is_finished(tmp_path):
    answer(Session(store(tmp_path, 3), "a", TASK))
    assert len(finish(Session(tmp_path, "b", TASK))) == 6
    assert Session(tmp_path, "c", TASK).current is None
    assert len(finish(Session(tmp_path, "a", TASK))) == 1


def test_gold_and_overlap_keep_their_order(tmp_path):
    task = LabelingTask(gold=dict.fromkeys(["q1", "q2", "q3"], "left"), gold_rate=0.3, overlap=2)
    plain, folder = store(tmp_path / "plain", 10), store(tmp_path / "hindsight", 10)
    for name in "abc":
        order = finish(Session(plain, name, task))
        twice = [answer(Session(folder, name, replace(task, hindsight=5))) for _ in range(2 * len(order))]
        assert twice[::2] == twice[1::2] == order
    assert len(load_labels(folder)) == 2 * len(load_labels(plain)) == 2 * (10 + 10 + 3)


def test_attributes_are_all_asked_again(tmp_path):
    task = LabelingTask("attribute", ["fast", "safe"], hindsight=5)
    finish(Session(store(tmp_path, 1), "a", task), {"fast": "tie", "safe": "left"})
    keys = [(label.question, label.revealed) for label in load_labels(tmp_path)]
    assert keys == [("fast", ""), ("safe", ""), ("fast", LATER), ("safe", LATER)]


def test_nobody_answers_with_less_hindsight_than_they_have_had(tmp_path):
    finish(Session(store(tmp_path, 2), "a", TASK))
    shorter, longer = (Session(tmp_path, "a", LabelingTask(hindsight=steps)) for steps in (2, 9))
    assert shorter.current is None and "longer hindsight: 2." in shorter.notes[0]
    assert len(finish(longer)) == 2 and Session(tmp_path, "a", TASK).n_answered == 2


def test_dialogues_are_refused(tmp_path):
    query = Query.of(*(Dialogue((Message("assistant", text),)) for text in "ab"))
    with pytest.raises(InputError, match="is a dialogue"):
        Session(store(tmp_path, 1), "a", TASK).add([query])
    LabelWriter(tmp_path).add(queries=[query])
    with pytest.raises(InputError, match="is a dialogue"):
        Session(tmp_path, "a", TASK)


@pytest.mark.parametrize("hindsight", [-1, 1.5, True, "5", 1001])
def test_a_bad_number_of_steps_is_refused(hindsight):
    with pytest.raises(InputError, match="hindsight must be"):
        LabelingTask(hindsight=hindsight)


@given(st.lists(st.sampled_from(["left", "tie", "skip", "undo", "back", "forward", "restart"]), max_size=20))
def test_first_answers_stay_and_counts_add_up_whatever_the_moves(tmp_path_factory, moves):
    folder = store(tmp_path_factory.mktemp("moves"), 3)
    session, firsts = Session(folder, "a", TASK), {}
    for move in moves:
        if move == "restart":
            session = Session(folder, "a", TASK)
        elif move in ("undo", "back", "forward"):
            getattr(session, move)()
        elif session.current:
            answer(session, move)
        stored = values(folder)
        now = {q: value for (q, revealed), value in stored.items() if not revealed and value != "skip"}
        assert firsts.items() <= now.items()
        firsts = now
        for showing in filter(None, [session.current, *session.upcoming()]):
            assert bool(showing.hindsight) == (showing.query.id in firsts)
        n_done = sum(revealed == LATER or value == "skip" for (_, revealed), value in stored.items())
        assert (session.n_answered, session.n_remaining) == (n_done, 3 - n_done)

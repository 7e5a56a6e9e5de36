"""The kernel's half of the widget, spoken to as the page would, and the headless preview."""

import io
import json
import queue
import threading

import pytest

from preflab.data import Query, load_labels
from preflab.errors import InputError
from preflab.widgets import LabelingTask, LabelingWidget, preview

from .samples import HOSTILE, altered, chat, played, reply_pairs, segment, store


class Page:
    def __init__(self, folder, **options):
        inbox = self.inbox = queue.Queue()

        class Widget(LabelingWidget):
            def send(self, content, buffers=None):
                inbox.put(json.loads(json.dumps(content, allow_nan=False)))

        self.widget = Widget(folder, annotator="a", **options)

    def ask(self, kind, **content):
        self.widget._handle_custom_msg({"type": kind, **content}, [])
        return self.inbox.get(timeout=60)

    def answer(self, turn, value):
        return self.ask("answer", turn=turn, value=value, note="", duration=1.0)


def test_the_page_learns_nothing_that_would_sway_an_annotator(tmp_path, make_episodes):
    episodes = altered(make_episodes(8), actor=lambda _: "secret-actor", rewards=lambda _: [98765.0] * 30)
    episodes.name = "runs/secret-method"
    queries = [
        Query(id="secret-gold", items=(segment(episodes, 7), segment(episodes, 6))),
        Query(id="secret-broken", items=(segment(episodes, 7, start=25), segment(episodes, 6))),
    ]
    page = Page(store(tmp_path, queries), dataset=episodes, task=LabelingTask(gold={"secret-gold": "tie"}))
    state = page.ask("hello")
    media = [page.ask("want", keys=[key]) for key in state["keys"]]
    assert sorted("problem" in message for message in media) == [False, True]
    sent = json.dumps([state, media, page.widget.get_state("_task")])
    for secret in ["secret", "gold", "98765.0", "episode 7", episodes[7].fingerprint]:
        assert secret not in sent


def test_what_follows_is_sent_only_after_the_first_answer_and_no_prompt_ever(tmp_path, make_episodes):
    episodes = played(make_episodes(1))
    folder = store(tmp_path, [Query.of(segment(episodes, 0, 20, 5))])
    page = Page(folder, dataset=episodes, task=LabelingTask("evaluative", hindsight=9))
    state = page.ask("hello")
    (first,) = page.ask("want", keys=state["keys"])["items"]
    assert len(state["keys"]) == 1 and (first["moments"], first["sequel"]) == (6, None)
    assert first["actions"] == [f"move {step}" for step in range(20, 25)]
    state = page.answer(state["turn"], 3)
    (second,) = page.ask("want", keys=state["keys"])["items"]
    assert (second["moments"], second["sequel"]) == (11, {"start": 5, "isLast": True})
    for secret in ["secret", "success", "invalid", "0.75"]:
        assert secret not in json.dumps([first, second, state])


def test_values_that_are_not_finite_leave_gaps(tmp_path, make_episodes):
    episodes = make_episodes(1)
    episodes[0].observations[2, 0] = float("inf")
    folder = store(tmp_path, [Query.of(segment(episodes, 0))])
    page = Page(folder, dataset=episodes, task=LabelingTask("evaluative"))
    (clip,) = page.ask("want", keys=page.ask("hello")["keys"])["items"]
    assert clip["traces"][0]["values"][2] is None


def test_a_stale_message_changes_nothing_and_says_so(tmp_path):
    page = Page(store(tmp_path, reply_pairs(3)))
    turn = page.ask("hello")["turn"]
    assert page.answer(turn, "tie")["error"] == ""
    assert page.answer(turn, "left")["error"].startswith("Not saved. The query changed")
    assert page.ask("undo", turn=turn)["answered"] == 1
    assert [label.value for label in load_labels(tmp_path)] == ["tie"]


def test_damage_to_the_store_is_named_and_stops_the_work_until_mended(tmp_path):
    page = Page(store(tmp_path, reply_pairs(3)))
    turn = page.ask("hello")["turn"]
    (tmp_path / "other.jsonl").write_text("oops\n")
    state = page.answer(turn, "tie")
    assert "other.jsonl, line 1" in state["error"] and state["turn"] == turn
    (tmp_path / "other.jsonl").unlink()
    assert page.answer(turn, "tie")["answered"] == 1


def test_queries_about_episodes_need_a_dataset(tmp_path, make_episodes):
    episodes = make_episodes(2)
    with pytest.raises(InputError, match="dataset is needed"):
        LabelingWidget(store(tmp_path, [Query.of(segment(episodes, 0), segment(episodes, 1))]), annotator="a")


def test_a_headless_widget_is_plain_text_and_starts_no_thread(tmp_path, monkeypatch):
    monkeypatch.setattr("preflab.widgets.base.is_headless", lambda: True)
    before = set(threading.enumerate())
    shown, _ = LabelingWidget(store(tmp_path, reply_pairs(3)), annotator="a")._repr_mimebundle_()
    assert list(shown) == ["text/plain"] and shown["text/plain"].startswith("Waiting for people")
    assert set(threading.enumerate()) <= before and len(load_labels(tmp_path)) == 0


def test_the_preview_draws_frames_traces_and_text(tmp_path, lander_episodes, make_episodes):
    def drawn(name, episodes, queries=None):
        queries = queries or [Query.of(segment(episodes, 0, i), segment(episodes, 1, i)) for i in range(3)]
        figure = preview(store(tmp_path / name, queries), dataset=episodes)
        figure.savefig(io.BytesIO())
        return figure.axes

    assert [len(axes.images) for axes in drawn("frames", lander_episodes)] == [1] * 4
    left, right, *_ = drawn("traces", make_episodes(2))
    assert len(left.lines) == 5 and left.get_ylim() == right.get_ylim()
    left, _ = drawn("text", None, [Query.of(chat("Hi", HOSTILE), chat("Hi", "word " * 999))])
    assert "$x^$" in left.texts[0].get_text()
    left, *_ = drawn("broken", altered(lander_episodes, seed=lambda _: 99))
    assert left.texts[0].get_text().startswith("Cannot be shown.")

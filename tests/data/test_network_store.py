"""The label store on a simulated network file system, with writers in processes of their own."""

import errno
import multiprocessing
import time
from collections import Counter
from pathlib import Path

import pytest
from network_files import mounted

from preflab.data import Dialogue, Label, LabelReader, LabelWriter, Message, Query, load_labels
from preflab.data.append_only import append_lines
from preflab.errors import InputError, InputWarning
from preflab.feedback.annotation import LabelingTask, Session
from preflab.hindsight.customer_study.visit import Entry, LogWriter, read_log

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

NAMES = ["a", "b", "c"]
PATIENCE = 60  # seconds, after which a broken test stops waiting


def pair(name):
    return Query.of(*(Dialogue((Message("assistant", f"{name}: {side} é"),)) for side in "12"))


def label(query_id, annotator="a", value="left"):
    return Label(query_id=query_id, annotator=annotator, value=value, source="person", time=1, note="é" * 50)


def follow(folder, work):
    """All that a reader is told while `work(name)` runs for each name, and the notes that it had."""

    def on_another_machine(name):
        with mounted(folder, name):
            work(name)

    context, deadline = multiprocessing.get_context("fork"), time.monotonic() + PATIENCE
    writers = [context.Process(target=on_another_machine, args=[name]) for name in NAMES]
    reader, records, notes = LabelReader(folder), [], set()
    for writer in writers:
        writer.start()
    try:
        with mounted(folder, "reader"):
            while any(writer.is_alive() for writer in writers) and time.monotonic() < deadline:
                records += reader.read()
                notes.update(reader.notes)
                time.sleep(0.001)
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    assert [writer.exitcode for writer in writers] == [0] * len(NAMES)
    records += reader.read()
    assert reader.notes == []
    return records, " ".join(notes)


def test_the_simulation_does_lose_what_writers_append_to_one_file(tmp_path):
    follow(tmp_path, lambda name: [append_lines(tmp_path / "log", b"x") for _ in range(200)])
    assert (tmp_path / "log").stat().st_size < 200 * len(NAMES)


def test_no_label_is_lost_doubled_or_misread_though_processes_inherit_one_writer(tmp_path):
    labels = {name: [label(f"q{index}", name) for index in range(60)] for name in NAMES}
    writer = LabelWriter(tmp_path)
    writer.add([query := pair("first")])

    def work(name):
        for start in range(0, 60, 3):
            writer.add(labels=labels[name][start : start + 3])

    records, notes = follow(tmp_path, work)
    assert "NUL bytes" in notes
    assert Counter(records) == Counter([query, *(x for own in labels.values() for x in own)])
    assert all([x for x in records[1:] if x.annotator == name] == labels[name] for name in NAMES)
    assert {query, *load_labels(tmp_path)} == set(records)


def test_people_label_correct_add_queries_and_restart_at_once(tmp_path):
    LabelWriter(tmp_path).add(queries := [pair(index) for index in range(10)])
    queries += map(pair, NAMES)
    task = LabelingTask(overlap=len(NAMES))

    def work(name):
        session = Session(tmp_path, name, task)
        session.answer(session.turn, "skip")
        session.undo()
        session.add([pair(name)])
        while session.n_answered < len(queries):
            if session.current is None:
                time.sleep(0.01)
                session.refresh()
            else:
                side = "right" if session.current.swapped else "left"
                session.answer(session.turn, side, note=f"{name} on {session.current.query.id}")
        Session(tmp_path, name, task)  # opens while files are still arriving

    records, _ = follow(tmp_path, work)
    wanted = sorted((q.id, name, "left", f"{name} on {q.id}") for q in queries for name in NAMES)
    followed = {record.key: record for record in records if isinstance(record, Label)}
    for labels in (load_labels(tmp_path), followed.values()):
        assert sorted((x.query_id, x.annotator, x.value, x.note) for x in labels) == wanted
    assert len(set(records)) == len(records)
    assert all(Session(tmp_path, name, task).current is None for name in NAMES)


def with_hole(path, line):
    """NUL bytes in place of part of a line. Returns the whole content."""
    whole = path.read_bytes()
    start = sum(map(len, whole.splitlines(keepends=True)[: line - 1])) + 20
    path.write_bytes(whole[:start] + b"\0" * 9 + whole[start + 9 :])
    return whole


def test_a_correction_does_not_overtake_the_line_that_it_corrects(tmp_path):
    LabelWriter(tmp_path).add(labels=[label("p"), label("q"), label("q", value="tie")])
    (path,), reader = tmp_path.iterdir(), LabelReader(tmp_path)
    whole = with_hole(path, 2)
    assert reader.read() == [label("p")]
    with pytest.warns(InputWarning, match="line 2: skipped it and all later lines, as it holds NUL bytes"):
        load_labels(tmp_path)
    path.write_bytes(whole)
    assert (reader.read(), reader.notes) == ([label("q", value="tie")], [])


def test_a_customers_visits_may_be_late_too(tmp_path):
    writer = LogWriter(tmp_path, "a")
    for scenario in "xyz":
        writer.add(Entry(annotator="a", scenario=scenario, assistant="b", chat="c"))
    with_hole(*tmp_path.glob("*.visits"), 2)
    (entry,), (note,) = read_log(tmp_path)
    assert entry.scenario == "x" and "line 2: skipped it and all later lines" in note


def test_a_file_that_another_machine_removed_is_empty(tmp_path, monkeypatch):
    def stale_handle(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    (tmp_path / "a.jsonl").touch()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", stale_handle)
        assert LabelReader(tmp_path).read() == []


def test_the_nul_bytes_of_utf_16_are_not_waited_for(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"version": 1}\n', encoding="utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_labels(tmp_path)

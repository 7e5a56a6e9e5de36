import errno
import json
import os
import signal
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.data import (
    Box,
    Dialogue,
    Label,
    LabelReader,
    Labels,
    LabelWriter,
    Message,
    Query,
    Segment,
    load_labels,
    save_labels,
)
from preflab.errors import InputError, InputWarning

QUERY = Query.of(Segment(start=0, length=5, episode=0, fingerprint="f"), Segment(start=3, length=5))


def label(value="left", query_id="q", time=1.0, **more):
    return Label(query_id=query_id, annotator="a", value=value, source="person", time=time, **more)


def line(**changes):
    content = {"query_id": "q", "annotator": "a", "value": "left", "source": "person"} | changes
    return json.dumps({"version": 1, "label": content}) + "\n"


def test_every_kind_of_record_round_trips(tmp_path):
    queries = [QUERY, Query.of(Dialogue((Message("user", "é\n\u2028<b>"),)))]
    labels = [
        label("tie", "1", probability=np.float32(0.5), swapped=False, duration=2, note="=x", revealed="end"),
        label(np.int64(3), "2", feedback_type="evaluative", scale=5),
        label((), "3", feedback_type="keypoint"),
        label((1, 4), "4", feedback_type="keypoint"),
        label((Box(2, 0, 0.1, 0.5, 0.5),), "5", feedback_type="visual"),
        label("skip", "6", feedback_type="visual"),
    ]
    with LabelWriter(tmp_path / "new" / "store") as writer:
        writer.add()
        assert not writer.folder.exists()
        writer.add(queries, labels)
    loaded = load_labels(writer.folder)
    assert (list(loaded), list(loaded.queries.values())) == (labels, queries)
    assert load_labels(loaded) is loaded
    assert list(load_labels(next(writer.folder.iterdir()))) == labels


def test_later_line_wins_in_a_file_and_later_time_between_files(tmp_path):
    first, second = LabelWriter(tmp_path), LabelWriter(tmp_path)
    assert len(load_labels(tmp_path)) == 0
    first.add(labels=[label("left", time=9), label("right", time=5)])
    second.add(labels=[label("tie", time=4)])
    assert [item.value for item in load_labels(tmp_path)] == ["right"]
    second.add(labels=[label(None, time=6)])
    assert len(load_labels(tmp_path)) == 0


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from(["left", "tie", None]),
            st.sampled_from("pq"),
            st.integers(0, 3),
        )
    )
)
def test_polling_ends_where_a_fresh_read_does(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("store")
    writers, reader, seen = [LabelWriter(folder) for _ in range(3)], LabelReader(folder), []
    for writer, *content in steps:
        writers[writer].add(labels=[label(*content)])
        seen += reader.read()
    assert set(Labels(seen)) == set(load_labels(folder))
    assert reader.read() == []


def test_half_written_line_is_reported_until_it_is_finished(tmp_path):
    file, reader = tmp_path / "a.jsonl", LabelReader(tmp_path)
    whole = line() + line(query_id="r", unknown_field=1)
    file.write_text(whole[:-9])
    with pytest.warns(InputWarning, match=r"a\.jsonl, line 2.*half-written"):
        assert list(load_labels(tmp_path)) == [label(time=0)]
    assert (len(reader.read()), len(reader.notes)) == (1, 1)
    file.write_text(whole[:-1])
    assert (reader.read(), reader.notes) == ([label(query_id="r", time=0)], [])
    file.write_text(whole + "damage\n")
    with pytest.raises(InputError, match="line 3"):
        reader.read()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (line()[:30] + "\n", "not JSON"),
        ('{"version": 2, "label": "new"}\n', "Upgrade preflab"),
        (line().replace('"version": 1', '"version": 2'), "Upgrade preflab"),
        ('{"version": 1}\n', "either a query or a label"),
        (line(value="up"), "label.value"),
        (line(value=1), "comparative feedback must be"),
        (line(value=6, feedback_type="evaluative", scale=5), "from 1 to 5"),
        (line(value=[-1], feedback_type="keypoint"), "list of frames"),
        (line(value=[1], feedback_type="visual"), "list of boxes"),
        (line(probability=2), "probability"),
    ],
)
def test_damage_is_named_by_file_and_line(tmp_path, bad, message):
    (tmp_path / "a.jsonl").write_text(line() + bad + line())
    with pytest.raises(InputError, match=rf"a\.jsonl, line 2: .*{message}"):
        load_labels(tmp_path)


def test_a_query_may_be_repeated_but_not_redefined(tmp_path):
    moved = replace(QUERY, items=(replace(QUERY.items[0], episode=7), QUERY.items[1]))
    LabelWriter(tmp_path).add([QUERY, QUERY, moved])
    assert LabelReader(tmp_path).read() == [QUERY]
    LabelWriter(tmp_path).add([replace(QUERY, items=QUERY.items[::-1])])
    with pytest.raises(InputError, match=f"define query {QUERY.id} differently"):
        load_labels(tmp_path)


@pytest.mark.parametrize("bad", [label("up"), label(note="\ud800"), label(time=np.nan), label(note=object())])
def test_an_invalid_label_is_never_written(tmp_path, bad):
    with pytest.raises(InputError, match="Cannot store"):
        LabelWriter(tmp_path).add(labels=[label(), bad])
    assert not list(tmp_path.iterdir())


def test_full_disk_leaves_no_damage_and_the_writer_recovers(tmp_path, monkeypatch):
    def write_some(descriptor, content, write=os.write):
        write(descriptor, content[:-5])
        raise OSError(errno.ENOSPC, "No space left on device")

    writer = LabelWriter(tmp_path)
    writer.add(labels=[label(query_id="1")])
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write_some)
        for _ in range(2):
            with pytest.raises(OSError, match="No space"):
                writer.add(labels=[label(query_id="2"), label(query_id="3")])
    assert len(list(tmp_path.iterdir())) == 1
    writer.add(labels=[label(query_id="4")])
    loaded = load_labels(tmp_path)
    assert ([item.query_id for item in loaded], loaded.notes) == (["1", "4"], [])


def test_save_labels_replaces_only_its_own_file(tmp_path):
    folder = tmp_path / "labels"
    for value in ("left", "right"):
        save_labels(folder, Labels([label(value)], [QUERY]))
    (tmp_path / "run.json").write_text('{"status": "finished"}')
    assert list(load_labels(tmp_path)) == [label("right")]
    LabelWriter(folder).add(labels=[label(query_id="r")])
    with pytest.raises(InputError, match="other files"):
        save_labels(folder, Labels())
    assert len(load_labels(folder)) == 2


def fork_writer(folder, name, n_labels):
    """A process that writes labels, and the pipe on which it acknowledges each."""
    receive, send = os.pipe()
    if pid := os.fork():
        os.close(send)
        return pid, os.fdopen(receive, "rb")
    try:
        writer = LabelWriter(folder)
        for index in range(n_labels):
            writer.add(labels=[label(query_id=f"{name}-{index}", note="x" * 5000)])
            os.write(send, f"{name}-{index} ".encode())
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore::preflab.errors.InputWarning", "ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("n_rounds", "n_writers", "kill"), [(25, 4, True), (1, 8, False)])
def test_no_acknowledged_label_is_lost_or_doubled(tmp_path, n_rounds, n_writers, kill):
    rng, acknowledged, reader, polled = np.random.default_rng(0), [], LabelReader(tmp_path), []
    LabelWriter(tmp_path).add([QUERY])
    for turn in range(n_rounds):
        writers = [fork_writer(tmp_path, f"{turn}-{i}", 500 if kill else 25) for i in range(n_writers)]
        for pid, pipe in writers:
            pipe.peek(1)
            if kill:
                time.sleep(rng.uniform(0, 0.002))
                os.kill(pid, signal.SIGKILL)
        polled += reader.read()
        for pid, pipe in writers:
            with pipe:
                acknowledged += pipe.read().decode().split()
            os.waitpid(pid, 0)
    polled += reader.read()
    stored = Counter(item.query_id for item in polled if isinstance(item, Label))
    assert len(acknowledged) >= 100 if kill else len(acknowledged) == 200
    assert {stored[query_id] for query_id in acknowledged} == {1}
    assert {item.query_id for item in load_labels(tmp_path)} == set(stored)

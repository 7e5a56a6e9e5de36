import json
import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.data import (
    Box,
    Dialogue,
    Label,
    Labels,
    Message,
    Query,
    Segment,
    export_labels,
    load_episodes,
    load_labels,
    save_episodes,
)
from preflab.data.labels.locator import Locator
from preflab.errors import InputError, InputWarning

TEXT = st.text("a0é'\"=-,; \n", max_size=4)
FRACTION = st.floats(0, 1)


def labels_of(kind, values, **more):
    return st.builds(
        Label,
        query_id=TEXT.filter(bool),
        annotator=TEXT.filter(bool),
        value=values | st.just("skip"),
        feedback_type=st.just(kind),
        question=TEXT,
        revealed=TEXT,
        note=TEXT,
        time=st.just(0.0) | st.floats(1e9, 2e9),
        probability=st.none() | FRACTION,
        swapped=st.none() | st.booleans(),
        duration=st.none() | FRACTION,
        **more,
    )


ANY_LABEL = st.one_of(
    labels_of("comparative", st.sampled_from(["left", "right", "tie"])),
    labels_of("evaluative", st.integers(1, 5), scale=st.just(5)),
    labels_of("keypoint", st.lists(st.integers(0, 9)).map(tuple)),
    labels_of("visual", st.lists(st.builds(Box, st.integers(0, 9), *[FRACTION] * 4), max_size=2).map(tuple)),
)


def answered(pairs, source="person"):
    labels = [Label(query_id=query.id, annotator="a", value=value, source=source) for query, value in pairs]
    return Labels(labels, [query for query, _ in pairs])


def pair(episodes, *places, length=3):
    return Query.of(
        *(
            Segment(start=start, length=length, episode=i, fingerprint=episodes[i].fingerprint)
            for i, start in places
        )
    )


@given(st.lists(ANY_LABEL, min_size=1, max_size=4).map(Labels))
def test_table_loses_nothing(tmp_path_factory, labels):
    result = export_labels(labels, tmp_path_factory.mktemp("export") / "t.csv", "table")
    assert (list(load_labels(result.path)), result.n_written) == (list(labels), len(labels))


@pytest.mark.parametrize("source", ["person", "script"])
def test_unirlhf_points_at_the_same_steps(tmp_path, make_episodes, source):
    episodes = make_episodes(4, 10)
    kept = [(pair(episodes, (0, 7), (2, 1)), "right"), (pair(episodes, (3, 0), (1, 6)), "tie")]
    dropped = [
        (pair(episodes, (1, 7), (0, 0)), "left"),
        (pair(episodes, (0, 0), (0, 1), length=2), "left"),
        (pair(episodes, (0, 0), (0, 1)), "skip"),
    ]
    result = export_labels(answered(kept + dropped, source), tmp_path / "out", "unirlhf", dataset=episodes)
    assert (result.n_written, list(result.left_out.values())) == (2, [1, 1, 1])
    loaded, locator = load_labels(result.path), Locator(episodes)
    for label, (query, value) in zip(loaded, kept, strict=True):
        assert (label.value, label.source) == (value, source)
        assert list(map(list, locator.rows(loaded.queries[label.query_id]))) == list(
            map(list, locator.rows(query))
        )
    content = next(result.path.glob("indices_2*")).read_bytes()
    assert b"numpy.core.multiarray" in content
    assert pickle.loads(content).tolist() == [20, 16]
    with pytest.raises(InputError, match="already exists"):
        export_labels(loaded, result.path, "unirlhf", dataset=episodes)


def test_door_labels_round_trip(tmp_path, shared_data):
    labels = load_labels(shared_data / "door/door-human-v1_human_labels")
    export_labels(labels, tmp_path / "out", "unirlhf", dataset=shared_data / "door/door-human-v1.hdf5")
    loaded = load_labels(tmp_path / "out")
    assert (list(loaded), loaded.queries) == (list(labels), labels.queries)


def test_trl_dialogues(tmp_path):
    a, b, c = (Dialogue((Message("user", "Hi"), Message("assistant", reply))) for reply in "abc")
    labels = answered([(Query.of(a, b), "right"), (Query.of(a, c), "tie"), (Query.of(b, c), "skip")])
    result = export_labels(labels, tmp_path / "out.jsonl", "trl")
    assert str(result).endswith("Left out: ties (1), skips (1).")
    assert json.loads(result.path.read_text())["prompt"] == [{"role": "user", "content": "Hi"}]
    assert [query.items for query in load_labels(result.path).queries.values()] == [(b, a)]
    with pytest.raises(InputError, match="would destroy"):
        export_labels(result.path, result.path, "trl")


@pytest.mark.parametrize("format", ["trl", "unirlhf"])
def test_pooling_kinds_of_feedback_warns(tmp_path, format):
    arrays = [{"observations": [0, 1, 2], "actions": [x, x], "texts": ["a", "b", "c"]} for x in (0, 1)]
    episodes = load_episodes(save_episodes(tmp_path / "d", arrays))
    labels = answered([(pair(episodes, (0, 0), (1, 0), length=1), "right")])
    both = labels.with_labels(replace(x, revealed=kind) for x in labels for kind in ("", "phs"))
    with pytest.warns(InputWarning, match=r"base \(immediate\), phs.*split_revealed"):
        assert export_labels(both, tmp_path / "out", format, dataset=episodes).n_written == 2


def test_trl_text_episodes(tmp_path):
    arrays = [{"observations": [0, 1], "actions": [action], "texts": ["Start", "End"]} for action in (0, 1)]
    episodes = load_episodes(save_episodes(tmp_path / "d", arrays))
    labels = answered([(pair(episodes, (0, 0), (1, 0), length=1), "right")])
    record = json.loads(
        export_labels(labels, tmp_path / "out.jsonl", "trl", dataset=episodes).path.read_text()
    )
    assert {name: messages[0]["content"] for name, messages in record.items()} == {
        "prompt": "Start",
        "chosen": "1",
        "rejected": "0",
    }


def test_nothing_to_write_is_an_error(tmp_path, make_episodes):
    episodes = make_episodes(2, 10)
    labels = answered([(pair(episodes, (0, 0), (1, 0)), "left")])
    ratings = labels.with_labels(replace(label, feedback_type="evaluative", value=1) for label in labels)
    for given_labels, format, dataset, message in [
        (Labels(), "table", None, "no labels"),
        (labels, "trl", None, "need the dataset"),
        (labels, "trl", episodes, "without text"),
        (labels, "unirlhf", None, "needs the dataset"),
        (ratings, "unirlhf", episodes, "evaluative feedback"),
        (labels, "tabel", None, "Did you mean 'table'"),
    ]:
        with pytest.raises(InputError, match=message):
            export_labels(given_labels, tmp_path / "out", format, dataset=dataset)
    assert not list(tmp_path.iterdir())

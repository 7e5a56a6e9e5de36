import pytest

from preflab.data import Label, LabelWriter, Query, Segment
from preflab.errors import InputError
from preflab.feedback import training_labels


def test_sources_that_share_an_id_stay_apart_and_all_marks_are_kept(tmp_path):
    segments = tuple(Segment(start=start, length=3) for start in (0, 5))
    votes = [Label(query_id="q", annotator=name, value="left", source="script") for name in "abc"]
    marks = [
        Label(query_id=query, annotator=name, value=(1,), feedback_type="keypoint", source="script")
        for query in ("q", "single")
        for name in "ab"
    ]
    LabelWriter(tmp_path / "first").add(
        [
            Query(id="q", indexing="raw", items=segments),
            Query(id="single", indexing="raw", items=segments[:1]),
        ],
        votes + marks[2:],
    )
    LabelWriter(tmp_path / "second").add([Query(id="q", indexing="raw", items=segments[1:])], marks[:2])
    pooled = training_labels([str(tmp_path / "first"), str(tmp_path / "second")])
    shown = [(label.value, [item.start for item in pooled.queries[label.query_id].items]) for label in pooled]
    assert shown == [("left", [0, 5]), *[((1,), [0])] * 2, *[((1,), [5])] * 2]
    with pytest.raises(InputError, match="empty list"):
        training_labels([])

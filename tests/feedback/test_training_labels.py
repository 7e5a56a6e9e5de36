import pytest

from preflab.data import Label, Labels, LabelWriter, Query, Segment
from preflab.errors import InputError
from preflab.feedback import assess_labels, save_assessment, training_labels
from preflab.files import write_json
from preflab.runs import Run

from .test_quality import votes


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


def finished_run(folder, labels):
    """The files that an analysis leaves."""
    record = {"stage": "annotate", "status": "finished", "parameters": {}}
    write_json(folder / "run.json", record)
    save_assessment(Run(folder, record), labels, assess_labels(labels))
    return folder


@pytest.mark.parametrize("how", ["consensus", "single"])
@pytest.mark.parametrize("crowd", ["a", "abc"])
def test_training_gets_the_gold_answer(tmp_path, how, crowd):
    labels = Labels([*votes({"gold": "L"}, source="script"), *votes(dict.fromkeys(crowd, "RT"))])
    for source in (labels, finished_run(tmp_path, labels)):
        assert {(x.query_id, x.value) for x in training_labels(source, how)} == {
            ("q0", "left"),
            ("q1", "tie"),
        }


def test_ratings_keep_their_scales_on_the_way_to_training(tmp_path):
    coarse = votes({"a": "3", "b": "3"}, feedback_type="evaluative", scale=3)
    fine = votes({"c": "4", "d": "4"}, feedback_type="evaluative", scale=9)
    runs = {"coarse": coarse, "fine": fine, "both": coarse + fine}
    *apart, both = (finished_run(tmp_path / name, Labels(own)) for name, own in runs.items())
    without_scale = "query_id,label,confidence,n_votes,feedback_type\nq0,3,1,2,evaluative\n"
    (apart[0] / "consensus.csv").write_text(without_scale)
    for source in (both, apart):
        assert [(x.value, x.scale) for x in training_labels(source)] == [(3, 3), (4, 9)]
    (both / "consensus.csv").write_text(without_scale)
    with pytest.raises(InputError, match="pools ratings on several scales"):
        training_labels(both)

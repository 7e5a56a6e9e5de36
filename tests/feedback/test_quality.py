import numpy as np
import pytest

from preflab import InputError, load_labels
from preflab.data import Label, Labels
from preflab.feedback import assess_labels
from preflab.runs.markup import format_cell

WORDS = {"L": "left", "R": "right", "T": "tie", "S": "skip"}
# The worked example of Krippendorff's "Computing Krippendorff's Alpha-Reliability".
RELIABILITY = {"a": "123321412...", "b": "1233224125.3", "c": ".3332342251.", "d": "12332441251."}


def votes(sheets, **fields):
    """A letter or digit for each query, and a dot for no answer."""
    return [
        Label(
            query_id=f"q{i}",
            annotator=name,
            value=WORDS.get(mark) or int(mark),
            **{"source": "person"} | fields,
        )
        for name, sheet in sheets.items()
        for i, mark in enumerate(sheet)
        if mark != "."
    ]


def test_the_kappas_of_pandalm(shared_data):
    quality = assess_labels(load_labels(shared_data / "text/pandalm_testset_v1.json"))
    kappas = quality.kappas.sort_values(["annotator", "other"])
    assert kappas["cohen_kappa"].round(3).tolist() == [0.852, 0.879, 0.862]
    assert len(quality.consensus) == 999


def test_kappa_and_alpha_worked_by_hand():
    quality = assess_labels(Labels(votes({"a": "LLLRRR", "b": "LLRRRR"})))
    assert quality.kappas["cohen_kappa"].item() == pytest.approx((5 / 6 - 1 / 2) / (1 - 1 / 2))
    assert quality.alphas["comparative"] == pytest.approx(1 - (2 / 12) / (2 * 5 * 7 / (12 * 11)))


def test_alpha_for_ratings_with_missing_answers():
    labels = Labels(votes(RELIABILITY, feedback_type="evaluative", scale=5))
    assert assess_labels(labels).alphas["evaluative"] == pytest.approx(0.849, abs=5e-4)


def test_majority_with_draws_and_skips():
    labels = Labels(votes({"a": "LLLS", "b": "LRSS", "c": "R..."}))
    consensus = assess_labels(labels, aggregation="majority").consensus
    assert list(consensus.columns) == ["query_id", "label", "confidence", "n_votes"]
    assert consensus.to_numpy().tolist() == [
        ["q0", "left", 2 / 3, 3],
        ["q1", "tie", 0.5, 2],
        ["q2", "left", 1, 1],
    ]


def test_dawid_skene_overrules_a_careless_majority():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.5
    errors = {"good": 0.03, "fine": 0.05, "coin1": 0.5, "coin2": 0.5, "coin3": 0.5}
    sheets = {name: np.where(truth != (rng.random(400) < rate), "L", "R") for name, rate in errors.items()}
    accuracy = {
        how: (
            (assess_labels(Labels(votes(sheets)), aggregation=how).consensus["label"] == "left") == truth
        ).mean()
        for how in ("dawid_skene", "majority")
    }
    assert accuracy["dawid_skene"] > 0.93 > 0.88 > accuracy["majority"]


def test_gold_excludes_without_deleting_and_a_scripts_answers_never_vote():
    gold = votes({"gold": "LRLRLR..L"}, source="script")
    labels = Labels([*gold, *votes({"a": "LRLRLRLL", "b": "RLRLRRRR", "new": "R"})])
    quality = assess_labels(labels, min_gold_accuracy=0.7)
    table = quality.annotators
    assert table["gold_accuracy"].to_dict() == {"a": 1, "b": 1 / 6, "new": 0}
    assert table["excluded"].to_dict() == {"a": "", "b": "gold accuracy below 0.7", "new": ""}
    assert (len(labels), quality.metrics["n_labels"], len(quality.votes)) == (24, 17, 9)
    assert quality.consensus["n_votes"].tolist() == [2, 1, 1, 1, 1, 1, 1, 1]


def test_agreement_side_bias_and_pace():
    shown_swapped = votes({"a": "..RR"}, swapped=True, duration=3)
    table = assess_labels(Labels(votes({"a": "LL", "b": "LRRT"}, duration=1) + shown_swapped)).annotators
    assert table.loc["a", ["agreement", "left_share", "median_seconds"]].tolist() == [0.5, 1, 2]
    assert table.loc["b", "left_share"] == 1 / 3


def test_questions_are_aggregated_apart_and_marks_not_at_all():
    marks = Label(query_id="q0", annotator="a", value=(1, 2), source="person", feedback_type="keypoint")
    fast = votes({"a": "L", "b": "L"}, feedback_type="attribute", question="fast")
    safe = votes({"a": "R", "b": "R"}, feedback_type="attribute", question="safe")
    quality = assess_labels(Labels([*fast, *safe, marks]))
    assert {(x.question, x.value) for x in quality.consensus_labels()} == {
        ("fast", "left"),
        ("safe", "right"),
    }
    assert quality.metrics["n_labels"] == 5


def test_no_labels_and_bad_exclusions():
    assert assess_labels(Labels()).metrics == {"n_labels": 0}
    with pytest.raises(InputError, match="Did you mean 'first'"):
        assess_labels(Labels(votes({"first": "L"})), exclude=["frist"])
    with pytest.raises(InputError, match="All annotators"):
        assess_labels(Labels(votes({"first": "L"})), exclude=["first"])


@pytest.mark.parametrize("seed", range(5))
def test_with_little_overlap_the_consensus_is_still_an_answer_that_was_given(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(list("LRT"), 200)
    sheets = {}
    for turn, name in enumerate("abc"):
        answers = np.where(rng.random(200) < 0.8, truth, rng.choice(list("LRT"), 200))
        sheets[name] = np.where((np.arange(200) % 3 == turn) | (np.arange(200) < 15), answers, ".")
    labels = Labels(votes(sheets))
    given = {(label.query_id, label.value) for label in labels}
    assert {(label.query_id, label.value) for label in assess_labels(labels).consensus_labels()} <= given


@pytest.mark.parametrize("aggregation", ["dawid_skene", "majority"])
@pytest.mark.parametrize("source", ["person", "script"])
def test_no_crowd_outvotes_gold(aggregation, source):
    crowd = votes(dict.fromkeys("abc", "RRRRRRL"))
    labels = Labels([*votes({"lead": "LLLLLT"}, source=source), *crowd])
    quality = assess_labels(labels, aggregation=aggregation, gold="lead", min_agreement=0.5)
    assert quality.consensus["label"].tolist() == [*["left"] * 5, "tie", "left"]
    assert set(quality.consensus["confidence"][:6]) == {1} and not quality.annotators["excluded"].any()


def test_ratings_on_two_scales_are_never_pooled():
    coarse = votes({"a": "1233", "b": "1233"}, feedback_type="evaluative", scale=3)
    fine = votes({"c": "2599", "d": "2599"}, feedback_type="evaluative", scale=9)
    quality = assess_labels(Labels(coarse + fine))
    assert quality.alphas == {"evaluative (1 to 3)": 1, "evaluative (1 to 9)": 1}
    assert quality.metrics["krippendorff_alpha_1_to_3"] == 1 and set(quality.annotators["agreement"]) == {1}
    assert [(x.value, x.scale) for x in quality.consensus_labels() if x.query_id == "q1"] == [(2, 3), (5, 9)]
    assert {kind: len(own) for kind, own in quality.by_kind().items()} == {"1 to 3": 8, "1 to 9": 8}


def test_hindsight_lengths_are_never_pooled():
    sheets = {"": ("LR", "LR"), "next 1 steps": ("LR", "LR"), "next 9 steps": ("LL", "RR")}
    labels = [x for shown, (a, b) in sheets.items() for x in votes({"a": a, "b": b}, revealed=shown)]
    metrics = assess_labels(Labels(labels)).metrics
    assert metrics["krippendorff_alpha"] == 1 and metrics["krippendorff_alpha_next_9_steps"] < 0
    assert [metrics[f"hindsight_change_rate_next_{name}"] for name in ("step", "9_steps")] == [0, 0.5]


def test_numbers_and_counts_read_well():
    assert "There is 1 label on 1 query," in assess_labels(Labels(votes({"a": "L"}))).describe()
    by_chance = assess_labels(Labels(votes({"a": "TRTRLL", "b": "RTLRRL"})))
    assert format_cell(by_chance.kappas["cohen_kappa"].item()) == "0"

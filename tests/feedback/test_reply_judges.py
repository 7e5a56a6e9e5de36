"""Pointwise and reward judges, calibration and win rates, on judges whose answers are known."""

import json

import numpy as np
import pytest
from scipy.special import expit
from scripted_model import Script

from preflab import InputError, feedback
from preflab.data import Dialogue, Label, Labels, Message, Query
from preflab.errors import InputWarning


def pair(left, right, prompt="Why?"):
    return Query.of(*(Dialogue((Message("user", prompt), Message("assistant", x))) for x in (left, right)))


def reward_judge(worth, **options):
    return feedback.RewardJudge(model=lambda chats: [worth(x[-1]["content"]) for x in chats], **options)


def won_by_left(queries):
    return Labels(
        [Label(query_id=x.id, annotator="a", value="left", source="person") for x in queries], queries
    )


def test_a_pointwise_judge_compares_log_odds_and_skips_what_is_refused():
    model = Script(
        value=lambda text, option: 0 if "secret" in text else (option == "Yes") * (text.count("!") + 1)
    )
    queries = [pair("a!!", "b"), pair("b", "a!!"), pair("a", "b"), pair("secret", "b")]
    labels = feedback.PointwiseJudge(model=model).label(queries)
    assert [label.value for label in labels] == ["left", "right", "tie", "skip"]
    assert [label.probability for label in labels[:2]] == pytest.approx(expit([2, -2]))
    unsure = feedback.unsure_queries(Labels(labels, queries), 0.1)
    assert list(unsure.queries.values()) == queries[2:]


def test_a_judge_that_only_likes_length_is_doubted_and_one_that_reads_is_not():
    queries = [pair("good" + "." * 9 * (n % 4 > 0), "not so", str(n)) for n in range(40)]
    for worth, accuracy in [(len, 0.75), (lambda text: "good" in text, 1)]:
        judge = reward_judge(worth)
        trust = feedback.assess_judge(judge, feedback.ask(judge, queries), won_by_left(queries))
        assert (trust.metrics["accuracy"], trust.metrics["longer_accuracy"]) == (accuracy, 0.75)
        assert trust.by_prompt.mean().tolist() == [accuracy, accuracy - 0.75]
        assert ("not shown to beat" in trust.doubt) == (worth is len)


def test_calibration_takes_out_a_taste_for_length_and_is_tested_on_other_prompts():
    rng = np.random.default_rng(0)
    queries = [pair(*(x + "." * rng.integers(60) for x in "+-"), str(n // 2)) for n in range(120)]
    raw, known = reward_judge(lambda text: ("+" in text) + 3 * np.log(len(text) + 1)), won_by_left(queries)
    judge, used = feedback.calibrate(raw, known, 61)
    rest = list(feedback.on_other_prompts(known, used).queries.values())
    assert (len(used), len(rest)) == (61, 58)
    before, after = (np.mean([x.value == "left" for x in own.label(rest)]) for own in (raw, judge))
    assert before < 0.8 and after > 0.95
    with pytest.raises(InputError, match="needs 10 pairs"):
        feedback.calibrate(raw, won_by_left(queries[:5]))


def win_rate(folder, ours, theirs, worth):
    for name, replies in [("ours", ours), ("theirs", theirs)]:
        lines = (json.dumps({"prompt": f"q{prompt}", "reply": reply}) for prompt, reply in replies)
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    pairs, judge = feedback.pair_replies(folder / "ours.jsonl", folder / "theirs.jsonl"), reward_judge(worth)
    return feedback.win_rate(judge, feedback.ask(judge, list(pairs.queries.values())))


def test_a_prompt_counts_once_and_a_tie_half(tmp_path):
    ours = [(0, "b"), (0, "b"), (0, "b"), (1, "a"), (2, "b"), (3, "b"), (9, "b")]
    theirs = [(3, "a"), (2, "b"), (1, "b"), (0, "a"), (0, "a"), (0, "a")]
    with pytest.warns(InputWarning, match="answers 1 prompt"):
        wins = win_rate(tmp_path, ours, theirs, ord)
    assert wins.by_prompt.tolist() == [1, 0, 0.5, 1]
    assert wins.counts == {"left": 4, "right": 1, "tie": 1, "skip": 0}
    assert wins.metrics["win_rate_low"] < 0.3 and wins.metrics["win_rate_high"] > 0.9
    with pytest.raises(InputError, match="no prompt in common"):
        win_rate(tmp_path, [(0, "a")], [(1, "a")], ord)


def test_length_control_takes_away_a_win_by_length_alone(tmp_path):
    rng = np.random.default_rng(0)
    ours, theirs = (list(enumerate("." * n for n in rng.integers(x, x + 100, size=200))) for x in (31, 1))
    wins = win_rate(tmp_path, ours, theirs, lambda text: len(text) + rng.normal(0, 10))
    assert wins.metrics["win_rate_low"] > 0.65
    assert (
        wins.metrics["length_controlled_win_rate_low"] < 0.5 < wins.metrics["length_controlled_win_rate_high"]
    )

"""Calibrating a judge on a few given labels (Platt scaling, with the lengths as a second input)."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from preflab.data import Dialogue, Label, Labels, Query
from preflab.data.labels.label import n_shared_messages
from preflab.errors import InputError, check_range
from preflab.feedback.judge.judge_teacher import JudgeTeacher
from preflab.seeds import stream

FEWEST_LABELS = 10


def calibrate(
    judge: JudgeTeacher, labels: Labels, n_calibration: int = 100, seed: int = 0
) -> tuple[JudgeTeacher, Labels]:
    """The calibrated judge, and the labels that it used. Prompts are drawn whole, so more stay unseen."""
    check_range(FEWEST_LABELS, n_calibration=n_calibration)
    by_prompt: dict[Any, list[Label]] = defaultdict(list)
    for label in labels:
        if label.value in ("left", "right") and not label.revealed and label.query_id in labels.queries:
            by_prompt[prompt_of(labels.queries[label.query_id])].append(label)
    groups = list(by_prompt.values())
    drawn = [x for at in stream(seed, "calibration").permutation(len(groups)) for x in groups[at]]
    queries = [labels.queries[label.query_id] for label in drawn[:n_calibration]]
    used = [given for given, own in zip(drawn, judge.label(queries), strict=False) if own.value != "skip"]
    if len(used) < FEWEST_LABELS:
        raise InputError(
            f"Calibration needs {FEWEST_LABELS} pairs that the judge answers and {labels.name} decides, "
            f"and there are {len(used)}."
        )
    evidence = np.array([judge.verdicts[label.query_id, ""].evidence for label in used])
    sizes = np.sqrt(np.mean(evidence**2, axis=0)) + 1e-9
    of_judge, of_length = logistic_weights(evidence / sizes, [x.value == "left" for x in used], 1.0) / sizes
    return replace(judge, calibration=(of_judge, of_length)), Labels(used, queries, name=labels.name)


def on_other_prompts(labels: Labels, used: Labels) -> Labels:
    """What is left to test a judge on, once it is calibrated on `used`."""
    others = set(map(prompt_of, labels.queries.values())) - set(map(prompt_of, used.queries.values()))
    if not others:
        raise InputError(f"Calibration took every prompt of {labels.name}. Lower n_calibration.")
    return on_prompts(labels, others)


def on_prompts(labels: Labels, prompts: Container[Any]) -> Labels:
    """The queries whose shared conversation is among `prompts`, with their labels. Others go by their id."""
    queries = {key: query for key, query in labels.queries.items() if prompt_of(query) in prompts}
    return Labels((x for x in labels if x.query_id in queries), queries.values(), name=labels.name)


def prompt_of(query: Query) -> Any:
    """What two dialogues share. Any other query stands alone."""
    chats = [item.messages for item in query.items if isinstance(item, Dialogue)]
    return (len(chats) == 2 and chats[0][: n_shared_messages(*chats)]) or query.id


def logistic_weights(inputs: np.ndarray, shares: Any, prior_variance: float) -> np.ndarray:
    """Logistic regression through the origin, to targets from 0 to 1."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    won = np.asarray(shares, dtype=float)
    model = LogisticRegression(C=prior_variance, fit_intercept=False)
    weights = np.concatenate([won, 1 - won]) + 1e-9  # or an outcome that never occurs would be refused
    return model.fit(np.tile(inputs, (2, 1)), np.repeat([1, 0], len(won)), weights).coef_[0]

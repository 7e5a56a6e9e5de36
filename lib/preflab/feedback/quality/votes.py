"""Several votes on each task: how far they agree, and their consensus.

`votes` has the columns `task`, `worker` and `label`, as crowd-kit wants.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from preflab.feedback.quality.dawid_skene import dawid_skene

MAX_PAIRS = 500


def denoised(values: Any) -> Any:
    """Without the rounding errors that would show a difference of equals as -2.22e-16, or as -0."""
    return np.round(values, 12) + 0.0


def agreement_with_others(votes: pd.DataFrame) -> pd.Series:
    """For each vote, the share of the other votes on its task that are the same. NaN if there are none."""
    n_same = votes.groupby(["task", "label"], sort=False)["worker"].transform("size") - 1
    n_others = votes.groupby("task")["worker"].transform("size") - 1
    return n_same / n_others.where(n_others > 0)


def cohen_kappas(votes: pd.DataFrame, is_ordinal: bool) -> pd.DataFrame:
    """For the pairs of annotators who share most tasks. Ratings get quadratic weights."""
    from scipy.sparse import coo_array
    from sklearn.metrics import cohen_kappa_score

    codes, workers = pd.factorize(votes["worker"], sort=True)
    answered = coo_array((np.ones(len(votes)), (codes, votes["task"])))
    shared = (answered @ answered.T).tocoo()
    pairs = sorted((-n, a, b) for n, a, b in zip(shared.data, *shared.coords, strict=True) if a < b)
    answers = {worker: own.set_index("task")["label"] for worker, own in votes.groupby("worker")}
    options = {"weights": "quadratic", "labels": range(votes["label"].max() + 1)} if is_ordinal else {}
    rows = []
    for _, a, b in pairs[:MAX_PAIRS]:
        first, second = answers[workers[a]].align(answers[workers[b]], join="inner")
        with warnings.catch_warnings(action="ignore"):  # kappa is NaN where both always give one answer
            kappa = cohen_kappa_score(first.tolist(), second.tolist(), **options)
        rows.append((workers[a], workers[b], len(first), (first == second).mean(), denoised(kappa)))
    return pd.DataFrame(rows, columns=["annotator", "other", "n_shared", "agreement", "cohen_kappa"])


def krippendorff_alpha(votes: pd.DataFrame, is_ordinal: bool) -> float:
    """Nominal for choices, interval for ratings. NaN where the shared tasks got only one answer."""
    from crowdkit.metrics.data import alpha_krippendorff

    shared = votes[votes.duplicated("task", keep=False)]
    if shared["label"].nunique() < 2:
        return float("nan")

    def distance(a: Any, b: Any) -> float:
        return float((a - b) ** 2 if is_ordinal else a != b)

    return denoised(alpha_krippendorff(shared, distance))


def aggregate(votes: pd.DataFrame, use_dawid_skene: bool) -> pd.DataFrame:
    """`label`, `confidence` and `n_votes` by task. The confidence is the likeliest label's probability.

    Dawid and Skene (1979) estimate each annotator's confusions, and so can overrule a careless majority.
    The label is always one that somebody gave: with little overlap, the estimates can favour another.
    """
    counts = votes.groupby(["task", "label"]).size().unstack(fill_value=0)
    n_votes = counts.sum(axis=1)
    is_estimated = use_dawid_skene and n_votes.max() > 1
    probabilities = dawid_skene(votes) if is_estimated else counts.div(n_votes, axis=0).to_numpy()
    values = np.where(counts > 0, probabilities, -1)
    options = counts.columns.to_numpy()
    is_best = np.isclose(values, values.max(axis=1, keepdims=True))
    labels = [_settle(options[best].tolist()) for best in is_best]
    return pd.DataFrame({"label": labels, "confidence": values.max(axis=1), "n_votes": n_votes})


def _settle(best: list[Any]) -> Any:
    """A draw between choices is a tie. One between ratings takes the middle one, or the lower of two."""
    if len(best) > 1 and isinstance(best[0], str):
        return "tie"
    return sorted(best)[(len(best) - 1) // 2]

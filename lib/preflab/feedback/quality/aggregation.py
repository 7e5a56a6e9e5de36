"""One label for each task from several votes. `votes` is as in `agreement`."""

import warnings
from typing import Any

import numpy as np
import pandas as pd


def aggregate(votes: pd.DataFrame, use_dawid_skene: bool) -> pd.DataFrame:
    """`label`, `confidence` and `n_votes` by task. The confidence is the likeliest label's probability.

    Dawid and Skene (1979) estimate each annotator's confusions, and so can overrule a careless majority.
    The label is always one that somebody gave: with little overlap, the estimates can favour another.
    """
    counts = votes.groupby(["task", "label"]).size().unstack(fill_value=0)
    n_votes = counts.sum(axis=1)
    probabilities = counts.div(n_votes, axis=0)
    if use_dawid_skene and n_votes.max() > 1:
        from crowdkit.aggregation import DawidSkene

        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            probabilities = DawidSkene().fit_predict_proba(votes).reindex_like(counts)
    values = np.where(counts > 0, probabilities.to_numpy(dtype=float), -1)
    options = counts.columns.to_numpy()
    is_best = np.isclose(values, values.max(axis=1, keepdims=True))
    labels = [_settle(options[best].tolist()) for best in is_best]
    return pd.DataFrame({"label": labels, "confidence": values.max(axis=1), "n_votes": n_votes})


def _settle(best: list[Any]) -> Any:
    """A draw between choices is a tie. One between ratings takes the middle one, or the lower of two."""
    if len(best) > 1 and isinstance(best[0], str):
        return "tie"
    return sorted(best)[(len(best) - 1) // 2]

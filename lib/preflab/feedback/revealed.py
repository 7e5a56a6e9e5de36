"""Labels given before and after seeing what followed."""

import pandas as pd

from preflab.data import Labels
from preflab.data.labels.label import revealed_steps
from preflab.errors import warn


def split_revealed(labels: Labels) -> dict[str, Labels]:
    """The labels by what hindsight had shown; under "" are those on the items alone."""
    kinds = sorted({label.revealed for label in labels}) or [""]
    return {kind: labels.with_labels(x for x in labels if x.revealed == kind) for kind in kinds}


def labels_to_fit(labels: Labels, hindsight: int) -> tuple[Labels, str]:
    """The comparisons with that hindsight or, while there are none, the others; and their count in words."""
    usable = labels.with_labels(x for x in labels if x.feedback_type == "comparative" and x.value != "skip")
    kinds, wanted = split_revealed(usable), revealed_steps(hindsight)
    kind = wanted if wanted in kinds else min(kinds)
    words = f"{len(kinds[kind]):,} labels"
    if kind or wanted or len(kinds) > 1:
        words += f" with hindsight ({kind})" if kind else " without hindsight"
    if kind != wanted:
        warn(f"No comparison has hindsight={hindsight} yet, so the reward is fitted to {words}.")
    return kinds[kind], words


def second_answers(labels: Labels) -> pd.DataFrame:
    """Each choice or rating given with hindsight, `after`, and the same teacher's `before`. No skips."""
    rows = []
    if later := [label for label in labels if label.revealed]:
        first = {label.key[:-1]: label.value for label in labels if not label.revealed}
        rows = [
            (label.revealed, before, label.value)
            for label in later
            if "skip" not in (label.value, before := first.get(label.key[:-1], "skip"))
            and not isinstance(before, tuple)
        ]
    return pd.DataFrame(rows, columns=["revealed", "before", "after"])

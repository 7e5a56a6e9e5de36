"""Labels given before and after seeing what followed."""

import pandas as pd

from preflab.data import Labels


def split_revealed(labels: Labels) -> dict[str, Labels]:
    """The labels by what hindsight had shown; under "" are those on the items alone."""
    kinds = sorted({label.revealed for label in labels}) or [""]
    return {kind: labels.with_labels(x for x in labels if x.revealed == kind) for kind in kinds}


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

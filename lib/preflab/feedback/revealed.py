"""Labels that are never pooled: those given with other hindsight, and ratings on other scales."""

import pandas as pd

from preflab.data import Label, Labels
from preflab.data.labels.label import revealed_steps
from preflab.errors import counted, warn


def split_revealed(labels: Labels) -> dict[str, Labels]:
    """The labels by what hindsight had shown; under "" are those on the items alone."""
    kinds = sorted({label.revealed for label in labels}) or [""]
    return {kind: labels.with_labels(x for x in labels if x.revealed == kind) for kind in kinds}


def kind_names(labels: Labels) -> list[str]:
    """For each label, what sets it apart from others among them, such as "1 to 5, next 20 steps", or ""."""
    has_scales = len({x.scale for x in labels if isinstance(x.value, int)}) > 1
    has_hindsights = len({x.revealed for x in labels}) > 1

    def name(label: Label) -> str:
        scale = f"1 to {label.scale}" if has_scales and label.rated_out_of else ""
        return ", ".join(filter(None, [scale, in_words(label.revealed) if has_hindsights else ""]))

    return list(map(name, labels)) if has_scales or has_hindsights else [""] * len(labels)


def in_words(revealed: str) -> str:
    return "next step" if revealed == revealed_steps(1) else revealed


def labels_to_fit(labels: Labels, hindsight: int) -> tuple[Labels, str]:
    """The comparisons with that hindsight or, while there are none, the others; and their count in words."""
    usable = labels.with_labels(x for x in labels if x.feedback_type == "comparative" and x.value != "skip")
    kinds, wanted = split_revealed(usable), revealed_steps(hindsight)
    kind = wanted if wanted in kinds else min(kinds)
    words = counted(len(kinds[kind]), "label")
    if kind or wanted or len(kinds) > 1:
        words += f" with hindsight ({in_words(kind)})" if kind else " without hindsight"
    if kind != wanted:
        warn(f"No comparison has hindsight={hindsight} yet, so the reward is fitted to {words}.")
    return kinds[kind], words


def second_answers(labels: Labels) -> pd.DataFrame:
    """Each choice or rating given with hindsight, `after`, and the same teacher's `before`. No skips.

    `kind` names the hindsight, and the scale if there are several.
    """
    rows = []
    if any(label.revealed for label in labels):
        first = {(x.key[:-1], x.rated_out_of): x.value for x in labels if not x.revealed}
        rows = [
            (kind, before, label.value)
            for label, kind in zip(labels, kind_names(labels), strict=True)
            if label.revealed
            and "skip" not in (label.value, before := first.get((label.key[:-1], label.rated_out_of), "skip"))
            and not isinstance(before, tuple)
        ]
    return pd.DataFrame(rows, columns=["kind", "before", "after"])

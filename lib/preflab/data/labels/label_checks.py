"""What makes a label or a query valid, beyond the types of its fields."""

import math
from typing import get_args

from preflab.data.labels.label import Box, Choice, Label, Query, Segment
from preflab.errors import InputError

CHOICES = get_args(Choice)
# Boxes are drawn in pixels and divided, so they may miss an edge by a rounding error.
_SLACK = 1e-6


def find_fault(record: Label | Query) -> str | None:
    """What is wrong with the record, in words, or None."""
    return _label_fault(record) if isinstance(record, Label) else _query_fault(record)


def check_annotator(annotator: object) -> None:
    if not isinstance(annotator, str) or not annotator.strip():
        raise InputError(f"annotator must be a name, not {annotator!r}.")


def _label_fault(label: Label) -> str | None:
    if not label.query_id or not label.annotator:
        return "a label needs a query_id and an annotator"
    if not math.isfinite(label.time):
        return f"time is {label.time}"
    if label.probability is not None and not 0 <= label.probability <= 1:
        return f"probability must be between 0 and 1, not {label.probability}"
    if label.duration is not None and not math.isfinite(label.duration):
        return f"duration is {label.duration}"
    value, kind = label.value, label.feedback_type
    if value is None or value == "skip":
        return None
    if kind in ("comparative", "attribute"):
        valid, expected = value in CHOICES, "left, right, tie or skip"
    elif kind == "evaluative":
        valid = isinstance(value, int) and 1 <= value <= (math.inf if label.scale is None else label.scale)
        expected = f"a rating from 1 to {label.scale or 'the scale'}"
    elif kind == "keypoint":
        valid = isinstance(value, tuple) and all(isinstance(frame, int) and frame >= 0 for frame in value)
        expected = "a list of frames"
    else:
        valid = isinstance(value, tuple) and all(map(_is_box, value))
        expected = "a list of boxes, in fractions of the frame"
    return None if valid else f"{kind} feedback must be {expected}, not {repr(value)[:80]}"


def _is_box(box: object) -> bool:
    return (
        isinstance(box, Box)
        and box.frame >= 0
        and all(-_SLACK <= side <= 1 + _SLACK for side in (box.x, box.y, box.width, box.height))
    )


def _query_fault(query: Query) -> str | None:
    if not query.id or len(query.items) not in (1, 2):
        return "a query needs an id, and one or two items"
    for item in query.items:
        if isinstance(item, Segment) and (item.start < 0 or item.length < 1):
            return f"query {query.id} has a segment of {item.length} steps from step {item.start}"
    return None

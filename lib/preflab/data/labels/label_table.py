"""Tables of labels, with `query_id`, `annotator` and `label` in each row."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from preflab.data.labels.choice_codes import SYNONYMS, choice_of, code_of
from preflab.data.labels.label import Box, FeedbackType, Label, Labels, Source, find_fault
from preflab.data.tables import NO_VALUE, column_name, possible_headers, read_table, to_numbers, write_table
from preflab.data.text.columns import Names, find_layout
from preflab.errors import InputError, first_few, suggest

_PARTS = {"query_id": "query_id", "choice": "label", "annotator": "annotator"}
_SOURCES: dict[str, Source] = {"human": "person", "": "unknown", **{name: name for name in get_args(Source)}}
_TRUTH = {"": None, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TEXT_COLUMNS = ("annotator", "source", "feedback_type", "question", "revealed", "time", "swapped", "note")
_NUMBER_COLUMNS = ("scale", "probability", "duration")
_LISTS: dict[str, TypeAdapter[Any]] = {
    "keypoint": TypeAdapter(tuple[int, ...]),
    "visual": TypeAdapter(tuple[Box, ...]),
}


def seconds_of(text: str) -> float | None:
    """Seconds since 1970, from that number or an ISO date (UTC unless it says); 0 for no text."""
    if re.fullmatch(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?|", text):
        seconds = float(text.replace(",", ".") or 0)
        return None if 30_000 < seconds < 70_000 else seconds  # a spreadsheet's count of days
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def is_label_table(path: Path, mapped: Mapping[str, Names]) -> bool:
    """As opposed to one that holds the text that was judged."""
    if mapped.keys() - _PARTS.keys():
        return False
    wanted = set(_headers(mapped).values()) - {_headers(mapped)["annotator"]}
    headers = [set(names) for names in possible_headers(path)]
    has_text = any(map(_has_text, headers))
    if any(wanted <= names for names in headers) or not headers:
        return not (mapped and has_text)
    return not has_text and any(wanted & names for names in headers)


def _has_text(names: set[str]) -> bool:
    with suppress(InputError):
        return bool(find_layout(names, {}).replies or find_layout(names, {}).chosen)
    return True


def _headers(mapped: Mapping[str, Names]) -> dict[str, str]:
    """For each of our columns, the table's."""
    return {ours: column_name((mapped.get(part) or [ours])[0]) for part, ours in _PARTS.items()}


def read_label_table(path: Path, mapped: Mapping[str, Names], codes: Mapping[str, str | int]) -> Labels:
    """Keypoints and boxes are JSON, and `time` is seconds or an ISO date. Of two labels with one key, the
    later counts. A table with `confidence` and `n_votes` and no annotator is by `consensus`."""
    frame, unread = _read_columns(path, _headers(mapped))
    frame["label"] = (
        [str(codes.get(code_of(cell), cell)) for cell in frame["label"]] if codes else frame["label"]
    )
    remarks: defaultdict[str, list[int]] = defaultdict(list)
    rows = []
    for row in frame.itertuples():
        if not row.label:
            remarks["skipped rows with no label"].append(row.Index)
            continue
        try:
            rows.append((row.Index, _as_label(row, remarks)))
        except InputError as error:
            raise InputError(f"{path}, line {row.Index}: {error}") from error
    if not rows:
        raise InputError(f"{path} holds no labels.")
    labels = _without_repeats(rows, remarks, path)
    notes = [f"{path}: {what} ({len(lines):,}, first on line {lines[0]})." for what, lines in remarks.items()]
    notes += [f"{path}: not read: {first_few(unread, 40)}."] if unread else []
    notes += ["To read its text too, give columns={'query_id': 'query_id'}."] * _has_text(set(unread))
    return Labels(labels, notes=notes)


def write_label_table(labels: Labels, path: Path) -> None:
    frame = labels.to_frame()
    frame["label"] = [
        json.dumps(value, default=asdict) if isinstance(value, tuple) else value for value in frame["label"]
    ]
    frame["scale"] = frame["scale"].astype("Int64")
    write_table(frame, path)


def _read_columns(path: Path, headers: Mapping[str, str]) -> tuple[pd.DataFrame, list[str]]:
    """And the names of those that are not read."""
    frame = read_table(path, [headers["query_id"], headers["label"]])
    replaced = [ours for ours, theirs in headers.items() if ours != theirs and ours in frame]
    frame = frame.rename(columns={x: f"{x} (its own)" for x in replaced} | {y: x for x, y in headers.items()})
    if "annotator" not in frame:
        if not {"confidence", "n_votes"} <= set(frame):
            raise InputError(f"{path} has no column 'annotator'. It has: {', '.join(frame)[:200]}.")
        frame["annotator"] = "consensus"
    for name in (*_TEXT_COLUMNS, *_NUMBER_COLUMNS):
        if f"{name}.1" in frame:
            raise InputError(f"{path} has more than one column named {name!r}. Keep one.")
        if name in _NUMBER_COLUMNS:
            frame[name] = to_numbers(frame, name, path) if name in frame else math.nan
    for name in {"label", "source", "feedback_type", "time", "swapped"} & set(frame):
        frame[name] = frame[name].mask(frame[name].isin(NO_VALUE), "")
    known = ["query_id", "label", *_TEXT_COLUMNS, *_NUMBER_COLUMNS]
    unread = [name for name in frame if name not in (*known, "confidence", "n_votes") and frame[name].any()]
    return frame.reindex(columns=known, fill_value=""), unread


def _as_label(row: Any, remarks: defaultdict[str, list[int]]) -> Label:
    kind: Any = row.feedback_type.lower() or "comparative"
    if kind not in get_args(FeedbackType):
        raise InputError(f"unknown feedback_type {kind[:40]!r}. {suggest(kind, get_args(FeedbackType))}")
    if row.swapped.lower() not in _TRUTH:
        raise InputError(f"swapped is {row.swapped[:40]!r}. Write true or false.")
    scale, probability, duration = (
        None if math.isnan(number) else number for number in (row.scale, row.probability, row.duration)
    )
    if scale is not None and not scale.is_integer():
        raise InputError(f"scale must be a whole number, not {scale}.")
    # People's own tables use these two column names for other things, which is no reason to refuse them.
    if (time := seconds_of(row.time)) is None:
        remarks["ignored times that are not like 2024-01-31 14:00"].append(row.Index)
    if row.source.lower() not in _SOURCES:
        remarks["ignored sources other than person, script and model"].append(row.Index)
    label = Label(
        query_id=row.query_id,
        annotator=unicodedata.normalize("NFC", row.annotator),  # or an accent could make two people of one
        value=_value(row.label, kind),
        source=_SOURCES.get(row.source.lower(), "unknown"),
        feedback_type=kind,
        question=row.question,
        revealed=row.revealed,
        time=time or 0.0,
        scale=None if scale is None else int(scale),
        probability=probability,
        swapped=_TRUTH[row.swapped.lower()],
        duration=duration,
        note=row.note,
    )
    if fault := find_fault(label):
        raise InputError(f"{fault}.")
    return label


def _value(cell: str, kind: str) -> Any:
    if choice := choice_of(cell):
        return choice
    if kind in _LISTS:
        try:
            return _LISTS[kind].validate_json(cell, strict=True)
        except ValidationError as error:
            raise InputError(f"the {kind} label {cell[:40]!r} is not a JSON list of its kind.") from error
    if kind == "evaluative":
        if not (rating := re.fullmatch(r"(\d{1,9})([.,]0+)?", cell)):
            raise InputError(f"the rating {cell[:40]!r} is not a whole number.")
        return int(rating[1])
    if re.fullmatch(r"[+-]?[\d.,]+", cell):
        raise InputError(
            f"the label {cell[:40]} is ambiguous, because tools number the choices differently. Say what "
            "each means, as in choices={0: 'left', 1: 'right'}; for ratings, add a column feedback_type "
            "that says evaluative."
        )
    raise InputError(f"unknown label {cell[:40]!r}. {suggest(cell.lower(), SYNONYMS)}")


def _without_repeats(
    rows: list[tuple[int, Label]], remarks: defaultdict[str, list[int]], path: Path
) -> list[Label]:
    """The latest label of each key. The order of rows says nothing, since tables get sorted."""
    by_key = defaultdict(list)
    for line, label in rows:
        by_key[label.key].append((line, label))
    labels = []
    for repeats in by_key.values():
        kept_line, kept = max(repeats, key=lambda row: row[1].time)
        for line, label in repeats:
            if label.value != kept.value and label.time in (0, kept.time):
                raise InputError(
                    f"{path}, lines {min(line, kept_line)} and {max(line, kept_line)}: "
                    f"{label.annotator!r} gave query {label.query_id!r} two different labels. "
                    "Remove one, or give both a time."
                )
            if line != kept_line:
                remarks["skipped rows that another repeats or corrects"].append(line)
        labels.append(kept)
    return labels

"""Tables of labels, with `query_id`, `annotator` and `label` in each row; and tables of reply pairs."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from preflab.data.labels.label import Box, Choice, FeedbackType, Label, Labels, Source, find_fault
from preflab.data.labels.pair_columns import PAIR_NAMES, PairColumns, find_pair_columns
from preflab.data.labels.text_labels import read_records
from preflab.data.tables import NO_VALUE, possible_headers, read_table, to_numbers, write_table
from preflab.errors import InputError, suggest

_SYNONYMS: dict[Choice, tuple[str, ...]] = {
    "left": ("left", "first", "a"),
    "right": ("right", "second", "b"),
    "tie": ("tie", "tied", "equal", "equally good", "same", "draw"),
    "skip": ("skip", "skipped", "unsure", "incomparable"),
}
_CHOICES = {word: choice for choice, words in _SYNONYMS.items() for word in words}
_SOURCES: dict[str, Source] = {"human": "person", "": "unknown", **{name: name for name in get_args(Source)}}
_TRUTH = {"": None, "true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TEXT_COLUMNS = ("annotator", "source", "feedback_type", "question", "revealed", "time", "swapped", "note")
_NUMBER_COLUMNS = ("scale", "probability", "duration")
_LISTS: dict[str, TypeAdapter[Any]] = {
    "keypoint": TypeAdapter(tuple[int, ...]),
    "visual": TypeAdapter(tuple[Box, ...]),
}


@cache
def choice_of(word: str) -> Choice | None:
    """The choice that a word or a phrase like "Left is better" stands for."""
    return _CHOICES.get(re.sub(r"( is)? better$", "", " ".join(word.lower().split())))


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


def read_label_table(path: Path) -> Labels:
    if columns := _pair_columns(path):
        frame = read_table(path, list(filter(None, columns)))
        # A pair is known by its text, which must not depend on the system that saved the file.
        by_line = frame.replace(r"\r\n?", "\n", regex=True).to_dict("index")
        records = ((f"{path}, line {line}", record) for line, record in by_line.items())
        return read_records(records, path, is_table=True)
    frame = _read_columns(path)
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
    return Labels(labels, notes=notes)


def write_label_table(labels: Labels, path: Path) -> None:
    frame = labels.to_frame()
    frame["label"] = [
        json.dumps(value, default=asdict) if isinstance(value, tuple) else value for value in frame["label"]
    ]
    frame["scale"] = frame["scale"].astype("Int64")
    write_table(frame, path)


def _pair_columns(path: Path) -> PairColumns | None:
    """None for a table of labels."""
    headers = list(possible_headers(path))
    if not headers or any({"query_id", "label"} <= set(names) for names in headers):
        return None
    for columns in map(find_pair_columns, headers):
        if columns and (columns.prompt or columns.is_ranked):
            return columns
    first = next((names for names in headers if len(names) > 1), headers[0])
    if not any({"query_id", "label"} & set(names) for names in headers):
        raise InputError(
            f"{path} needs the columns query_id, annotator and label, or for pairs of replies {PAIR_NAMES}. "
            f"It has: {', '.join(first)[:200]}."
        )
    return None


def _read_columns(path: Path) -> pd.DataFrame:
    frame = read_table(path, ["query_id", "label"])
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
    return frame.reindex(columns=["query_id", "label", *_TEXT_COLUMNS, *_NUMBER_COLUMNS], fill_value="")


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
            f"the label {cell[:40]} is ambiguous, because tools number the choices differently. Write left, "
            "right, tie or skip; for ratings, add a column feedback_type that says evaluative."
        )
    raise InputError(f"unknown label {cell[:40]!r}. {suggest(cell.lower(), _SYNONYMS)}")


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

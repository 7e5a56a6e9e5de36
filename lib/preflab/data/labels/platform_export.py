"""Exports of the Uni-RLHF platform: `meta_data.json` and `label.csv`, zipped or not."""

import ast
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Json, PositiveFloat, TypeAdapter, ValidationError

from preflab.data.labels.choice_codes import choice_of
from preflab.data.labels.label import Box, FeedbackType, Label, Labels, Query, Segment, find_fault
from preflab.data.labels.label_table import seconds_of
from preflab.data.labels.unirlhf import indexing_of
from preflab.data.tables import read_table
from preflab.errors import InputError
from preflab.files import read_text

MAX_CELL_CHARACTERS = 100_000
MAX_UNZIPPED_BYTES = 256 * 2**20

_GRADES = ("very bad", "very poor", "bad", "poor", "ok", "neutral", "fair", "good", "very good", "excellent")
_OPTIONS = TypeAdapter(dict[int, int])
_FRAMES = TypeAdapter(list[int])
_BOXES = TypeAdapter(dict[int, list[tuple[float, float, float, float]]])


class _Project(BaseModel):
    feedback_type: FeedbackType
    question: Json[dict[str, list[str | int]]] | dict[str, list[str | int]] | None = None
    domain: str = ""
    environment_name: str | None = None
    video_width: PositiveFloat | None = None
    video_height: PositiveFloat | None = None


def read_zipped_export(path: Path) -> Labels:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist() if _is_read(entry)) > MAX_UNZIPPED_BYTES:
                raise InputError(f"{path} unzips to more than the limit of {MAX_UNZIPPED_BYTES >> 20} MB.")
            tables = [name for name in archive.namelist() if Path(name).name == "label.csv"]
            if len(tables) != 1:
                raise InputError(f"{path} must hold one label.csv, as exports do, not {len(tables)}.")
            return read_export(
                zipfile.Path(archive, tables[0].removesuffix("label.csv") + "meta_data.json"),
                zipfile.Path(archive, tables[0]),
            )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is cut off or cannot be unzipped: {error}.") from error


def read_export(metadata: Path | zipfile.Path, table: Path | zipfile.Path) -> Labels:
    project = _read_project(metadata)
    notes: list[str] = []
    questions = _questions(project, metadata, notes)
    sides = ("_1", "_2") if project.feedback_type in ("comparative", "attribute") else ("",)
    bounds = [(f"start_indices{side}", f"end_indices{side}") for side in sides]
    frame = read_table(table, ["label", *(name for pair in bounds for name in pair)])
    if "query_id" not in frame:  # not among the required, because exports have it twice
        raise InputError(f"{table} has no column 'query_id'.")
    names = _annotator_names(frame)

    queries: dict[str, Query] = {}
    labels: list[Label] = []
    counts: Counter[str] = Counter()
    for line, row in zip(frame.index, frame.to_dict("records"), strict=True):
        try:
            query = _query(row, bounds, project)
            if queries.setdefault(query.id, query) != query:
                raise InputError(f"an earlier line gives query {query.id} other steps.")
            time = seconds_of(row.get("completion_time", ""))
            counts["ignored times that are not like 2024-01-31 14:00"] += time is None
            counts["rows have skips, which exports only count"] += row.get("skip_num", "") not in ("", "0")
            new = [
                Label(
                    query_id=query.id,
                    annotator=names.get(str(user), f"user {user}"),
                    source="person",
                    feedback_type=project.feedback_type,
                    time=time or 0.0,
                    **answer,
                )
                for user, given in _parse_cell(row["label"]).items()
                for answer in _answers(given, project, questions, counts)
            ]
            if fault := find_fault(query) or next(filter(None, map(find_fault, new)), None):
                raise InputError(f"{fault}.")
            labels += new
        except ValidationError as error:
            kind = project.feedback_type
            raise InputError(f"{table}, line {line}: {row['label'][:60]} is not {kind} feedback.") from error
        except InputError as error:
            raise InputError(f"{table}, line {line}: {error}") from error
    if n_repeats := len(labels) - len({label.key for label in labels}):
        counts["skipped labels that a later one repeats or corrects"] = n_repeats
        labels.sort(key=lambda label: label.time)
    notes += [f"{table}: {what} ({count:,})." for what, count in counts.items() if count]
    return Labels(labels, queries.values(), notes=notes)


def _is_read(entry: zipfile.ZipInfo) -> bool:
    return Path(entry.filename).name in ("label.csv", "meta_data.json")


def _read_project(path: Path | zipfile.Path) -> _Project:
    if not path.exists():
        raise InputError(f"{path} is missing, and only it says what the labels mean.")
    try:
        project = _Project.model_validate_json(read_text(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(": ".join(map(str, [path, *first["loc"][:1], first["msg"]])) + ".") from error
    if project.feedback_type == "visual" and not (project.video_width and project.video_height):
        raise InputError(f"{path} needs video_width and video_height to scale the boxes.")
    return project


def _questions(project: _Project, path: object, notes: list[str]) -> list[tuple[str, list[Any]]]:
    """Each question's name in our labels, and the value of each of its options."""
    if project.feedback_type in ("keypoint", "visual"):
        return []
    asked = project.question or {}
    questions = []
    for question, options in asked.items():
        words = [str(option).strip().lower() for option in options]
        values: list[Any]
        if project.feedback_type == "evaluative":
            values = _ratings(words) or list(range(1, len(words) + 1))
            if _ratings(words) is None:
                notes.append(f"{path}: took the options {json.dumps(options)} to run from worst to best.")
        else:
            values = [choice_of(word) for word in words]
            if None in values:
                raise InputError(
                    f"{path}: the meaning of the option {options[values.index(None)]!r} is unknown. "
                    "Rename it there to left, right, tie or skip."
                )
        # A lone question is the plain one, which our own labels leave unnamed.
        is_plain = len(asked) == 1 and project.feedback_type != "attribute"
        questions.append(("" if is_plain else question, values))
    return questions


def _ratings(words: list[str]) -> list[int] | None:
    """Each option's rank from 1, where the options are all numbers or all well-known grades."""
    if all(word.removeprefix("-").isdecimal() for word in words):
        worth = [int(word) for word in words]
    elif all(word in _GRADES for word in words):
        worth = [_GRADES.index(word) for word in words]
    else:
        return None
    return [sorted(worth).index(value) + 1 for value in worth]


def _annotator_names(frame: pd.DataFrame) -> dict[str, str]:
    """Names by user id. Each row names only its first annotator."""
    if not {"annotator_id", "annotator_name"} <= set(frame):
        return {}
    users = frame["annotator_id"].str.removesuffix(".0")
    names = {user: name for user, name in zip(users, frame["annotator_name"], strict=True) if name}
    uses = Counter(names.values())
    return {user: name if uses[name] == 1 else f"{name} ({user})" for user, name in names.items()}


def _query(row: dict[Any, str], bounds: list[tuple[str, str]], project: _Project) -> Query:
    for name in (name for pair in bounds for name in pair):
        row[name] = row[name].removesuffix(".0")  # as pandas saves a column with gaps
        if not row[name].isdecimal() or len(row[name]) > 18:
            raise InputError(f"{name} is {row[name][:40]!r}, which is not the number of a row.")
    items = tuple(
        Segment(start=int(row[start]), length=int(row[end]) - int(row[start])) for start, end in bounds
    )
    return Query(
        id=row["query_id"], items=items, indexing=indexing_of(project.domain), task=project.environment_name
    )


def _parse_cell(cell: str) -> dict[Any, Any]:
    if len(cell) > MAX_CELL_CHARACTERS:
        raise InputError(f"the label is longer than the limit of {MAX_CELL_CHARACTERS:,} characters.")
    try:
        by_user = ast.literal_eval(cell or "{}")
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        by_user = None
    if not isinstance(by_user, dict):
        raise InputError(f"the label {cell[:60]!r} is not a dict of answers by user id.")
    return by_user


def _answers(
    given: Any, project: _Project, questions: list[tuple[str, list[Any]]], counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    """The fields of a Label for each of one annotator's answers."""
    if project.feedback_type == "keypoint":
        yield {"value": tuple(_FRAMES.validate_python(given))}
    elif project.feedback_type == "visual":
        drawn = _BOXES.validate_python(given)
        yield {"value": tuple(_box(frame, box, project, counts) for frame in drawn for box in drawn[frame])}
    else:
        for index, option in _OPTIONS.validate_python(given).items():
            if not (0 <= index < len(questions) and 0 <= option < len(questions[index][1])):
                raise InputError(f"meta_data.json has no option {option} for question {index}.")
            question, values = questions[index]
            scale = len(values) if project.feedback_type == "evaluative" else None
            yield {"value": values[option], "question": question, "scale": scale}


def _box(
    frame: int, pixels: tuple[float, float, float, float], project: _Project, counts: Counter[str]
) -> Box:
    x, y, width, height = pixels
    full_width, full_height = project.video_width or 1, project.video_height or 1
    # A box dragged up or to the left has a negative size.
    edges = [
        *sorted([x / full_width, (x + width) / full_width]),
        *sorted([y / full_height, (y + height) / full_height]),
    ]
    left, right, top, bottom = inside = [min(max(edge, 0.0), 1.0) for edge in edges]
    counts["cut boxes at the edge of the video"] += inside != edges
    return Box(frame, left, top, right - left, bottom - top)

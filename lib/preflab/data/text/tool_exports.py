"""Flat records from nested ones, and from the exports of Label Studio and Argilla: one for each annotator."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from preflab.data.containers import TableRow
from preflab.data.text.messages import Findings, is_chat, is_message

Record = dict[str, Any]
Answers = dict[str, Record]  # by annotator, then by question
_BOOKKEEPING = (
    "id",
    "inner_id",
    "annotation_id",
    "project",
    "created_at",
    "updated_at",
    "_server_id",
    "status",
)


class Flat(NamedTuple):
    fields: Record
    questions: tuple[str, ...] = ()  # those of the fields that a person filled in
    is_cancelled: bool = False


def flatten(record: Record, findings: Findings) -> Iterator[Flat]:
    if isinstance(record, TableRow):
        record = {name: _written_out(cell) for name, cell in record.items()}
    if isinstance(record.get("data"), dict) and record.keys() & {"annotations", "predictions"}:
        fields, answers = _label_studio(dict(record), findings)
    elif "annotation_id" in record and "annotator" in record:  # Label Studio's JSON-MIN and CSV
        own = {name: selected for name, value in record.items() if (selected := _selected(value))}
        fields, answers = _without(record, *own, "annotator", *_BOOKKEEPING), {str(record["annotator"]): own}
    else:
        fields, answers = _argilla(dict(record), findings)
    fields = dict(_dotted(fields))
    for annotator, own in answers.items():
        yield Flat(fields | own | {"annotator": annotator}, tuple(own), not own and "annotations" in record)
    if not answers:
        yield Flat(fields)


def _written_out(cell: str) -> Any:
    """A list in a table's cell, as JSON or as pandas prints it. Text that only looks like one stays text."""
    if cell.startswith(("[{", '{"selected"')):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if is_chat(value := parse(cell)) or _selected(value):
                    return value
    return cell


def _dotted(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{"a": {"b": 1}}` has the field `a.b`, and so has `{"a": [{"b": 1}, {"b": 2}]}`, as a list."""
    for name, value in record.items():
        if _is_records(value) and name != "tools" and not any(map(is_message, value)):
            value = {key: [x.get(key) for x in value] for key in dict.fromkeys(k for x in value for k in x)}
        if isinstance(value, dict) and value and not is_message(value) and prefix.count(".") < 3:
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _is_records(value: Any, *keys: str) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(isinstance(item, dict) and item.keys() >= set(keys) for item in value)


def _without(record: Record, *names: str) -> Record:
    return {name: value for name, value in record.items() if name not in names}


def _selected(value: Any) -> str | None:
    """The side that Label Studio's Pairwise tag records."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    side = value.get("selected") if isinstance(value, dict) else None
    return "skip" if side == "none" else side


def _label_studio(task: Record, findings: Findings) -> tuple[Record, Answers]:
    answers: Answers = {}
    for annotation in task.get("annotations") or []:
        who = annotation.get("completed_by")
        own = answers[str(who.get("email") or who.get("id") if isinstance(who, dict) else who)] = {}
        for result in [] if annotation.get("was_cancelled") else annotation.get("result") or []:
            value, name = result.get("value") or {}, str(result.get("from_name"))
            choices, buckets = value.get("choices") or [], list((value.get("ranker") or {}).values())
            given = _selected(value) or (choices[0] if len(choices) == 1 else value.get("rating"))
            if (given := buckets[0] if len(buckets) == 1 else given) is None:
                findings.skip(name, value)
            else:
                own[name] = given
    for name in ("predictions", "drafts", "meta"):
        findings.skip(name, task.get(name))
    return task["data"], answers


def _argilla(record: Record, findings: Findings) -> tuple[Record, Answers]:
    """Its nested JSON, its flat datasets, and those of version 1. Any other record is returned as it is."""
    responses: dict[str, list[Record]] = {}
    if is_nested := isinstance(record.get("fields"), dict) and isinstance(record.get("responses"), dict):
        responses, record = record.pop("responses"), record.pop("fields") | record
    for name, value in list(record.items()):
        if name.endswith(".responses") and f"{name}.users" in record:
            values, users, states = (record.pop(name + end, None) or [] for end in ("", ".users", ".status"))
            own = zip(values, users, states or ["submitted"] * len(values), strict=True)
            responses[name.removesuffix(".responses")] = [
                {"value": x, "user_id": y, "status": z} for x, y, z in own
            ]
        elif _is_records(value, "user_id", "value"):
            responses[name] = record.pop(name)
    answers: Answers = defaultdict(dict)
    for question, given in responses.items():
        for response in given or []:
            if response.get("status") not in (None, "submitted"):
                findings.remark("Drafts and discarded answers are left out.")
            elif response.get("value") is not None:
                answers[str(response.get("user_id"))][question] = _ranking(response["value"])
    return _without(record, "fields", *_BOOKKEEPING) if responses or is_nested else record, answers


def _ranking(value: Any) -> Any:
    """Version 1 gives a rank for each name, and ranks may be equal."""
    if _is_records(value, "rank"):
        return {item.get("value"): item["rank"] for item in value}
    if isinstance(value, dict) and value.keys() == {"rank", "value"}:
        return dict(zip(value["value"], value["rank"], strict=True))
    return value

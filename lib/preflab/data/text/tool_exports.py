"""Flat records from nested ones, and from the exports of Label Studio and Argilla: one for each annotator."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from preflab.data.containers import TableRow
from preflab.data.text.columns import holds_list
from preflab.data.text.messages import Findings, is_chat, is_message

Record = dict[str, Any]
Answers = list[tuple[Any, Record | None]]  # who answered, and what by question; None if they skipped
_NUMPY_GAP = re.compile(r"}\s+{(?=')")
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
    answers: Answers = []
    if isinstance(record, TableRow):
        record = {name: _written_out(name, cell, findings) for name, cell in record.items()}
    if isinstance(record.get("data"), dict) and record.keys() & {"annotations", "predictions"}:
        record, answers = _label_studio(record, findings)
    elif "annotation_id" in record and "annotator" in record:  # Label Studio's JSON-MIN and CSV
        own = {x: side for x, y in record.items() if (side := y if y in ("left", "right") else _selected(y))}
        record, answers = _without(record, *own, "annotator", *_BOOKKEEPING), [(record["annotator"], own)]
    elif any(isinstance(value, list | dict) for value in record.values()):
        record, answers = _argilla(dict(record), findings)
    fields = dict(_dotted(record))
    for annotator, given in answers:
        yield Flat(fields | (given or {}) | {"annotator": annotator}, tuple(given or ()), given is None)
    if not answers:
        yield Flat(fields)


def _written_out(name: str, cell: str, findings: Findings) -> Any:
    """A list in a table's cell, as JSON or as pandas prints it. Text that only looks like one stays text."""
    if not cell.startswith(("[", '{"selected"')):
        return cell
    for parse in (json.loads, lambda text: ast.literal_eval(_NUMPY_GAP.sub("}, {", text))):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if (
                is_chat(value := parse(cell))
                or _selected(value)
                or (holds_list(name) and _is_listed(cell, value))
            ):
                return value
    if re.match(r"""\[["'{].*\]\Z""", cell, re.DOTALL):
        findings.remark(
            f"Cells of {name} look like lists, and are read as text. JSON or Parquet keeps lists."
        )
    return cell


def _is_listed(cell: str, value: Any) -> bool:
    """NumPy prints no commas, and Python would run such texts together."""
    return isinstance(value, list) and (len(value) > 1 or not re.search(r"""["']\s+["']""", cell))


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
    answers: Answers = []
    for annotation in task.get("annotations") or []:
        who, own = annotation.get("completed_by"), {}
        for result in annotation.get("result") or []:
            value, name = result.get("value") or {}, str(result.get("from_name"))
            options = value.get("choices") or list((value.get("ranker") or {}).values())
            if given := _selected(value) or (options[0] if len(options) == 1 else None):
                own[name] = given
            else:
                findings.skip(name, value)
        who = who.get("email") or who.get("id") if isinstance(who, dict) else who
        answers.append((who, None if annotation.get("was_cancelled") else own))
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
        elif isinstance(value, dict) and isinstance(value.get("user_id"), list) and "value" in value:
            responses[name] = [
                dict(zip(value, x, strict=True)) for x in zip(*record.pop(name).values(), strict=True)
            ]
    answers: dict[tuple[Any, int], Record] = defaultdict(dict)
    for question, given in responses.items():
        counts: Counter[Any] = Counter()  # anonymous people all have one id
        for response in given or []:
            if response.get("status") not in (None, "submitted"):
                findings.remark("Drafts and discarded answers are left out.")
            elif response.get("value") is not None:
                counts[who := response.get("user_id")] += 1
                answers[who, counts[who]][question] = _ranking(response["value"])
    fields = _without(record, "fields", *_BOOKKEEPING) if responses or is_nested else record
    return fields, [(who, own) for (who, _), own in answers.items()]


def _ranking(value: Any) -> Any:
    """Version 1 gives a rank for each name, and ranks may be equal."""
    if _is_records(value, "rank"):
        return {item.get("value"): item["rank"] for item in value}
    if isinstance(value, dict) and value.keys() == {"rank", "value"}:
        return dict(zip(value["value"], value["rank"], strict=True))
    return value

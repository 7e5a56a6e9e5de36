"""Versioned JSON Lines files of dataclasses."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from preflab.consult.catalogue import fault
from preflab.errors import InputError
from preflab.files import StrPath, atomic, check_version, read_text

VERSION = 1

Record = TypeVar("Record")


def write_lines(path: StrPath, rows: Iterable[dict[str, Any]]) -> None:
    with atomic(Path(path).expanduser()) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def save_records(path: StrPath, records: Iterable[Any]) -> None:
    """Write scenarios, consultations or prepared chats, one to a line."""
    write_lines(path, ({"version": VERSION, **asdict(record)} for record in records))


def read_records(path: Path, kind: type[Record]) -> list[Record]:
    adapter, records = TypeAdapter(kind), []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place}: this is not JSON, or is cut off.") from error
        check_version(row.get("version") if isinstance(row, dict) else None, VERSION, place)
        try:
            records.append(adapter.validate_python(row))
        except ValidationError as error:
            raise InputError(f"{place}: {fault(error)}") from error
    if not records:
        raise InputError(f"{path} is empty.")
    return records

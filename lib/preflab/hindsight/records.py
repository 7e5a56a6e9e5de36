"""Versioned JSON Lines files of dataclasses."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from preflab.errors import InputError, first_fault
from preflab.files import StrPath, check_version, read_json_lines, write_json_lines

VERSION = 1

Record = TypeVar("Record")


def save_records(path: StrPath, records: Iterable[Any]) -> None:
    """Write scenarios, consultations or prepared chats, one to a line."""
    write_json_lines(path, ({"version": VERSION, **asdict(record)} for record in records))


def read_records(path: Path, kind: type[Record]) -> list[Record]:
    adapter = TypeAdapter(kind)
    records = [as_record(row, adapter, VERSION, place) for place, row in read_json_lines(path)]
    if not records:
        raise InputError(f"{path} is empty.")
    return records


def as_record(row: Any, adapter: TypeAdapter[Record], version: int, place: str) -> Record:
    check_version(row.get("version") if isinstance(row, dict) else None, version, place)
    try:
        return adapter.validate_python(row)
    except ValidationError as error:
        raise InputError(f"{place}: {first_fault(error)}") from error

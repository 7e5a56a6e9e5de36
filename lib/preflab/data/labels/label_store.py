"""The label store: a folder of append-only JSON Lines files, one for each writer."""

import codecs
import gc
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from preflab.data.append_only import OwnFile, append_lines, read_arrived
from preflab.data.labels.label import Label, Labels, Query, Segment, find_fault
from preflab.errors import InputError
from preflab.files import StrPath, atomic, check_version
from preflab.paths import locate

VERSION = 1
SAVED_NAME = "labels.jsonl"

Record = Query | Label


@dataclass(slots=True)
class _Line:
    version: int
    query: Query | None = None
    label: Label | None = None


class LabelWriter:
    """Appends to a file of its own in `folder`, so that any number of writers can share the folder."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser()
        self._file = OwnFile(self.folder, ".jsonl")

    def add(self, queries: Iterable[Query] = (), labels: Iterable[Label] = ()) -> None:
        """Return once the records are on disk. After an OSError none of them is, and `add` may be retried."""
        if content := _encode([*queries, *labels]):
            self._file.append(content)

    def close(self) -> None:
        """End this writer's file. No file is held open between calls, so forgetting this loses nothing."""
        self._file.end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class LabelReader:
    """Follows a store, or one of its files, as it grows. A folder that does not exist yet is empty.

    `on_label` is called with every label that is read, also with one that another overrules.
    """

    def __init__(self, folder: StrPath, *, on_label: Callable[[Label], None] | None = None) -> None:
        self.folder = locate(folder)
        self._on_label = on_label
        self._places: dict[Path, tuple[int, int]] = {}  # bytes read, and the next line's number
        self._unfinished: dict[Path, str] = {}
        self._queries: dict[str, tuple[Query, Path]] = {}
        self._versions: dict[tuple[str, ...], dict[str, Label]] = {}  # by key, each file's last label

    @property
    def notes(self) -> list[str]:
        return list(self._unfinished.values())

    def read(self) -> list[Record]:
        """What changed since the last call: new queries, then labels that replace any with their key.

        Retractions are included. A line that a later one overrules is not.
        """
        with gc_paused():
            # Nothing is remembered until all has parsed, so that a call that raises loses no record.
            tails = {path: self._read_tail(path) for path in self._files()}
            queries = self._new_queries({path: records for path, (records, _, _) in tails.items()})
            changed: dict[tuple[str, ...], Label] = {}
            for path, (records, place, unfinished) in tails.items():
                self._places[path] = place
                self._unfinished.pop(path, None)
                if unfinished:
                    self._unfinished[path] = f"{path}, line {place[1]}: skipped {unfinished}."
                self._merge(path.name, records, changed)
            return [*queries, *changed.values()]

    def _files(self) -> list[Path]:
        if not self.folder.is_dir():
            return [self.folder] if self.folder.exists() else []
        return sorted(p for p in self.folder.iterdir() if p.suffix == ".jsonl" and not p.name.startswith("."))

    def _read_tail(self, path: Path) -> tuple[list[Record], tuple[int, int], str]:
        offset, first_line = self._places.get(path, (0, 1))
        content, last_line = read_arrived(path, offset)
        lines = content.removeprefix(codecs.BOM_UTF8).split(b"\n")
        unfinished = bool(lines[-1].strip()) and not _is_json(lines[-1])
        end = offset + len(content)
        if unfinished:
            end -= len(lines[-1])
            lines[-1] = b""
        records = []
        for number, line in enumerate(lines, first_line):
            if line and not line.isspace():
                try:
                    records.append(_decode(line))
                except InputError as error:
                    raise InputError(f"{path}, line {number}: {error}") from error
        return records, (end, first_line + len(lines) - 1), last_line if unfinished else ""

    def _new_queries(self, records: dict[Path, list[Record]]) -> list[Query]:
        new: dict[str, tuple[Query, Path]] = {}
        for path, found in records.items():
            for query in found:
                if isinstance(query, Query):
                    known, origin = self._queries.get(query.id) or new.setdefault(query.id, (query, path))
                    if known is not query and _content(known) != _content(query):
                        raise InputError(f"{origin} and {path} define query {query.id} differently.")
        self._queries.update(new)
        return [query for query, _ in new.values()]

    def _merge(self, name: str, records: list[Record], changed: dict[tuple[str, ...], Label]) -> None:
        for label in records:
            if isinstance(label, Label):
                if self._on_label:
                    self._on_label(label)
                key = label.key
                versions = self._versions.setdefault(key, {})
                before = _latest(versions) if versions else None
                versions[name] = label
                after = label if before is None else _latest(versions)
                if after is not before:
                    changed[key] = after


def save_labels(path: StrPath, labels: Labels) -> Path:
    """Write a whole store at once. It replaces an earlier saved one, but never a writer's files."""
    path = Path(path).expanduser()
    if path.exists() and (path.is_file() or any(file.name != SAVED_NAME for file in path.iterdir())):
        raise InputError(f"{path} already holds other files. Choose another folder for the labels.")
    content = _encode([*labels.queries.values(), *labels])
    with atomic(path / SAVED_NAME if path.exists() else path) as partial:
        append_lines(partial if path.exists() else partial / SAVED_NAME, content)
    return path


def read_store(path: Path) -> Labels:
    reader = LabelReader(path)
    with gc_paused():
        records = reader.read()
        labels = (record for record in records if isinstance(record, Label))
        queries = (record for record in records if isinstance(record, Query))
        return Labels(labels, queries, notes=reader.notes)


def _latest(versions: dict[str, Label]) -> Label:
    return versions[max(versions, key=lambda name: (versions[name].time, name))]


def _content(query: Query) -> Query:
    """A fingerprinted segment is the same wherever its episode lies in the dataset."""
    items = [
        replace(item, episode=None) if isinstance(item, Segment) and item.fingerprint else item
        for item in query.items
    ]
    return replace(query, items=tuple(items))


def _encode(records: list[Record]) -> bytes:
    lines = []
    for record in records:
        kind = "query" if isinstance(record, Query) else "label"
        try:
            line = _ENCODER.encode({"version": VERSION, kind: record}).encode()
            _decode(line)  # a line that readers would refuse must never reach the store
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot store {repr(record)[:100]}: {error}") from error
        lines.append(line + b"\n")
    return b"".join(lines)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not is_dataclass(value):
        raise TypeError(f"{type(value).__name__} is not a type of label.")
    return {
        item.name: content
        for item in fields(value)
        if (content := getattr(value, item.name)) is not item.default
    }


_ENCODER = json.JSONEncoder(default=_plain, ensure_ascii=False, separators=(",", ":"))


@cache
def _validator() -> Any:
    return TypeAdapter(_Line).validator


def _decode(line: bytes) -> Record:
    try:
        parsed = _validator().validate_json(line, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            raise InputError("this line is damaged: it is not JSON.") from error
        if isinstance(content := json.loads(line), dict) and "version" in content:
            check_version(content["version"], VERSION, "it")
        field = ".".join(map(str, first["loc"][:2]))
        raise InputError(f"this is not a query or a label ({field}: {first['msg']}).") from error
    if parsed.version != VERSION:
        check_version(parsed.version, VERSION, "it")
    if (parsed.query is None) == (parsed.label is None):
        raise InputError("a line must hold either a query or a label.")
    record = parsed.query or parsed.label
    if fault := find_fault(record):
        raise InputError(f"{fault}.")
    # Label would fill in the time of reading.
    return replace(record, time=0.0) if parsed.label and b'"time"' not in line else record


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


@contextmanager
def gc_paused() -> Iterator[None]:
    """Records hold no cycles, and collecting while they pile up doubles the time to read them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > 100_000 and not gc.get_freeze_count():
                gc.freeze()  # and back, which makes so many objects old without a pass over them
                gc.unfreeze()
            gc.enable()

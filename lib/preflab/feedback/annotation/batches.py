"""Batches of queries that go ahead of the rest. The label store keeps no order, so these files do."""

import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from preflab.errors import InputError
from preflab.files import check_version, read_json, write_json

VERSION = 1


class Batches:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "batches"
        self._seen: set[Path] = set()
        self._highest = 0

    def read(self) -> Iterator[tuple[int, str, list[str]]]:
        """The number, annotator and query ids of each batch that is new since the last call."""
        for path in sorted(set(self._folder.glob("[0-9]*.json")) - self._seen):
            record = read_json(path)
            match record:
                case {"number": int(number), "annotator": str(annotator), "query_ids": list(query_ids)}:
                    check_version(record.get("version"), VERSION, path)
                case _:
                    raise InputError(f"{path} is not a batch of queries. Deleting it loses only their order.")
            self._seen.add(path)
            self._highest = max(self._highest, number)
            yield number, annotator, query_ids

    def add(self, annotator: str, query_ids: Sequence[str]) -> None:
        # Counted and not timed, because machines' clocks differ.
        number = self._highest + 1
        write_json(
            self._folder / f"{number:06d}-{uuid.uuid4().hex[:8]}.json",
            {"version": VERSION, "number": number, "annotator": annotator, "query_ids": list(query_ids)},
        )

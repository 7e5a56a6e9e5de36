"""What people did, ratings aside: an append-only `.visits` file for each writer, in the label folder."""

import codecs
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from preflab.data.append_only import OwnFile, append_lines
from preflab.errors import InputError
from preflab.hindsight.prepared import Topic
from preflab.hindsight.records import as_record
from preflab.seeds import derive_seed

VERSION = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """A visit so far. Each step writes all of it again."""

    annotator: str
    scenario: str
    assistant: str
    chat: str  # a fingerprint of the prepared answers
    asked: tuple[Topic, ...] = ()
    choice: Literal["", "A", "B", "C", "D"] = ""
    kept: bool | None = None
    time: float = 0.0

    @property
    def n_steps(self) -> int:
        return len(self.asked) + bool(self.choice) + (self.kept is not None)


_ENTRY = TypeAdapter(Entry)


class LogWriter:
    def __init__(self, folder: Path, annotator: str) -> None:
        self._folder = folder
        self._file = OwnFile(folder, ".visits", f"{_prefix(annotator)}-")

    def add(self, entry: Entry) -> None:
        """Return once it is on disk."""
        if not any(self._folder.glob("*.jsonl")):  # so that the folder is a label store before any rating
            append_lines(self._folder / "empty.jsonl", b"")
        self._file.append(json.dumps({"version": VERSION, **asdict(entry)}).encode() + b"\n")


def read_log(folder: Path, annotator: str | None = None) -> tuple[list[Entry], list[str]]:
    """The furthest entry of each visit, of one person or all, and notes on what was skipped."""
    entries, notes = [], []
    for path in sorted(folder.glob(f"{'[!.]' if annotator is None else _prefix(annotator)}*.visits")):
        lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).split(b"\n")
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            place = f"{path}, line {number}"
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                if number < len(lines):
                    raise InputError(f"{place}: this line is damaged: it is not JSON.") from error
                notes.append(f"{place}: skipped a half-written last line.")
                continue
            entries.append(as_record(row, _ENTRY, VERSION, place))
    furthest: dict[tuple[str, str], Entry] = {}
    # Of two answers to one step, the earlier stands.
    for entry in sorted(entries, key=lambda entry: (-entry.n_steps, entry.time)):
        if annotator in (None, entry.annotator):
            furthest.setdefault((entry.annotator, entry.scenario), entry)
    return sorted(furthest.values(), key=lambda entry: entry.time), notes


def _prefix(annotator: str) -> str:
    """Lets a person's widget read only their own files."""
    return f"{derive_seed(0, annotator):08x}"

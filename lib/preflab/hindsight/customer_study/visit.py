"""One person's visit to one assistant: its stage, what they may see there, and its log.

All but the ratings goes to an append-only `.visits` file for each writer, in the label folder.
"""

import codecs
import hashlib
import json
import time
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from preflab.data import Dialogue, Label, Message, Query
from preflab.data.append_only import OwnFile, append_lines, read_arrived
from preflab.errors import InputError
from preflab.hindsight import PreparedChat, wording
from preflab.hindsight.assistants import assistant_label
from preflab.hindsight.prepared import Topic
from preflab.hindsight.records import as_record
from preflab.hindsight.scenario import ABSTAIN, LETTERS
from preflab.seeds import derive_seed

VERSION = 1

Stage = Literal["choose", "rate", "rate_again", "keep", "done"]
Ratings = Mapping[tuple[str, ...], Label]  # by key

QUESTION = "service"  # of the labels, so that no rating of another task replaces one
SCALE = 5
REVEALED = {"rate": "", "rate_again": "phs"}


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
    for path in sorted(folder.glob("[!.]*.visits")):
        if annotator is not None and not _is_by(path, annotator):
            continue
        content, last_line = read_arrived(path)
        lines = content.removeprefix(codecs.BOM_UTF8).split(b"\n")
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            place = f"{path}, line {number}"
            try:
                row = json.loads(line)
            except (ValueError, RecursionError) as error:
                if number < len(lines):
                    raise InputError(f"{place}: this line is damaged: it is not JSON.") from error
                notes.append(f"{place}: skipped {last_line}.")
                continue
            entries.append(as_record(row, _ENTRY, VERSION, place))
    furthest: dict[tuple[str, str], Entry] = {}
    # Of two answers to one step, the earlier stands.
    for entry in sorted(entries, key=lambda entry: (-entry.n_steps, entry.time)):
        if annotator is None or person(entry.annotator) == person(annotator):
            furthest.setdefault((entry.annotator, entry.scenario), entry)
    return sorted(furthest.values(), key=lambda entry: entry.time), notes


def person(annotator: str) -> str:
    """What all spellings of a name share."""
    return unicodedata.normalize("NFC", annotator.strip().casefold())


def _is_by(path: Path, annotator: str) -> bool:
    """By its first line, so that a widget neither waits for other people's files nor trips on them."""
    with path.open("rb") as file, suppress(ValueError, RecursionError, LookupError, TypeError):
        return person(str(json.loads(file.readline())["annotator"])) == person(annotator)
    return path.name.startswith(_prefix(annotator))


def _prefix(annotator: str) -> str:
    return f"{derive_seed(0, annotator):08x}"


def fingerprint(chat: PreparedChat) -> str:
    exchanges = [(one.asked, one.question, one.reply) for one in chat.exchanges]
    return _digest(chat.scenario.id, assistant_label(chat.assistant, chat.checkpoint), exchanges)


@dataclass(frozen=True)
class Visit:
    chat: PreparedChat
    entry: Entry
    ratings: Ratings

    @property
    def stage(self) -> Stage:
        if not self.entry.choice:
            return "choose"
        if self.rating("") is None:
            return "rate"
        if self.rating("phs") is None:
            return "rate_again"
        return "keep" if self.is_purchase and self.entry.kept is None else "done"

    @property
    def is_purchase(self) -> bool:
        return self.entry.choice in LETTERS

    @property
    def questions(self) -> dict[str, str]:
        """What may be asked next, by topic."""
        following = [one for one in self.chat.exchanges if one.asked[:-1] == self.entry.asked]
        return {} if self.entry.choice else {one.asked[-1]: one.question for one in following}

    @property
    def answers(self) -> list[str]:
        """Those that the stage takes."""
        if self.stage == "choose":
            return [*self.questions, *LETTERS, ABSTAIN]
        return ["keep", "return"] if self.stage == "keep" else [str(n + 1) for n in range(SCALE)]

    def rating(self, revealed: str) -> int | None:
        label = self.ratings.get((self.query.id, self.entry.annotator, "evaluative", QUESTION, revealed))
        # One from before the decision is left from a visit whose log was removed.
        if label is None or (self.entry.kept is None and label.time < self.entry.time):
            return None
        return label.value if isinstance(label.value, int) else None

    def label(self, rating: int, duration: float | None) -> Label:
        """The answer to a stage that asks for a rating."""
        return Label(
            query_id=self.query.id,
            annotator=self.entry.annotator,
            value=rating,
            source="person",
            feedback_type="evaluative",
            question=QUESTION,
            revealed=REVEALED[self.stage],
            scale=SCALE,
            duration=duration,
        )

    def entry_after(self, answer: str) -> Entry:
        """The answer to any other stage."""
        change: dict[str, Any] = {"choice": answer}
        if self.stage == "keep":
            change = {"kept": answer == "keep"}
        elif answer in self.questions:
            change = {"asked": (*self.entry.asked, answer)}
        return replace(self.entry, time=time.time(), **change)

    @cached_property
    def query(self) -> Query:
        """What the ratings are about: the brief, the chat and the decision."""
        seen = self._seen()
        turns = [("system", seen["brief"]), *((turn["role"], turn["content"]) for turn in seen["messages"])]
        turns.append(("system", seen["decision"]))
        # Not by content alone: two scenarios can look the same, and turn out differently.
        name = "q" + _digest(self.entry.chat, turns)
        return Query(id=name, items=(Dialogue(tuple(Message(*turn) for turn in turns)),))

    def view(self) -> dict[str, Any]:
        """All that the person may know now. Nothing else reaches the page."""
        scenario, stage = self.chat.scenario, self.stage
        is_revealed = self.is_purchase and stage != "rate"
        return self._seen() | {
            "stage": stage,
            "prices": scenario.need.prices,
            "questions": self.questions,
            "outcome": wording.purchase_verdict(scenario, self.entry.choice) if is_revealed else "",
            "features": scenario.option(self.entry.choice).other_features if is_revealed else (),
        }

    def _seen(self) -> dict[str, Any]:
        choice = self.entry.choice
        return {
            "brief": wording.brief(self.chat.scenario.need),
            "messages": self.chat.messages(self.entry.asked)[1:],  # the first is the listing
            "decision": choice and wording.fill("bought" if self.is_purchase else "abstained", choice=choice),
        }


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:15]

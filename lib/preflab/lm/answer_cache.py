"""A run's requests and their answers on disk: its cache, its count of tokens, and its budget."""

import hashlib
import json
import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.files import check_version
from preflab.lm.backend import Answer

VERSION = 1


class BudgetSpent(InputError):
    """The run has used the tokens that it was allowed."""


def request_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


class AnswerFiles:
    """Answers by key, in one append-only file for each writer. Without a folder, in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.entries: dict[str, tuple[Answer, bool]] = {}  # with whether the run paid for it
        self._file = folder and folder / f"answers-{uuid.uuid4().hex[:12]}.jsonl"
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            for path in sorted(folder.glob("answers-*.jsonl")) if folder else ():
                self._read(path)
        except OSError as error:
            raise InputError(f"The cache in {folder} cannot be used: {error}") from error

    def _read(self, path: Path) -> None:
        with path.open("rb") as file:
            for line in file:
                # A line that a kill cut off is only a request to make again.
                with suppress(json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
                    row = json.loads(line)
                    check_version(row["version"], VERSION, path)
                    self.entries[row["key"]] = Answer(**row["answer"]), row["paid"]

    def add(self, key: str, answer: Answer, paid: bool) -> None:
        self.entries[key] = answer, paid
        if self._file:
            row = {"version": VERSION, "key": key, "answer": asdict(answer), "paid": paid}
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")


class AnswerCache:
    """Counts each distinct request once, so that a resumed run has the totals of an unbroken one."""

    def __init__(self, folder: Path | None, shared: Path | None, token_budget: int | None) -> None:
        self._own = AnswerFiles(folder)
        self._shared = AnswerFiles(shared) if shared else None
        self._budget = token_budget
        self.counts: Counter[str] = Counter()
        self.remarks: Counter[str] = Counter()
        for answer, paid in self._own.entries.values():
            self._count(answer, paid)

    def find(self, key: str) -> Answer | None:
        if key not in self._own.entries and self._shared and key in self._shared.entries:
            self._keep(key, self._shared.entries[key][0], paid=False)
        return self._own.entries.get(key, (None,))[0]

    def add(self, key: str, answer: Answer) -> None:
        self._keep(key, answer, paid=True)
        if self._shared:
            self._shared.add(key, answer, paid=True)

    def check_budget(self) -> None:
        if self._budget is not None and self.counts["paid_tokens"] >= self._budget:
            raise BudgetSpent(
                f"token_budget is spent: {self.counts['paid_tokens']:,} tokens of {self._budget:,}. Finished "
                "work is kept: run again with a larger token_budget to carry on."
            )

    def _keep(self, key: str, answer: Answer, paid: bool) -> None:
        self._own.add(key, answer, paid)
        self._count(answer, paid)

    def _count(self, answer: Answer, paid: bool) -> None:
        self.counts.update(
            requests=1,
            prompt_tokens=answer.prompt_tokens,
            reply_tokens=answer.reply_tokens,
            paid_tokens=paid * (answer.prompt_tokens + answer.reply_tokens),
        )
        self.remarks.update(answer.remarks)

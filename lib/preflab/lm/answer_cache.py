"""A run's cache of answers, with its count of tokens and its budget, and the LanguageModel behind it."""

import hashlib
import json
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from preflab.errors import InputError, check_range
from preflab.files import check_version
from preflab.lm.backend import FAILED, REFUSED, Answer, Answers, Backend
from preflab.lm.reasoning import missing_mark, split_reasoning
from preflab.protocols import Completion, Prompt

VERSION = 1
FAILURE_MARK = "a-reply-failed"  # a file in a run's own cache
Options = Sequence[Sequence[str]]


class BudgetSpent(InputError):
    """The run has used the tokens that it was allowed."""


def request_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def has_failed_reply(folder: Path) -> bool:
    """Whether a reply has failed in the ModelPool that last opened `folder`.

    What is made from then on may rest on that reply, so no checkpoint in `folder` may keep it. The next
    attempt makes it again from the cached answers.
    """
    return (folder / FAILURE_MARK).exists()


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
                    answer: Any = Answer(**row["answer"])
                    if "reasoning" not in row["answer"] and (answer := _with_reasoning_apart(answer)) is None:
                        continue
                    # Without the check, a failed reply was stored as one of these.
                    if row.get("checked") or not (answer.value == "" or "unscored" in answer.remarks):
                        self.entries[row["key"]] = answer, row["paid"]

    def add(self, key: str, answer: Answer, paid: bool) -> None:
        self.entries[key] = answer, paid
        if self._file:
            row = {"version": VERSION, "key": key, "answer": asdict(answer), "paid": paid, "checked": True}
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")


def _with_reasoning_apart(answer: Answer) -> Answer | None:
    """For an answer that an earlier release stored whole. None if it had too little room to think."""
    if isinstance(text := answer.value, str) and (parts := split_reasoning(missing_mark(text) + text)):
        return None if "unfinished" in answer.remarks else replace(answer, reasoning=parts[0], value=parts[1])
    return answer


class AnswerCache:
    """Counts each distinct request once, so that a resumed run has the totals of an unbroken one."""

    def __init__(self, folder: Path | None, shared: Path | None, token_budget: int | None) -> None:
        self._own = AnswerFiles(folder)
        self._shared = AnswerFiles(shared) if shared else None
        self._budget = token_budget
        self.counts: Counter[str] = Counter()
        self.remarks: Counter[str] = Counter()
        self.failed: set[str] = set()  # the keys whose latest reply failed
        self.refused: set[str] = set()  # those of them that a content filter stopped
        self._mark = folder and folder / FAILURE_MARK
        if self._mark:
            self._mark.unlink(missing_ok=True)
        for answer, paid in self._own.entries.values():
            self._count(answer, paid)

    def find(self, key: str) -> Answer | None:
        if key not in self._own.entries and self._shared and key in self._shared.entries:
            self._keep(key, self._shared.entries[key][0], paid=False)
        return self._own.entries.get(key, (None,))[0]

    def add(self, key: str, answer: Answer) -> None:
        """A failed one is counted, and not kept."""
        (self.refused.add if REFUSED in answer.remarks else self.refused.discard)(key)
        if FAILED in answer.remarks:
            self.failed.add(key)
            self.counts["failed_tokens"] += answer.prompt_tokens + answer.reply_tokens
            if self._mark:
                self._mark.parent.mkdir(exist_ok=True)
                self._mark.touch()
            return
        self.failed.discard(key)
        self._keep(key, answer, paid=True)
        if self._shared:
            self._shared.add(key, answer, paid=True)

    def check_budget(self) -> None:
        spent = self.counts["paid_tokens"] + self.counts["failed_tokens"]
        if self._budget is not None and spent >= self._budget:
            raise BudgetSpent(
                f"token_budget is spent: {spent:,} tokens of {self._budget:,}. Finished work is kept: run "
                "again with a larger token_budget to carry on."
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


class CachedModel:
    def __init__(self, name: str, backend: Backend, cache: AnswerCache) -> None:
        self.name = name
        self.backend = backend
        self._cache = cache

    def __repr__(self) -> str:
        return f"<LanguageModel {self.name}>"

    @property
    def is_local(self) -> bool:
        return hasattr(self.backend, "encoder")

    @property
    def thinks(self) -> bool:
        """Whether it is known to reason before it replies."""
        encoder = getattr(self.backend, "encoder", None)
        return bool(encoder and encoder.template.thinks and encoder.thinking is not False)

    def generate(self, prompts: Sequence[Prompt]) -> list[Completion]:
        for prompt in prompts:
            check_range(1, max_new_tokens=prompt.max_new_tokens)
            check_range(0, temperature=prompt.temperature)
            check_range(1e-6, 1, top_p=prompt.top_p)
        settings = [_sampling(prompt) for prompt in prompts]
        answers = self._answer(
            prompts, settings, lambda own: self.backend.generate([prompts[i] for i in own])
        )
        return [
            Completion(
                text=str(answer.value),
                prompt_tokens=answer.prompt_tokens,
                reply_tokens=answer.reply_tokens,
                reasoning=answer.reasoning,
                is_cut_off="unfinished" in answer.remarks,
            )
            for answer in answers
        ]

    def score(self, prompts: Sequence[Prompt], options: Options) -> list[np.ndarray]:
        return self._score(prompts, options, raw=False)

    def mean_logits(self, prompts: Sequence[Prompt], options: Options) -> list[np.ndarray]:
        """For each option, the mean raw logit of its tokens. That is no likelihood."""
        return self._score(prompts, options, raw=True)

    def fits(self, prompt: Prompt) -> bool:
        """Whether the prompt and its reply fit without a cut to its text. A server refuses by itself."""
        encoder = getattr(self.backend, "encoder", None)
        if not encoder:
            return True
        forms = (
            {encoder.thinking, False} if encoder.template.thinks else {False}
        )  # to reply, and to be scored
        return all(
            "cut" not in encoder.encode(prompt.messages, prompt.max_new_tokens, x).remarks for x in forms
        )

    def _score(self, prompts: Sequence[Prompt], options: Options, raw: bool) -> list[np.ndarray]:
        if len(options) != len(prompts) or any(isinstance(x, str) or not len(x) for x in options):
            raise InputError("Each prompt needs its own list of options, with at least one.")
        if not all(isinstance(option, str) and option.strip() for own in options for option in own):
            raise InputError("An option to score is empty, or is not text.")

        def ask(own: list[int]) -> Answers:
            return self.backend.score([prompts[i] for i in own], [options[i] for i in own], raw)

        answers = self._answer(prompts, [("score", raw, list(own)) for own in options], ask)
        return [np.array(answer.value, dtype=float) for answer in answers]

    @cached_property
    def _identity(self) -> str:
        return request_key(self.backend.identity())

    def _answer(
        self, prompts: Sequence[Prompt], settings: Sequence[Any], ask: Callable[[list[int]], Answers]
    ) -> list[Answer]:
        chats = [_chat(prompt) for prompt in prompts]
        keys = [request_key(self._identity, *request) for request in zip(chats, settings, strict=True)]
        found = {key: answer for key in keys if (answer := self._cache.find(key))}
        missing = {key: index for index, key in enumerate(keys) if key not in found}
        # Like lengths waste little padding, and equal prompts meet in one batch.
        order = sorted(missing.values(), key=lambda i: (sum(len(text) for _, text in chats[i]), chats[i]))
        for start in range(0, len(order), self.backend.batch_size):
            self._cache.check_budget()
            batch = order[start : start + self.backend.batch_size]
            for place, answer in ask(batch):
                found[keys[batch[place]]] = answer
                self._cache.add(keys[batch[place]], answer)
        return [found[key] for key in keys]


def _sampling(prompt: Prompt) -> tuple[Any, ...]:
    chance = (float(prompt.temperature), float(prompt.top_p), int(prompt.seed)) if prompt.temperature else 0
    return "generate", int(prompt.max_new_tokens), chance


def _chat(prompt: Prompt) -> list[tuple[str, str]]:
    chat = [(message.get("role", ""), message.get("content")) for message in prompt.messages]
    if not chat or not all(role and isinstance(text, str) for role, text in chat):
        raise InputError("A prompt needs at least one message, each with a role and text as its content.")
    return chat  # type: ignore[return-value]

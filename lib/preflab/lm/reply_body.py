"""The body of a chat completion, and what we read from it."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from pydantic import BaseModel, Field

from preflab.lm.reasoning import missing_mark, split_reasoning

# The finish_reason of a reply that was not allowed to end. Servers have too many words for a good end.
_FILTERED = r"filter|safety|recitation|refus"
_BROKEN_OFF = rf"{_FILTERED}|abort|cancel|error|fail|insufficient|time_?out"
_FIRST_MARKS = re.compile(r"\s*(<think>|\[THINK]|<\|channel\|?>)")


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    has_thought: bool = False  # a server may keep the reasoning to itself
    is_opened_by_template: bool = False  # its reasoning has an end, but no beginning
    is_unfinished: bool = False
    top: list[tuple[str, float]] | None = None  # the answer's likeliest first tokens, with log-probabilities
    n_listed: int = 0  # how many the server gave besides the one that it drew
    prompt_tokens: int = 0
    reply_tokens: int = 0
    fault: str = ""  # what was sent in its place. Then it has no text and no tokens to score
    is_refused: bool = False  # the fault is a content filter's doing

    @property
    def may_have_thought(self) -> bool:
        return self.has_thought or (self.is_unfinished and not self.text and not self.top)


# The parts of a reply that we use. The client's own types check nothing, and strict ones ask too much.
class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: Any = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    error: Any = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=0)
    completion_tokens: int = Field(0, ge=0)
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class ReplyBody(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    error: Any = None

    def read(self, quote: Callable[[object], str]) -> Reply:
        """`quote` makes the server's words fit for a message."""
        choice, usage = self.choices[0], self.usage or _Usage(prompt_tokens=0, completion_tokens=0)
        message, tokens = choice.message or _Message(), (choice.logprobs and choice.logprobs.content) or []
        text, apart = message.content or "", (message.reasoning_content, message.reasoning)
        reasoning = next((x.strip() for x in apart if isinstance(x, str) and x.strip()), "")
        opening = missing_mark(text)
        if inline := split_reasoning(opening + text):
            reasoning, text = f"{reasoning}\n{inline[0]}".strip(), inline[1]
        # Some servers count reasoning only in the total.
        reply_tokens = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
        details = usage.completion_tokens_details or _Details()
        has_thought = bool(reasoning or details.reasoning_tokens or reply_tokens > usage.completion_tokens)
        if not text and (inline or (tokens and _FIRST_MARKS.match(tokens[0].token))):
            has_thought = True
        first = _first_of_answer(tokens, text) if has_thought or inline else next(iter(tokens), None)
        top, is_unfinished = _likeliest(first), choice.finish_reason == "length"

        fault, ending = "", f"(finish_reason {quote(choice.finish_reason)})"
        if error := self.error or choice.error:
            fault = f"an error in place of a reply: {quote(words_of(error))}."
        elif re.search(_BROKEN_OFF, choice.finish_reason or "", re.IGNORECASE):
            fault = f"a reply that it filtered or broke off {ending}."
        elif not (text or top or (has_thought and is_unfinished)):
            advice = " If the model reasons first, allow it more new tokens." * is_unfinished
            fault = f"a reply without text {ending}.{advice}"
        is_refused = message.refusal or re.search(_FILTERED, choice.finish_reason or "", re.IGNORECASE)
        return Reply(
            text="" if fault else text,
            reasoning=reasoning,
            has_thought=has_thought,
            is_opened_by_template=bool(opening),
            is_unfinished=is_unfinished,
            top=None if fault else top,
            n_listed=len(first.top_logprobs or ()) if first else 0,
            prompt_tokens=usage.prompt_tokens,
            reply_tokens=reply_tokens,
            fault=fault,
            is_refused=bool(fault and is_refused),
        )


def words_of(error: object) -> object:
    return error.get("message", error) if isinstance(error, dict) else error


def _first_of_answer(tokens: list[_Token], answer: str) -> _Token | None:
    """Some servers list the tokens of the reasoning too, and others only the answer's."""
    written = "".join(token.token for token in tokens)
    parts = split_reasoning(missing_mark(written) + written)
    own = parts[1] if parts else written.strip()
    if not answer.strip() or not own.startswith(answer.strip()[:16]):
        return None
    start = written.rindex(own) if own in written else len(written)
    ends = accumulate(len(token.token) for token in tokens)
    return next((token for token, end in zip(tokens, ends, strict=True) if end > start), None)


def _likeliest(first: _Token | None) -> list[tuple[str, float]] | None:
    listed = (first.top_logprobs or [first]) if first else []
    return [
        (t.token, t.logprob) for t in listed if t.logprob is not None and math.isfinite(t.logprob)
    ] or None

"""One OpenAI-compatible server: its key, its replies, and its failures in plain words."""

import math
import os
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import openai
from pydantic import BaseModel, Field, ValidationError

from preflab.errors import InputError, suggest, warn
from preflab.lm.spec import ModelSpec

CONNECT_SECONDS = 5.0
SHORTEST_SECRET = 16  # a shorter key, such as "EMPTY", may be a word of an honest reply

# Refusals that another request can get round, as OpenAI, vLLM and llama.cpp word them. The first match holds.
_REFUSALS = {
    "too_long": r"context[ _](length|size|window)|maximum model length|prompt is too long",
    "max_tokens": r"use .?max_completion_tokens",
    "logprobs": r"log_?probs",
    "system": r"system (role|message|prompt)|support .system|roles must alternate",
}
# The finish_reason of a reply that was not allowed to end. Servers have too many words for a good end.
_BROKEN_OFF = r"filter|safety|recitation|refus|abort|cancel|error|fail|insufficient|time_?out"


class Refusal(InputError):
    """The server would not take a request. `reason` is a key of _REFUSALS."""

    reason = ""


@dataclass(frozen=True)
class Reply:
    text: str
    is_unfinished: bool
    top: list[tuple[str, float]] | None  # the likeliest first tokens, with their log-probabilities
    prompt_tokens: int
    reply_tokens: int
    has_failed: bool = False  # then it has no text and no tokens to score


class Endpoint:
    """Errors are raised outside `except`, for the client's own may hold the key and tracebacks are saved."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._key = _read_key(spec.api_key_env) if spec.api_key_env else "no-key"
        self._served: list[str] = []
        self._client = openai.AsyncOpenAI(
            api_key=self._key,
            base_url=spec.base_url,
            max_retries=spec.max_retries,
            timeout=openai.Timeout(spec.timeout, connect=min(spec.timeout, CONNECT_SECONDS)),
            default_headers=_own_headers(self._key) if spec.base_url else None,
            # The one that the client would make closes itself on whichever loop collects it.
            http_client=openai.DefaultAsyncHttpxClient(),
        )
        self.url = str(self._client.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")

    async def greet(self) -> None:
        """Ask for the list of models with one retry at most, so that a wrong address fails at once."""
        client = self._client.with_options(max_retries=min(1, self._spec.max_retries))
        try:
            response = await client.models.with_raw_response.list()
            self._served = [model.id for model in _Models.model_validate_json(response.content).data]
        except (openai.APIStatusError, ValidationError):
            return  # it is alive, and need not have a list
        except openai.APIError as error:
            failure = self._explain(error)
        else:
            # llama.cpp answers to any name with the one model that it has.
            if len(self._served) == 1 and self._spec.name not in self._served[0]:
                self._warn(f"lists only {self._quote(self._served[0])}, not {self._spec.name!r}.")
            return
        raise failure

    async def complete(self, **request: Any) -> Reply:
        create = self._client.chat.completions.with_raw_response.create
        try:
            response = await create(model=self._spec.name, **request)
            completion = _Completion.model_validate_json(response.content)
        except openai.APIError as error:
            failure = self._explain(error)
        except ValidationError:
            failure = self._error(
                f"sent no chat completion, but {self._quote(response.text)}. Check base_url, or run again."
            )
        else:
            return self._read(completion)
        raise failure

    def _read(self, completion: "_Completion") -> Reply:
        choice, usage = completion.choices[0], completion.usage
        text, top = choice.message.content if choice.message else None, _top_tokens(choice)
        if fault := self._fault(completion, is_empty=not (text or top)):
            self._warn(f"sent {fault} Such a reply counts as empty, and is asked for again in the next run.")
            text, top = "", None
        elif usage is None:
            self._warn("reports no token counts, so the totals and token_budget leave it out.")
        usage = usage or _Usage(prompt_tokens=0, completion_tokens=0)
        if text and len(self._key) >= SHORTEST_SECRET:
            text = text.replace(self._key, "[key]")
        is_unfinished = choice.finish_reason == "length"
        return Reply(
            text or "", is_unfinished, top, usage.prompt_tokens, usage.completion_tokens, bool(fault)
        )

    def _fault(self, completion: "_Completion", is_empty: bool) -> str:
        choice = completion.choices[0]
        ending = f"(finish_reason {self._quote(choice.finish_reason)})"
        if error := completion.error or choice.error:
            return f"an error in place of a reply: {self._quote(_message(error))}."
        if re.search(_BROKEN_OFF, choice.finish_reason or "", re.IGNORECASE):
            return f"a reply that it filtered or broke off {ending}."
        if is_empty and choice.finish_reason == "length":
            return f"a reply without text {ending}. If the model reasons first, allow it more new tokens."
        return f"a reply without text {ending}." if is_empty else ""

    def _explain(self, error: openai.APIError) -> InputError:
        spec = self._spec
        if isinstance(error, openai.APITimeoutError):
            return self._error(
                f"timed out. Check that it runs, raise the model's timeout ({spec.timeout:g} s), or lower "
                "its max_concurrency."
            )
        if not isinstance(error, openai.APIStatusError):
            return self._error("cannot be reached. Start it, or correct the model's base_url.")
        status, body = error.status_code, error.body
        said = self._quote(_message(body))
        if status == 401:  # unquoted, since servers echo parts of the key here
            if spec.api_key_env:
                return self._error(f"refused the key in {spec.api_key_env}. Set it to a valid one.")
            return self._error("needs a key. Name the variable that holds it in the model's api_key_env.")
        if status == 429:
            return self._error(
                f"still limits requests: {said}. Check your quota, lower the model's max_concurrency, or "
                "raise its max_retries."
            )
        if status == 404:
            names = [name.replace(self._key, "[key]") for name in self._served[:20]]
            remedy = suggest(spec.name, names) if names else "Check the name, and that base_url ends in /v1."
            return self._error(f"does not serve {spec.name!r}: {said}. {remedy}")
        for reason, pattern in _REFUSALS.items():
            if re.search(pattern, str(body), re.IGNORECASE):
                refusal = Refusal(f"The server at {self.url} refused a request: {said}.")
                refusal.reason = reason
                return refusal
        remedy = "See its log, and run again." if status >= 500 else "Check the model's name and settings."
        return self._error(f"answered with HTTP {status}: {said}. {remedy}")

    def _quote(self, said: object) -> str:
        return repr(textwrap.shorten(str(said).replace(self._key, "[key]"), 200, placeholder=" ..."))

    def _error(self, text: str) -> InputError:
        return InputError(f"The server at {self.url} {text}")

    def _warn(self, text: str) -> None:
        warn(f"The server at {self.url} {text}")


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(
            f"The model's api_key_env names {variable}, which is not set. Export it before you start "
            "Jupyter or preflab."
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(f"{variable} holds a space or a character that no key has. Set it again.")
    return key


def _own_headers(key: str) -> dict[str, Any]:
    """Headers that undo those that the client takes from the environment, which are meant for OpenAI."""
    custom = [line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    names = [*custom, "OpenAI-Organization", "OpenAI-Project"]
    return {**dict.fromkeys(names, openai.omit), "Authorization": f"Bearer {key}"}


def _message(error: object) -> object:
    return error.get("message", error) if isinstance(error, dict) else error


def _top_tokens(choice: "_Choice") -> list[tuple[str, float]] | None:
    if choice.logprobs is None or not choice.logprobs.content:
        return None
    listed = choice.logprobs.content[0].top_logprobs or []
    finite = [(t.token, t.logprob) for t in listed if t.logprob is not None and math.isfinite(t.logprob)]
    return finite or None


# The parts of a reply that we use. The client's own types check nothing, and strict ones ask too much.
class _Token(BaseModel):
    token: str
    logprob: float | None = None
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    error: Any = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=0)
    completion_tokens: int = Field(0, ge=0)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    error: Any = None


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model]

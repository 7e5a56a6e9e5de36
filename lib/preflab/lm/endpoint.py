"""One OpenAI-compatible server: its key, its replies, and its failures in plain words."""

import asyncio
import os
import re
import textwrap
from dataclasses import replace
from typing import Any

import httpx2
import openai
from pydantic import BaseModel, ValidationError

from preflab.errors import InputError, suggest, warn
from preflab.lm.reply_body import Reply, ReplyBody, words_of
from preflab.lm.spec import ModelSpec

CONNECT_SECONDS = 5.0
SHORTEST_SECRET = 16  # a shorter key, such as "EMPTY", may be a word of an honest reply

# Refusals that another request can get round, as OpenAI, vLLM and llama.cpp word them. The first match holds.
_REFUSALS = {
    "too_long": r"context[ _](length|size|window)|maximum model length|prompt is too long",
    "max_tokens": r"use .?max_completion_tokens|unsupported parameter\W+max_tokens",
    "logprobs": r"log_?probs",
    "system": r"system (role|message|prompt)|support .system|roles must alternate",
}
_FILTERED = (
    r"content[ _](filter(?!_result)|policy|management policy|exists risk)|invalid_prompt|usage polic"
    r"|prohibited_content|data_inspection_failed|(was|been) flagged"
)
_OUT_OF_TOKENS = r"could not finish the message because max_tokens"  # OpenAI's, of a model still reasoning
_INVALID = (400, 422)
_NO_COMPLETION = 599  # a status of our own, for a broken body that came with 200


class Refusal(InputError):
    """The server would not take a request."""

    reason = ""  # a key of _REFUSALS, if any fits
    words = ""  # those of the server's that say what is at fault

    def names(self, field: str) -> bool:
        return re.search(rf"\b{field.replace('_', '[_ ]?')}\b", self.words, re.IGNORECASE) is not None


class _Http(openai.DefaultAsyncHttpxClient):
    """Makes a late reply a time-out and a broken one a server's error, both of which the client retries."""

    deadline: float  # the client's own time-out starts again with each byte

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        options["stream"] = False  # so that the body is read here
        try:
            async with asyncio.timeout(self.deadline):
                response = await super().send(request, **options)
        except TimeoutError:
            raise httpx2.ReadTimeout("The deadline has passed.", request=request) from None
        # What is not even the start of JSON comes from a wrong address, and would come again.
        if request.method == "POST" and response.is_success and response.content.lstrip()[:1] in b"{":
            try:
                ReplyBody.model_validate_json(response.content)
            except ValidationError:
                response.status_code = _NO_COMPLETION
        return response


class Endpoint:
    """Errors are raised outside `except`, for the client's own may hold the key and tracebacks are saved."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._key = _read_key(spec.api_key_env) if spec.api_key_env else "no-key"
        self._secrets = [self._key]
        self.extra_body = self._with_keys(spec.extra_body)
        # Our own also because the one that the client would make closes itself on whichever loop collects it.
        http = _Http()
        http.deadline = spec.timeout
        self._served: list[str] = []
        self._client = openai.AsyncOpenAI(
            api_key=self._key,
            base_url=spec.base_url,
            max_retries=spec.max_retries,
            timeout=openai.Timeout(spec.timeout, connect=min(spec.timeout, CONNECT_SECONDS)),
            default_headers=_own_headers(self._key) if spec.base_url else None,
            http_client=http,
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
                self.warn(f"lists only {self._quote(self._served[0])}, not {self._spec.name!r}.")
            return
        raise failure

    async def complete(self, request: dict[str, Any]) -> Reply:
        create = self._client.chat.completions.with_raw_response.create
        try:
            response = await create(model=self._spec.name, messages=request["messages"], extra_body=request)
            body = ReplyBody.model_validate_json(response.content)
        except openai.APIError as error:
            if reply := self._in_place_of_reply(error):
                return reply
            failure = self._explain(error)
        except ValidationError:
            failure = self._no_completion(response.text)
        else:
            reply = body.read(self._quote)
            if body.usage is None and not reply.fault:
                self.warn("reports no token counts, so the totals and token_budget leave it out.")
            text, reasoning = (self._hide(x, SHORTEST_SECRET) for x in (reply.text, reply.reasoning))
            return replace(reply, text=text, reasoning=reasoning)
        raise failure

    def warn(self, text: str) -> None:
        warn(f"The server at {self.url} {text}")

    def _with_keys(self, value: Any) -> Any:
        """With each `name_env: VARIABLE` as `name`, holding that variable's key."""
        if isinstance(value, list):
            return list(map(self._with_keys, value))
        if not isinstance(value, dict):
            return value
        keys = {x.removesuffix("_env"): _read_key(str(value[x]), x) for x in value if x.endswith("_env")}
        self._secrets += keys.values()
        return {x: self._with_keys(item) for x, item in value.items() if not x.endswith("_env")} | keys

    def _in_place_of_reply(self, error: openai.APIError) -> Reply | None:
        """For an error that concerns one prompt only, and so must not end the run."""
        if getattr(error, "status_code", None) not in (*_INVALID, 403, 451, _NO_COMPLETION):
            return None
        if getattr(error, "status_code", None) == _NO_COMPLETION and isinstance(error.body, str):
            return None  # half a body, whose words are the model's
        # Without the prompt, which a server may echo.
        said = re.split(r"""['"]input['"]:""", str(error.body))[0]
        if re.search(_FILTERED, said, re.IGNORECASE):
            fault = f"its content filter's refusal: {self._quote(words_of(error.body))}."
            return Reply(fault=fault, is_refused=True)
        is_cut = re.search(_OUT_OF_TOKENS, said, re.IGNORECASE)
        return Reply(has_thought=True, is_unfinished=True) if is_cut else None

    def _no_completion(self, body: str) -> InputError:
        return self._error(f"sent no chat completion, but {self._quote(body)}. Check base_url, or run again.")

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
        said = self._quote(words_of(body))
        if status == _NO_COMPLETION:
            return self._no_completion(error.response.text)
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
            names = [self._hide(name) for name in self._served[:20]]
            remedy = suggest(spec.name, names) if names else "Check the name, and that base_url ends in /v1."
            return self._error(f"does not serve {spec.name!r}: {said}. {remedy}")
        reason = next((x for x, words in _REFUSALS.items() if re.search(words, str(body), re.IGNORECASE)), "")
        remedy = "See its log, and run again." if status >= 500 else "Check the model's name and settings."
        text = f"refused a request: {said}." if reason else f"answered with HTTP {status}: {said}. {remedy}"
        if not reason and status not in _INVALID:
            return self._error(text)
        refusal = Refusal(f"The server at {self.url} {text}")
        refusal.reason, refusal.words = reason, self._hide(_blame(body))
        return refusal

    def _hide(self, text: str, shortest: int = 0) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]") if len(secret) >= shortest else text
        return text

    def _quote(self, said: object) -> str:
        return repr(textwrap.shorten(self._hide(str(said)), 200, placeholder=" ..."))

    def _error(self, text: str) -> InputError:
        return InputError(f"The server at {self.url} {text}")


def _read_key(variable: str, field: str = "api_key_env") -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(
            f"The model's {field} names {variable}, which is not set. Export it before you start "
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


def _blame(body: object) -> str:
    """A server's complaint, less the request that pydantic's errors repeat."""
    if places := re.findall(r"""\bloc\W+[\[(]([^\])]*)[\])]\W+(?:msg\W+([^'"]*))?""", str(body)):
        return " ".join(" ".join(place) for place in places)
    return f"{words_of(body)} {body.get('param') or '' if isinstance(body, dict) else ''}"


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model]

"""A model behind an OpenAI-compatible server, asked a few requests at a time."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from preflab.errors import InputError
from preflab.lm.backend import FAILED, Answer, Answers, Messages, fold_system, without_oldest
from preflab.lm.endpoint import Endpoint, Refusal, Reply
from preflab.lm.menu import Menu
from preflab.lm.spec import ModelSpec
from preflab.protocols import Prompt

TOP_LOGPROBS = 20  # the most that OpenAI allows, and vLLM by default
PARSE_TEMPERATURES = (0.0, 1.0, 1.0)  # one for each try at a readable reply
PARSE_TOKENS = 16
T = TypeVar("T")


@dataclass
class _Account:
    """What one answer has cost, and what befell it, over all its requests."""

    prompt_tokens: int = 0
    reply_tokens: int = 0
    remarks: set[str] = field(default_factory=set)

    def close(self, value: str | list[float]) -> Answer:
        return Answer(value, self.prompt_tokens, self.reply_tokens, sorted(self.remarks))


class ServerBackend:
    def __init__(self, spec: ModelSpec) -> None:
        if spec.max_prompt_tokens is not None:
            raise InputError(
                "The model's max_prompt_tokens is for a local model, whose tokenizer is at hand. On a "
                "server, prompts are shortened when it finds them too long."
            )
        self.batch_size = max(spec.batch_size, spec.max_concurrency)
        self._spec = spec
        self._endpoint = Endpoint(spec)
        self._is_greeted = False
        # Learned from the server's refusals.
        self._takes_system = self._gives_logprobs = True
        self._limit_name = "max_tokens"  # some servers ignore its successor, and would write without end

    def identity(self) -> dict[str, Any]:
        return {
            "base_url": self._endpoint.url,
            "name": self._spec.name,
            "allow_parsed_scores": self._spec.allow_parsed_scores,
        }

    def generate(self, prompts: Sequence[Prompt]) -> Answers:
        return self._run(map(self._generate, prompts))

    def score(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]], raw: bool) -> Answers:
        if raw:
            raise InputError('Servers give no raw logits. Use score="log_likelihood", or a local model.')
        menus = [Menu(own) for own in options]
        return self._run(map(self._score, prompts, menus))

    def _run(self, jobs: Iterable[Coroutine[Any, Any, Answer]]) -> Answers:
        if not self._is_greeted:  # not sooner, so that a run whose answers are all cached needs no server
            list(as_finished([self._endpoint.greet()], 1))
            self._is_greeted = True
        yield from as_finished(jobs, self._spec.max_concurrency)

    async def _generate(self, prompt: Prompt) -> Answer:
        account = _Account()
        sampling = {"temperature": prompt.temperature, "top_p": prompt.top_p, "seed": int(prompt.seed)}
        reply = await self._ask(account, prompt.messages, prompt.max_new_tokens, **sampling)
        if reply.is_unfinished:
            account.remarks.add("unfinished")
        return account.close(reply.text)

    async def _score(self, prompt: Prompt, menu: Menu) -> Answer:
        account = _Account(remarks={"lettered"} if menu.is_lettered else set())
        messages = menu.put(prompt.messages) if menu.is_lettered else prompt.messages
        top = await self._first_tokens(account, messages) if self._gives_logprobs else None
        if top is not None:
            scores = menu.score_tokens(top)
        elif FAILED in account.remarks:
            scores = None
        else:
            scores = await self._parse(account, menu.put(prompt.messages), menu)
        if scores is None:
            account.remarks.add("unscored")
        return account.close(scores or menu.equal_scores())

    async def _first_tokens(self, account: _Account, messages: Messages) -> list[tuple[str, float]] | None:
        """None where the reply fails, or the server gives no log-probabilities and the user allows that."""
        # Some servers report probabilities after temperature and top_p, which 1 leaves as they are.
        settings = {"temperature": 1.0, "top_p": 1.0, "seed": 0, "top_logprobs": TOP_LOGPROBS}
        try:
            top = (await self._ask(account, messages, 1, logprobs=True, **settings)).top
            cause = f"The server at {self._endpoint.url} sent no log-probabilities."
        except Refusal as refusal:
            if refusal.reason != "logprobs":
                raise
            top, cause = None, str(refusal)
        if top is None and FAILED not in account.remarks:
            if not self._spec.allow_parsed_scores:
                raise InputError(
                    f"{cause} To score options from its replies instead, set the model's "
                    "allow_parsed_scores to true."
                )
            self._gives_logprobs = False
        return top

    async def _parse(self, account: _Account, messages: Messages, menu: Menu) -> list[float] | None:
        account.remarks.add("parsed")
        for seed, temperature in enumerate(PARSE_TEMPERATURES):
            reply = await self._ask(account, messages, PARSE_TOKENS, temperature=temperature, seed=seed)
            if (scores := menu.score_reply(reply.text)) or reply.has_failed:
                return scores
        return None

    async def _ask(self, account: _Account, messages: Messages, limit: int, **settings: Any) -> Reply:
        """One reply, with the request changed for as long as that can get round a refusal."""
        has_system = messages[0]["role"] == "system"
        folds, limit_name = has_system and not self._takes_system, self._limit_name
        while True:
            sent = fold_system(messages) if folds else messages
            chat = [{"role": message["role"], "content": message["content"]} for message in sent]
            try:
                reply = await self._endpoint.complete(messages=chat, **{limit_name: limit}, **settings)
                break
            except Refusal as refusal:
                if refusal.reason == "too_long":
                    if (shorter := without_oldest(messages)) is None:
                        raise InputError(
                            f"A prompt is too long even without its examples and history. {refusal} Shorten "
                            "it, ask for fewer new tokens, or give the server a longer context."
                        ) from None
                    messages = shorter
                    account.remarks.add("dropped")
                elif refusal.reason == "system" and has_system and not folds:
                    folds = True
                elif refusal.reason == "max_tokens" and limit_name == "max_tokens":
                    limit_name = self._limit_name = "max_completion_tokens"
                else:
                    raise
        if folds:
            self._takes_system = False
            account.remarks.add("folded")
        if reply.has_failed:
            account.remarks.add(FAILED)
        account.prompt_tokens += reply.prompt_tokens
        account.reply_tokens += reply.reply_tokens
        return reply


@cache
def _loop() -> asyncio.AbstractEventLoop:
    # In a thread of its own, because a Jupyter kernel's thread already runs one.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="preflab-requests", daemon=True).start()
    return loop


def as_finished(jobs: Iterable[Coroutine[Any, Any, T]], limit: int) -> Iterator[tuple[int, T]]:
    """Each job's index and result. After a failure none starts, and those under way are yielded first."""
    waiting = enumerate(jobs)
    running: dict[Future[T], int] = {}
    failure: BaseException | None = None
    try:
        while True:
            for index, job in islice(waiting, 0 if failure else limit - len(running)):
                running[asyncio.run_coroutine_threadsafe(job, _loop())] = index
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                if error := future.exception():
                    failure = failure or error
                else:
                    yield index, future.result()
    finally:
        for future in running:  # after Ctrl-C, which so ends their retries too
            future.cancel()
    if failure:
        raise failure

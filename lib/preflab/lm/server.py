"""A model behind an OpenAI-compatible server, asked a few requests at a time."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from preflab.errors import InputError
from preflab.lm.backend import FAILED, REFUSED, Answer, Answers, Messages, without_oldest
from preflab.lm.dialect import NO_THINKING, SAMPLING, TOP_LOGPROBS, USUAL_CAP, Dialect
from preflab.lm.endpoint import Endpoint, Refusal
from preflab.lm.menu import Menu
from preflab.lm.reply_body import Reply
from preflab.lm.spec import ModelSpec
from preflab.protocols import Prompt

PARSE_TEMPERATURES = (0.0, 1.0, 1.0)  # one for each try at a readable reply
PARSE_TOKENS = 16
MIN_REASONING_TOKENS = 256  # in a full context, history goes before reasoning has fewer
_LIMITS = ("max_tokens", "max_completion_tokens")
T = TypeVar("T")


@dataclass
class _Account:
    """What one answer has cost, and what befell it, over all its requests."""

    prompt_tokens: int = 0
    reply_tokens: int = 0
    remarks: set[str] = field(default_factory=set)
    reasoning: str = ""

    def close(self, value: str | list[float]) -> Answer:
        return Answer(value, self.prompt_tokens, self.reply_tokens, sorted(self.remarks), self.reasoning)


class ServerBackend:
    """A model is found to think by its first replies, which are asked for again if they were cut off."""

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
        # Learned from the server's refusals and replies.
        self._dialect = Dialect(self._endpoint.extra_body)
        self._gives_logprobs = self._lists_logprobs = self._can_skip_thinking = True
        self._thinks = self.template_opens = spec.thinking is True

    def identity(self) -> dict[str, Any]:
        return {
            "base_url": self._endpoint.url,
            "name": self._spec.name,
            "allow_parsed_scores": self._spec.allow_parsed_scores,
            **self._spec.reply_options,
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
        sampling = _sampling(prompt.temperature, prompt.seed, prompt.top_p)
        reply = await self._ask(account, prompt.messages, prompt.max_new_tokens, sampling)
        if reply.is_unfinished:
            account.remarks.add("unfinished")
        return account.close(reply.text)

    async def _score(self, prompt: Prompt, menu: Menu) -> Answer:
        account = _Account(remarks={"lettered"} if menu.is_lettered else set())
        top = await self._first_tokens(account, prompt.messages, menu) if self._gives_logprobs else None
        if top is not None:
            scores = menu.score_tokens(top)
        elif account.remarks & {FAILED, "unanswered"}:
            scores = None
        else:
            scores = await self._parse(account, menu.put(prompt.messages), menu)
        if scores is None:
            account.remarks.add("unscored")
        return account.close(scores or menu.equal_scores())

    async def _first_tokens(
        self, account: _Account, messages: Messages, menu: Menu
    ) -> list[tuple[str, float]] | None:
        """None where no answer comes, or the server gives no log-probabilities and the user allows that."""
        try:
            was_listed = self._lists_logprobs
            reply = await self._start_of_answer(account, messages, menu)
            if reply.top and not reply.n_listed:
                self._lists_logprobs = False
                if was_listed:  # the one token that it gave was drawn at random
                    reply = await self._start_of_answer(account, messages, menu)
            # A list may be short, or hold tokens of no chance, because it has all that have any.
            top = reply.top
            if top and (not reply.n_listed or USUAL_CAP <= len(top) == reply.n_listed < TOP_LOGPROBS):
                account.remarks.add("few_logprobs")
            cause = f"The server at {self._endpoint.url} sent no log-probabilities."
        except Refusal as refusal:
            if refusal.reason != "logprobs":
                raise
            top, cause = None, str(refusal)
        if top is None and not account.remarks & {FAILED, "unanswered"}:
            if not self._spec.allow_parsed_scores:
                raise InputError(
                    f"{cause} To score options from its replies instead, set the model's "
                    "allow_parsed_scores to true."
                )
            self._gives_logprobs = False
        return top

    async def _start_of_answer(self, account: _Account, messages: Messages, menu: Menu) -> Reply:
        """One token: as the model gives it, or with its thinking off, or else after its reasoning."""
        # Some servers report probabilities after temperature and top_p, which 1 leaves as they are.
        sampling = {"temperature": 1.0, "top_p": 1.0} if self._lists_logprobs else {"temperature": 0.0}
        settings = sampling | {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        asked = menu.put(messages) if menu.is_lettered else messages
        if not self._thinks:
            reply = await self._send(account, asked, 1, 0, settings)
            if not reply.may_have_thought:
                return self._accept(account, reply)
        if self._can_skip_thinking and self._spec.thinking is not False:
            reply = await self._send(account, asked, 1, 0, settings | NO_THINKING)
            if reply.may_have_thought:
                self._can_skip_thinking = False
            # Reasoning that the template opened has no mark, so only a label shows that there is none.
            elif not (self.template_opens and reply.top) or menu.is_led_by_label(reply.top):
                account.remarks.add("direct")
                return self._accept(account, reply)
        return await self._ask(account, menu.put(messages), PARSE_TOKENS, settings | {"seed": 0})

    async def _parse(self, account: _Account, messages: Messages, menu: Menu) -> list[float] | None:
        account.remarks.add("parsed")
        for seed, temperature in enumerate(PARSE_TEMPERATURES):
            reply = await self._ask(account, messages, PARSE_TOKENS, _sampling(temperature, seed))
            if (scores := menu.score_reply(reply.text)) or not reply.text:
                return scores
        return None

    async def _ask(
        self, account: _Account, messages: Messages, limit: int, settings: dict[str, Any]
    ) -> Reply:
        """A reply of `limit` tokens, with room for reasoning as soon as the model is seen to think."""
        allowed = self._spec.max_reasoning_tokens
        extra = allowed * self._thinks
        reply = await self._send(account, messages, limit, extra, settings)
        if extra < allowed and reply.is_unfinished and (reply.may_have_thought or self.template_opens):
            reply = await self._send(account, messages, limit, allowed, settings)
        if self.template_opens and reply.is_unfinished and reply.text and not reply.has_thought:
            reply = replace(reply, text="", top=None, reasoning=reply.text, has_thought=True)
        return self._accept(account, reply)

    def _accept(self, account: _Account, reply: Reply) -> Reply:
        """Note what befell the reply that an answer rests on."""
        account.reasoning = reply.reasoning
        if reply.fault:
            self._endpoint.warn(
                f"sent {reply.fault} Such a reply counts as empty, and is asked for again in the next run."
            )
            account.remarks |= {FAILED, REFUSED} if reply.is_refused else {FAILED}
        elif reply.has_thought:
            account.remarks.add("reasoned" if reply.text else "unanswered")
            if self._spec.thinking is False:
                self._endpoint.warn(f"lets {self._spec.name!r} reason, though its thinking is false.")
        return reply

    async def _send(
        self, account: _Account, messages: Messages, limit: int, extra: int, settings: dict[str, Any]
    ) -> Reply:
        """One reply, with the request changed for as long as that can get round a refusal."""
        if self._spec.thinking is False:
            settings = settings | NO_THINKING
        elif self._spec.thinking:
            settings = {"chat_template_kwargs": {"enable_thinking": True}} | settings
        # A copy, as only a request that is then answered shows that a refusal was understood.
        dialect = replace(self._dialect, refused=set(self._dialect.refused))
        while True:
            request = dialect.request(messages, limit + extra, settings)
            try:
                reply = await self._endpoint.complete(request)
                break
            except Refusal as refusal:
                is_too_long = refusal.reason == "too_long"
                is_capped = not refusal.reason and any(map(refusal.names, _LIMITS))
                if not is_too_long and dialect.learn(refusal, request):
                    continue
                if (is_too_long or is_capped) and extra >= 2 * MIN_REASONING_TOKENS:
                    extra //= 2
                elif not is_too_long:
                    raise
                elif (shorter := without_oldest(messages)) is not None:
                    messages = shorter
                    account.remarks.add("dropped")
                else:
                    raise InputError(
                        f"A prompt is too long even without its examples and history. {refusal} Shorten "
                        "it, ask for fewer new tokens, or give the server a longer context."
                    ) from None
        self._dialect.refused |= dialect.refused
        self._thinks |= reply.has_thought
        self.template_opens |= reply.is_opened_by_template and reply.has_thought
        self._note_changes(account, messages, settings, request)
        account.prompt_tokens += reply.prompt_tokens
        account.reply_tokens += reply.reply_tokens
        return reply

    def _note_changes(
        self, account: _Account, messages: Messages, settings: dict[str, Any], request: dict[str, Any]
    ) -> None:
        if request["messages"][0]["role"] != messages[0]["role"]:
            account.remarks.add("folded")
        if "max_tokens" not in request:
            account.remarks.add("no_max_tokens")
        if request.get("top_logprobs", TOP_LOGPROBS) < TOP_LOGPROBS:
            account.remarks.add("few_logprobs")
        for name in (settings.keys() & SAMPLING) - request.keys():
            account.remarks.add(f"no_{name}")
            # Such servers have 1 as their own temperature and top_p.
            if name not in self._spec.extra_body and (name == "seed" or settings[name] != 1):
                asked = "a seed" if name == "seed" else f"{name} {settings[name]:g}"
                self._endpoint.warn(f"does not take {asked}, so it samples in its own way.")


def _sampling(temperature: float, seed: int, top_p: float = 1.0) -> dict[str, Any]:
    """Greedy decoding needs no more. A sample needs top_p even at 1: llama.cpp and vLLM have their own."""
    return {"temperature": temperature} | ({"top_p": top_p, "seed": int(seed)} if temperature else {})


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

"""The LanguageModel that users get: a backend behind the run's cache."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from preflab.errors import InputError, check_range
from preflab.lm.answer_cache import AnswerCache, request_key
from preflab.lm.backend import Answer, Answers, Backend
from preflab.protocols import Completion, Prompt

Options = Sequence[Sequence[str]]


class CachedModel:
    def __init__(self, name: str, backend: Backend, cache: AnswerCache) -> None:
        self.name = name
        self.backend = backend
        self._cache = cache

    def __repr__(self) -> str:
        return f"<LanguageModel {self.name}>"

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
            Completion(text=str(a.value), prompt_tokens=a.prompt_tokens, reply_tokens=a.reply_tokens)
            for a in answers
        ]

    def score(self, prompts: Sequence[Prompt], options: Options) -> list[np.ndarray]:
        return self._score(prompts, options, raw=False)

    def mean_logits(self, prompts: Sequence[Prompt], options: Options) -> list[np.ndarray]:
        """For each option, the mean raw logit of its tokens. That is no likelihood."""
        return self._score(prompts, options, raw=True)

    def fits(self, prompt: Prompt) -> bool:
        """Whether the prompt and its reply fit without a cut to its text. A server refuses by itself."""
        encoder = getattr(self.backend, "encoder", None)
        return not encoder or "cut" not in encoder.encode(prompt.messages, prompt.max_new_tokens).remarks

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

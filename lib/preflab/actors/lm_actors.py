"""The language actors by name, made only if they play."""

from collections.abc import Callable
from functools import cache

from preflab.actors.chat import ChatActor
from preflab.actors.logit import LogitActor, Score
from preflab.actors.prompt_files import Wording
from preflab.files import StrPath
from preflab.protocols import Actor, LanguageModel


def language_actors(
    open_model: Callable[[], LanguageModel],
    *,
    action_temp: float | None = None,
    score: Score = "logit",
    fewshot: int = 4,
    cot: bool = False,
    history: int | None = None,
    max_new_tokens: int = 200,
    n_retries: int = 2,
    prompts: StrPath | None = None,
) -> dict[str, Callable[[], Actor]]:
    """For `make_mixture`'s `named`. Each actor is made once, so that all tasks share its batches."""

    @cache
    def logit() -> Actor:
        wording = Wording.read(prompts)
        return LogitActor(open_model(), wording, score, 1.0 if action_temp is None else action_temp)

    @cache
    def chat() -> Actor:
        wording, temperature = Wording.read(prompts), 0.7 if action_temp is None else action_temp
        recent = history or 0
        return ChatActor(open_model(), wording, fewshot, cot, recent, temperature, max_new_tokens, n_retries)

    return {"logit": logit, "chat": chat}

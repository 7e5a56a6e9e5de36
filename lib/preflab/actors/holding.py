"""Holding a model to the admissible actions: each possible final answer is scored, and one is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from preflab.actors.basic import draw
from preflab.errors import check_choice
from preflab.lm.backend import Messages, said
from preflab.protocols import Completion, Decision, LanguageModel, Prompt

FinalAnswer = Literal["auto", "held", "free"]


def is_held(final_answer: FinalAnswer, model: LanguageModel) -> bool:
    check_choice("final_answer", final_answer, get_args(FinalAnswer))
    return getattr(model, "is_local", False) if final_answer == "auto" else final_answer == "held"


def softmax(scores: np.ndarray, temperature: float) -> np.ndarray:
    """At temperature 0, the best share alike."""
    weights = np.exp((scores - scores.max()) / temperature) if temperature else scores == scores.max()
    return weights / weights.sum()


class Option(NamedTuple):
    label: str
    action: Any
    opening: str  # as much of the answer as tells it from the others
    answer: str


@dataclass(frozen=True, kw_only=True)
class Undecided:
    """A `decision` that lacks its action. Where the model has made an `attempt`, it gets the `request`."""

    decision: Decision
    chat: Messages
    options: Sequence[Option]
    attempt: Completion | None
    request: str
    temperature: float
    rng: np.random.Generator

    @property
    def prompt(self) -> Prompt:
        if self.attempt is None:
            return Prompt(messages=self.chat)
        so_far = f"{self.attempt.reasoning}\n{self.attempt.text}".strip()
        return Prompt(messages=[*self.chat, *said(assistant=so_far, user=self.request)])

    def decide(self, scores: np.ndarray) -> Decision:
        option = self.options[draw(softmax(scores, self.temperature), self.rng)]
        chances = softmax(scores, self.temperature or 1)
        return replace(
            self.decision,
            action=option.action,
            reply="\n---\n".join(filter(None, [self.decision.reply, option.answer])),
            probabilities={own.label: chance for own, chance in zip(self.options, chances, strict=True)},
            messages=[*self.chat, *said(assistant=f"{self.reason}\n{option.answer}".strip())],
            is_held=True,
        )

    @property
    def reason(self) -> str:
        return "" if self.attempt is None or self.attempt.is_cut_off else self.attempt.text


def settle(model: LanguageModel, items: Sequence[Decision | Undecided]) -> list[Decision]:
    waiting = [item for item in items if isinstance(item, Undecided)]
    openings = [[option.opening for option in item.options] for item in waiting]
    scores = iter(model.score([item.prompt for item in waiting], openings) if waiting else [])
    return [item.decide(np.asarray(next(scores))) if isinstance(item, Undecided) else item for item in items]

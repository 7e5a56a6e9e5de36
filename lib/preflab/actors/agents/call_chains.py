"""Chains of model calls, written one episode at a time and asked in batches.

A routine is a generator that yields prompts, is sent their replies, and returns its result.
"""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from preflab.lm.reasoning import replies_of
from preflab.protocols import Completion, LanguageModel, Prompt

Result = TypeVar("Result")
Routine = Generator[list[Prompt], list[Completion], Result]


def side_by_side(routines: Sequence[Routine[Result]]) -> Routine[list[Result]]:
    results: dict[int, Result] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(routines)))
    while True:
        asked = {}
        for index, own in replies.items():
            try:
                asked[index] = routines[index].send(own)
            except StopIteration as end:
                results[index] = end.value
        if not asked:
            return [results[index] for index in range(len(routines))]
        answers = iter((yield [prompt for own in asked.values() for prompt in own]))
        replies = {index: [next(answers) for _ in own] for index, own in asked.items()}


def complete(routine: Routine[Result], model: LanguageModel) -> Result:
    replies: Any = None
    while True:
        try:
            prompts = routine.send(replies)
        except StopIteration as end:
            return end.value
        replies = replies_of(model, prompts)

"""What local models and servers have in common, below the cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import Template
from typing import Any, Protocol

import numpy as np

from preflab.errors import InputError
from preflab.protocols import Prompt

Messages = Sequence[Mapping[str, str]]

# What may befall a request, and how the report words it.
REMARKS = {
    "dropped": "were too long, and lost their oldest examples or history",
    "cut": "were too long even alone, and lost the middle of their text",
    "folded": "had their system message folded into the first user message, as the model takes none",
    "unfinished": "got a reply that max_new_tokens cut short",
    "lettered": "had their options scored as the letters of a menu, as servers score only one token",
    "parsed": "were scored from a parsed reply, as the server gave no log-probabilities",
    "unscored": "got an answer that favours none of the options",
    "reasoned": "got reasoning before the answer",
    "unanswered": "were cut off while reasoning, and got no answer: raise the model's max_reasoning_tokens",
    "direct": "were scored with the model's thinking switched off",
    "no_temperature": "went without their temperature, which the server does not take",
    "no_top_p": "went without their top_p, which the server does not take",
    "no_seed": "went without their seed, which the server does not take",
    "no_max_tokens": "had max_completion_tokens in place of max_tokens, which the server does not take",
    "few_logprobs": "were scored from fewer than 20 likeliest tokens, as the server gives no more",
}
REFUSED = "refused"  # beside FAILED: by a content filter
FAILED = "failed"  # the answer only stands in for one: an empty reply, or equal scores


@dataclass(frozen=True)
class Answer:
    value: str | list[float]  # a reply, or a score for each option
    prompt_tokens: int = 0
    reply_tokens: int = 0
    remarks: Sequence[str] = ()  # keys of REMARKS, FAILED or REFUSED
    reasoning: str = ""


# Each with its request's index. Answers that were paid for are yielded before any error is raised.
Answers = Iterator[tuple[int, Answer]]


class Backend(Protocol):
    batch_size: int  # the most requests that one call is given

    def identity(self) -> dict[str, Any]:
        """All that affects an answer, but the request. It holds no key."""

    def generate(self, prompts: Sequence[Prompt]) -> Answers: ...

    def score(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]], raw: bool) -> Answers:
        """Log-likelihoods or, with `raw`, the mean logit of each option's tokens."""


def said(**turns: str) -> list[dict[str, str]]:
    """Messages from their text by role, in the order given: `said(system=rules, user=question)`."""
    return [{"role": role, "content": content} for role, content in turns.items()]


def fill_template(template: str, /, **values: object) -> str:
    """A prompt's text, with each `$name` replaced by its value."""
    try:
        return Template(template).substitute(values)
    except (KeyError, ValueError) as error:
        names = ", ".join(f"${name}" for name in values) or "nothing"
        raise InputError(
            f"prompts: the text {template!r:.60} may name only {names}, and needs $$ for a dollar sign "
            f"({error})."
        ) from error


def without_oldest(messages: Messages) -> Messages | None:
    """The chat less its oldest exchange. None where only the system message and the last are left."""
    start = int(messages[0]["role"] == "system")
    later = [index for index in range(start + 1, len(messages)) if messages[index]["role"] == "user"]
    return [*messages[:start], *messages[later[0] :]] if later else None


def fold_system(messages: Messages) -> Messages:
    """The chat with its system message at the head of the first user message."""
    system, *rest = messages
    if system["role"] != "system":
        return messages
    if not rest or rest[0]["role"] != "user":
        return [*said(user=system["content"]), *rest]
    return [*said(user=f"{system['content']}\n\n{rest[0]['content']}"), *rest[1:]]


def transcript(messages: Messages) -> str:
    return "\n\n".join(f"{message['role'].capitalize()}: {message['content']}" for message in messages)


def rewards_of(reward: Callable[..., Any], chats: Sequence[Messages]) -> np.ndarray:
    """What a reward, perhaps a user's own, gives each chat's last message."""
    rewards = np.asarray(reward(chats), dtype=float)
    if rewards.shape != (len(chats),) or not np.isfinite(rewards).all():
        raise InputError(f"The reward must be a finite number for each of {len(chats)} replies: {rewards}")
    return rewards

"""Telling a thinking model's reasoning from its answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from preflab.protocols import Completion, LanguageModel, Prompt

# What opens reasoning, and what closes it: in most models, in Mistral's, and in Gemma's.
MARKS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<|channel>thought": "<channel|>"}
_CLOSING = "|".join(map(re.escape, MARKS.values()))
# A closing mark in quotes, or within a sentence, closes nothing.
_MENTION = re.compile(rf"""[ `'"(](?:{_CLOSING})(?:[`'"),.]| [a-z])""")
# gpt-oss writes in channels, of which only the final one is the answer.
_CHANNEL = "<|channel|>"
_FINAL = re.compile(r"<\|channel\|>final.*?<\|message\|>")
_HEADER = re.compile(r"<\|start\|>\w*|<\|channel\|>.*?(?:<\|message\|>|$)|<\|(?:end|return|call)\|>")
# The same, from a server that leaves special tokens out.
_BARE_CHANNELS = re.compile(r"analysis(?=[A-Z]|.*assistantfinal)(.*?)(?:assistantfinal(.*))?", re.DOTALL)


def split_reasoning(text: str) -> tuple[str, str] | None:
    """The reasoning and the answer, which is empty if the reasoning never ends. None for a plain reply."""
    text = text.lstrip()
    if text.startswith(_CHANNEL):
        reasoning, *final = _FINAL.split(text, maxsplit=1)
        return _HEADER.sub("\n", reasoning).strip(), _HEADER.sub("", "".join(final)).strip()
    if bare := _BARE_CHANNELS.fullmatch(text):
        return bare[1].strip(), (bare[2] or "").strip()
    for opening, closing in MARKS.items():
        if text.startswith(opening):
            reasoning, _, answer = text.removeprefix(opening).partition(closing)
            return reasoning.strip(), answer.strip()
    return None


def left_open(prompt: str) -> str:
    """The mark with which a template has begun the model's reasoning for it, if any."""
    return next((opening for opening in MARKS if prompt.rstrip().endswith(opening)), "")


def missing_mark(reply: str) -> str:
    """Where the prompt cannot be seen: the opening mark of reasoning that a reply only closes, if any."""
    reply = _MENTION.sub("", reply)
    lone = (x for x, closing in MARKS.items() if closing in reply and x not in reply.partition(closing)[0])
    return next(lone, "")


def replies_of(model: LanguageModel, prompts: Sequence[Prompt]) -> list[Completion]:
    """With the reasoning apart, also where a user's own model leaves it in the text."""
    replies = []
    for given in model.generate(prompts):
        reply = given if isinstance(given, Completion) else Completion(text=given.text)
        if not reply.reasoning and (parts := split_reasoning(reply.text)):
            reply = replace(reply, reasoning=parts[0], text=parts[1])
        replies.append(reply)
    return replies

"""A model's chat template: the same on any day, and with or without room for the model to think."""

from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from preflab.lm.backend import Messages, said
from preflab.lm.reasoning import MARKS, left_open

TODAY = datetime(2024, 7, 26)  # what Llama's templates say where they have no clock
# Takes the place of transformers' clock. A macro, because a template can be handed data but no function.
_FIELDS = "".join(f"|replace('%{code}', '{TODAY:%{code}}')" for code in "YymdBbAaHIMSp")
_STOPPED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format|replace('%-', '%')" + _FIELDS + " }}{% endmacro %}\n"
)
_QUESTION, _ANSWER = said(user="?"), "preflab"


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def prompt(self, messages: Messages, thinking: bool | None) -> str:
        """Up to the model's turn. With `thinking` false, up to the first word of its answer."""
        text = self._apply(messages, thinking, add_generation_prompt=True)
        return text + self.lead_in if thinking is False else text

    @property
    def is_dated(self) -> bool:
        return "strftime_now" in str(self._tokenizer.chat_template)

    @cached_property
    def thinks(self) -> bool:
        """Whether the model is expected to write something before its answer."""
        if self._tokenizer.chat_template is None:
            return False
        try:
            return self.prompt(_QUESTION, None) != self.prompt(_QUESTION, False)
        except TemplateError:
            return False

    @cached_property
    def lead_in(self) -> str:
        """What comes before an answer in a template that has no switch, such as gpt-oss's final channel."""
        try:
            prompt = self._apply(_QUESTION, False, add_generation_prompt=True)
            whole = self._apply(_QUESTION + said(assistant=_ANSWER), False, add_generation_prompt=False)
        except TemplateError:
            return ""
        between = whole.rpartition(_ANSWER)[0][len(prompt) :] if whole.startswith(prompt) else ""
        if opening := left_open(prompt):
            return between if MARKS[opening] in between else f"\n{MARKS[opening]}\n\n"
        # Some models that never think have a template that writes empty reasoning into past turns.
        is_idle = between.lstrip().startswith(tuple(MARKS))
        return between if between.strip() and not is_idle else ""

    def _apply(self, messages: Messages, thinking: bool | None, **options: Any) -> str:
        if thinking is not None:
            options["enable_thinking"] = thinking
        if self.is_dated:
            options["chat_template"] = _STOPPED_CLOCK + self._tokenizer.get_chat_template()
        return self._tokenizer.apply_chat_template([dict(x) for x in messages], tokenize=False, **options)

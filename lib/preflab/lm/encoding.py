"""From chats and options to the tokens of one model, within its context."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from preflab.errors import InputError
from preflab.lm.backend import Messages, fold_system, transcript, without_oldest
from preflab.lm.chat_template import ChatTemplate
from preflab.lm.reasoning import left_open, split_reasoning

MIN_PROMPT_TOKENS = 16
# A tokenizer that knows no limit gives a huge one.
_NO_LIMIT = 10**9


@dataclass(frozen=True)
class Encoded:
    text: str
    tokens: list[int]
    remarks: tuple[str, ...]


class ChatEncoder:
    def __init__(
        self,
        tokenizer: Any,
        config: Any,
        max_prompt_tokens: int | None,
        thinking: bool | None = None,
        template: ChatTemplate | None = None,
    ) -> None:
        self.tokenizer, self.template = tokenizer, template or ChatTemplate(tokenizer)
        self.thinking = thinking  # in replies that the model writes
        self.is_seq2seq = config.is_encoder_decoder
        self.has_template = tokenizer.chat_template is not None
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._context = positions or min(tokenizer.model_max_length, _NO_LIMIT)
        if self.is_seq2seq and not positions:  # relative positions: the user may go past what it trained on
            self._context = max_prompt_tokens or self._context
        self._limit = max_prompt_tokens or _NO_LIMIT

    def encode(self, messages: Messages, n_reply_tokens: int, thinking: bool | None = False) -> Encoded:
        """A prompt that leaves room for the reply: old exchanges go first, and then its middle.

        Without `thinking` it ends where the answer begins, as scoring and training need.
        """
        room = min(self._limit, self._context - (0 if self.is_seq2seq else n_reply_tokens))
        if room < MIN_PROMPT_TOKENS:
            raise InputError(
                f"A reply of {n_reply_tokens:,} tokens leaves no room for a prompt in the model's "
                f"{self._context:,}. Lower max_new_tokens."
            )
        remarks: tuple[str, ...] = ()
        while True:
            text, is_folded = self._render(messages, thinking)
            tokens = self._tokenize([text])[0]
            if len(tokens) <= room or (shorter := without_oldest(messages)) is None:
                break
            messages, remarks = shorter, ("dropped",)
        if len(tokens) > room:
            tokens, remarks = tokens[: room // 2] + tokens[room // 2 - room :], ("cut",)
        return Encoded(text, tokens, remarks + ("folded",) * is_folded)

    def encode_options(self, prompt: Encoded, options: list[str]) -> list[list[int]]:
        """The tokens that follow the prompt's. Where any would merge with its end, all are encoded alone."""
        if not self.is_seq2seq:
            options = options if self.has_template else [f" {option}" for option in options]
            start, *joined = self._tokenize([prompt.text, *(prompt.text + option for option in options)])
            if all(len(tokens) > len(start) and tokens[: len(start)] == start for tokens in joined):
                return [tokens[len(start) :] for tokens in joined]
        encoded = self.encode_alone(options)
        if not all(encoded):
            raise InputError(f"The option {options[encoded.index([])]!r} has no tokens in this model.")
        return encoded

    def encode_alone(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]

    def room_after(self, prompt: Encoded) -> int:
        return self._context - (0 if self.is_seq2seq else len(prompt.tokens))

    def split(self, prompt: Encoded, reply: list[int]) -> tuple[str, str] | None:
        """The reasoning and the answer. None for a reply that is all answer."""
        if not self.has_template:
            return None
        # With the special tokens, for some models' marks are among them.
        text, lead_in = left_open(prompt.text) + self.tokenizer.decode(reply), self.template.lead_in
        parts = split_reasoning(text)
        # Marks that only the template knows: the answer is what follows its lead-in.
        if parts is None and lead_in and not split_reasoning(lead_in) and not prompt.text.endswith(lead_in):
            parts = text.partition(lead_in)[::2]
        return parts and (self._special.sub("", parts[0]).strip(), self._special.sub("", parts[1]).strip())

    @cached_property
    def _special(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return re.compile("|".join(re.escape(token.content) for token in added if token.special))

    def decode(self, tokens: list[int]) -> str:
        text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        # A model that never learned to chat goes on to write the user's part.
        return (text if self.has_template else text.partition("\nUser:")[0]).strip()

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        # A template writes its own start token.
        return self.tokenizer(texts, add_special_tokens=not self.has_template, verbose=False)["input_ids"]

    def _render(self, messages: Messages, thinking: bool | None) -> tuple[str, bool]:
        """The text, and whether the system message had to be folded in."""
        if not self.has_template:
            if self.is_seq2seq and all(message["role"] != "assistant" for message in messages):
                return "\n\n".join(message["content"] for message in messages), False
            return f"{transcript(messages)}\n\nAssistant:", False
        cause = None
        for is_folded, chat in enumerate([messages, fold_system(messages)]):
            try:
                text = self.template.prompt(chat, thinking)
            except TemplateError as error:
                cause = error
                continue
            # Some templates leave a system message out without a word.
            if is_folded or chat[0]["role"] != "system" or chat[0]["content"].strip() in text:
                return text, bool(is_folded)
        raise InputError(f"The model's chat template refuses this chat: {cause}")

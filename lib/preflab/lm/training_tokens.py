"""From chats to the tokens that a model trains on, in the form that it sees when it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from preflab.data.text.chats import Chat, Chats
from preflab.errors import InputError
from preflab.lm.backend import said
from preflab.lm.chat_template import ChatTemplate
from preflab.lm.encoding import MIN_PROMPT_TOKENS, ChatEncoder
from preflab.lm.reasoning import MARKS, left_open
from preflab.progress import progress

_MARK = "preflab"


@dataclass(frozen=True)
class Tokens:
    prompt: list[int]  # up to and with the header of the assistant's turn
    replies: list[list[int]]  # each with the end token
    is_shortened: bool
    is_folded: bool  # the system message went into the first user message
    rejected_prompt: list[int] | None = None

    @property
    def length(self) -> int:
        return max(len(self.prompt), len(self.rejected_prompt or ())) + max(map(len, self.replies), default=0)


class TrainingEncoder:
    def __init__(self, tokenizer: Any, config: Any, max_length: int) -> None:
        self.tokenizer, self._config = tokenizer, config
        context = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.max_length = min(max_length, context or max_length)
        self._template = ChatTemplate(tokenizer)
        self.end_token = self._find_end_token()
        self.skips_thinking = self._template.thinks  # until a reply with reasoning is encoded

    def encode(self, chat: Chat, reserved: int = 0) -> Tokens:
        """The prompt is shortened until the longest reply fits, or `reserved` tokens do, if that can be."""
        thinks = self._template.thinks and any(x.lstrip().startswith(tuple(MARKS)) for x in chat.replies)
        self.skips_thinking &= not thinks
        replies = [self._reply(self._with_reasoning(x) if thinks else x) for x in chat.replies]
        room = max(self.max_length - max([reserved, *map(len, replies)]), MIN_PROMPT_TOKENS)
        encoder = ChatEncoder(self.tokenizer, self._config, room, template=self._template)
        chats = [chat, *([Chat(chat.rejected_prompt, ())] if chat.rejected_prompt else [])]
        prompt, *other = (encoder.encode(own.messages, 0, None if thinks else False) for own in chats)
        remarks = {remark for own in (prompt, *other) for remark in own.remarks}
        changes = bool(remarks & {"dropped", "cut"}), "folded" in remarks
        return Tokens(prompt.tokens, replies, *changes, other[0].tokens if other else None)

    def encode_all(self, chats: Chats, reserved: int = 0) -> tuple[Chats, dict[Chat, Tokens]]:
        """The chats whose replies fit whole, and their tokens."""
        tokens = {chat: self.encode(chat, reserved) for chat in progress(chats.items, "Tokenizing")}
        fitting = [chat for chat in chats if tokens[chat].length + reserved <= self.max_length]
        return chats.keeping(fitting, f"replies too long for max_length {self.max_length}"), tokens

    def _with_reasoning(self, reply: str) -> str:
        """What follows a prompt that lets the model think, for a reply with reasoning or beside one."""
        free, direct = (self._template.prompt(said(user="?"), thinking) for thinking in (None, False))
        if reply.lstrip().startswith(tuple(MARKS)):
            return reply.lstrip().removeprefix(left_open(free)).lstrip()
        return direct.removeprefix(free) + reply if direct.startswith(free) else reply

    def _reply(self, text: str) -> list[int]:
        # A reply that spells a special token is text, and must not end the turn.
        if self.tokenizer.chat_template:
            return [*self._ids(text, split_special_tokens=True), self.end_token]
        # After the header, because some tokenizers add a space of their own to a text's start.
        header = "Assistant:"
        ids = self._ids(f"{header} {text}", split_special_tokens=True)
        return [*ids[len(self._ids(header)) :], self.end_token]

    def _find_end_token(self) -> int:
        """The special token with which the template closes a reply, or else the tokenizer's end token."""
        if self.tokenizer.chat_template:
            chat = said(user="?", assistant=_MARK)
            added = self.tokenizer.added_tokens_decoder
            text = self.tokenizer.apply_chat_template(chat, tokenize=False)
            for token in self._ids(text.rpartition(_MARK)[2]):
                if token in added and added[token].special:
                    return token
        if self.tokenizer.eos_token_id is None:
            raise InputError(f"model {self.tokenizer.name_or_path!r} has no token to end a reply with.")
        return self.tokenizer.eos_token_id

    def _ids(self, text: str, **options: Any) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False, **options).input_ids


def describe_changes(tokens: Sequence[Tokens]) -> str:
    """Sentences on what was done to the prompts, each after a space."""
    text = ""
    if count := sum(item.is_shortened for item in tokens):
        text += f" {count:,} prompts were too long, and lost their oldest exchanges or their middle."
    if count := sum(item.is_folded for item in tokens):
        text += f" {count:,} prompts had their system message folded into the first user message."
    return text

"""Chats as files spell them: text, transcripts, and the messages of OpenAI and ShareGPT."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from preflab.data.labels.label import Message
from preflab.errors import InputError

Messages = tuple[Message, ...]

_ROLES = dict.fromkeys(("gpt", "chatgpt", "bot", "model", "function_call"), "assistant")
_ROLES |= {"human": "user", "prompter": "user", "observation": "tool", "developer": "system"}
_TRANSCRIPT = re.compile(r"\s*Human: ")
_TURN = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):(?: |\Z)")


@dataclass
class Findings:
    """What reading a file assumed or left out, for one warning."""

    remarks: dict[str, None] = field(default_factory=dict)
    unread: dict[str, None] = field(default_factory=dict)

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def skip(self, name: str, value: Any) -> None:
        if value not in (None, "", [], {}):
            self.unread[name] = None


def is_message(item: Any) -> bool:
    return isinstance(item, dict) and (("role" in item and len(item) > 1) or item.keys() >= {"from", "value"})


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def is_transcript(text: str) -> bool:
    return _TRANSCRIPT.match(text) is not None and "\n\nAssistant:" in text


def read_messages(value: Any, name: str, role: str, findings: Findings) -> Messages:
    """`role` is that of plain text."""
    if isinstance(value, str):
        if not is_transcript(value):
            return (Message(role, value),)
        _, *parts = _TURN.split(value)  # Anthropic's HH-RLHF writes a whole chat as one string
        turns = [
            Message(_ROLES.get(x.lower(), x.lower()), y) for x, y in zip(parts[::2], parts[1::2], strict=True)
        ]
        return tuple(turns[:-1] if role == "user" and not turns[-1].content.strip() else turns)
    if is_message(value) or is_chat(value):
        return tuple(_message(item, name, findings) for item in (value if is_chat(value) else [value]))
    shown = json.dumps(value, default=str)[:60]
    raise InputError(f"{name} must be text or a list of {{role, content}} messages, not {shown}.")


def _message(item: dict[str, Any], name: str, findings: Findings) -> Message:
    rest = dict(item)
    role, content = (
        rest.pop(key, None) for key in (("role", "content") if "role" in item else ("from", "value"))
    )
    calls = rest.pop("tool_calls", None) or list(filter(None, [rest.pop("function_call", None)]))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        for part in (part for part in content if not isinstance(part.get("text"), str)):
            findings.skip(f"the {part.get('type', 'other')} parts of {name}", part)
        content = "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    if not isinstance(role, str) or not (isinstance(content, str) or (content is None and calls)):
        raise InputError(
            f"a message of {name} needs a role and text, not {json.dumps(item, default=str)[:60]}."
        )
    for key, value in rest.items():
        findings.skip(f"{name}.{key}", value)
    parts = [content] if content else []
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function", call) if isinstance(call, dict) else call
        parts.append(f"<tool_call>\n{json.dumps(function, ensure_ascii=False, default=str)}\n</tool_call>")
        findings.remark("Tool calls are written into their messages, as JSON between <tool_call> tags.")
    role = role.strip().lower()
    return Message(_ROLES.get(role, role), "\n".join(parts))


def join(prompt: Messages, replies: Sequence[Messages], findings: Findings) -> list[Messages]:
    """Each reply as a whole chat, with the prompt in it once."""
    if not prompt or all(_holds(chat, prompt) for chat in replies):
        return list(replies)
    # The chats may repeat the prompt's end, as where only its system message is apart.
    for start in (start for start, own in enumerate(prompt) if own.role == "user"):
        if all(
            len(chat) > len(prompt) - start and chat[: len(prompt) - start] == prompt[start:]
            for chat in replies
        ):
            return [prompt[:start] + chat for chat in replies]
    if any(chat[0].role == prompt[-1].role == "user" for chat in replies):
        findings.remark("Some prompts are put before chats that have an opening of their own.")
    return [prompt + chat for chat in replies]


def _holds(chat: Messages, prompt: Messages) -> bool:
    """As its opening or its last turns, or as text that is one of its turns or all of them run together."""
    asked = [(own.role, own.content.strip()) for own in prompt]
    said = [(own.role, own.content.strip()) for own in chat[:-1]]
    if not said or said[0][0] == "assistant":
        return len(chat) > len(prompt) and chat[: len(prompt)] == prompt
    if len(asked) == 1 and len(said) > 2 and all(text in asked[0][1] for _, text in said):
        return True
    return any(said[start : start + len(asked)] == asked for start in range(len(said)))


def without_echo(prompt: str, texts: list[str], findings: Findings) -> tuple[str, list[str]]:
    """Plain replies that begin with their prompt, as TRL's do where there is no field for it."""
    if not prompt and (shared := re.match(r"(?s).*\S(?=\s)", os.path.commonprefix(texts))):  # noqa: RUF071
        findings.remark("With no prompt given, the words that the replies begin with are taken for it.")
        return shared[0], [text[shared.end() :] for text in texts]
    if " " in (asked := prompt.strip()) and all(text.startswith(asked) and text != asked for text in texts):
        findings.remark("Replies that begin with their prompt are read from where it ends.")
        return prompt, [text.removeprefix(asked).lstrip() for text in texts]
    return prompt, texts

"""The records of a file of text, each as a prompt with its replies."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from preflab.data.containers import Source, read_rows
from preflab.data.labels.label import Message
from preflab.data.text.columns import CHATS, Layout, Names, bare, find_layout
from preflab.data.text.messages import Findings, Messages, is_chat, join, read_messages
from preflab.data.text.tool_exports import Flat, flatten
from preflab.errors import InputError, first_few

MAX_REPLIES = 64  # every two of them make a comparison
_USUAL = "a prompt with replies such as response_a and response_b, chosen and rejected, or messages"
_HOW_TO_MAP = "For other names, give columns={'prompt': ..., 'replies': [..., ...], 'choice': ...}."


@dataclass(frozen=True)
class TextRecord:
    place: str
    layout: Layout
    flat: Flat
    chats: list[Messages | None]  # the prompt with each reply, or alone if there is none. None: an empty cell


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except (AttributeError, TypeError, ValueError, RecursionError) as error:  # within a tool's export
        raise InputError(f"{place}: this record is not laid out as its fields suggest ({error}).") from error


def read_text_records(source: Source, mapped: Mapping[str, Names], findings: Findings) -> list[TextRecord]:
    layout_of = cache(lambda names, questions=(): find_layout(names, mapped, questions))
    records: list[TextRecord] = []
    notes: list[str] = []

    def header_in(names: list[str]) -> list[str]:
        with suppress(InputError):
            if (layout := layout_of(tuple(names))).is_usable and (len(layout.used) > 1 or len(names) == 1):
                return [*layout.prompt[:1], *layout.replies[:2], *layout.chosen, *layout.rejected]
        return []

    for place, row in read_rows(source, header_in, notes):
        with at(place):
            if not isinstance(row, dict):
                raise InputError(f"expected an object with {_USUAL}.")
            for flat in flatten(row, findings):
                layout = layout_of(tuple(flat.fields), flat.questions)
                records.append(TextRecord(place, layout, flat, _chats(flat.fields, layout, findings)))
                for name in flat.fields.keys() - layout.used:
                    findings.skip(".".join(name.split(".")[:2]), flat.fields[name])
    for note in notes:
        findings.remark(note)
    return records


def describe(findings: Findings, source: Source) -> list[str]:
    """One note, or none."""
    sentences = list(findings.remarks)
    if findings.unread:
        sentences.append(
            f"Not read: {first_few(sorted(findings.unread), 40)}. columns can name what matters."
        )
    return [f"{source}: {' '.join(sentences)}"] if sentences else []


def _chats(fields: Mapping[str, Any], layout: Layout, findings: Findings) -> list[Messages | None]:
    names = f"The fields are: {', '.join(fields)[:200]}."
    given = _replies(fields, layout, names)
    prompt, is_text = _prompt(fields, layout, findings)
    if not (given or prompt):
        raise InputError(f"expected {_USUAL}. {names} {_HOW_TO_MAP}")
    present = [(name, value) for name, value in given if len(given) < 3 or value not in (None, "")]
    replies = [read_messages(y, x, "user" if bare(x) in CHATS else "assistant", findings) for x, y in present]
    are_texts = all(isinstance(value, str) for _, value in present)
    if are_texts and prompt[-1:] in replies:  # the prompt's field holds a whole chat
        prompt = prompt[:-1]
    elif are_texts and len(given) == 1 and prompt and prompt[-1].role == "assistant":
        findings.skip(*given[0])
        replies = []
    if not given and len(fields) > len(layout.used):
        findings.remark(f"No replies were found, only prompts. {_HOW_TO_MAP}")
    chats = join(prompt, is_text and (are_texts or bool(prompt)), replies, findings) if replies else [prompt]
    if len(given) > 1 and not layout.chosen:
        if not any(value for _, value in given):
            raise InputError("the replies are empty. Remove this row.")
        if any(len(chat) < 2 for chat in chats):
            raise InputError(f"the replies have no prompt. {names} {_HOW_TO_MAP}")
    whole = iter([_with_opening(chat, fields, layout, findings) for chat in chats])
    return [next(whole) if own in present else None for own in given] or list(whole)


def _replies(fields: Mapping[str, Any], layout: Layout, names: str) -> list[tuple[str, Any]]:
    given = [(name, fields[name]) for name in layout.chosen + layout.rejected or layout.replies]
    if len(given) == 1 and isinstance(listed := given[0][1], list) and not is_chat(listed):
        given = [(given[0][0], value) for value in listed]
    if len(given) > MAX_REPLIES:
        raise InputError(f"it has {len(given):,} replies, and the limit is {MAX_REPLIES}.")
    for name, value in given if len(given) < 3 else ():
        if value is None:
            raise InputError(f"{name!r} is missing or null. {names}")
    # A number or a truth value that a model wrote may have lost its quotes.
    return [(x, json.dumps(y) if isinstance(y, int | float) and not layout.chosen else y) for x, y in given]


def _prompt(fields: Mapping[str, Any], layout: Layout, findings: Findings) -> tuple[Messages, bool]:
    """And whether it was given as text, or not at all."""
    parts = [(name, fields[name]) for name in layout.prompt if fields[name] not in (None, "", [])]
    if all(isinstance(value, str | int | float) for _, value in parts):
        text = "\n\n".join(value if isinstance(value, str) else json.dumps(value) for _, value in parts)
        return read_messages(text, "the prompt", "user", findings) if parts else (), True
    return tuple(own for name, value in parts for own in read_messages(value, name, "user", findings)), False


def _with_opening(chat: Messages, fields: Mapping[str, Any], layout: Layout, findings: Findings) -> Messages:
    """The system message, the tools and earlier exchanges, which some files keep in fields of their own."""
    system = [chat[0].content] if chat[0].role == "system" else []
    earlier: list[Message] = []
    for name in (name for name in layout.system + layout.tools + layout.history if fields[name]):
        value = fields[name]
        if name in layout.tools:
            findings.remark("The tools on offer are written into the system message, as JSON.")
            system.append(
                f"Tools: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            )
        elif name in layout.system:
            text = "\n".join(own.content for own in read_messages(value, name, "system", findings))
            system += [] if any(text.strip() in own for own in system) else [text]
        elif is_chat(value):
            earlier += read_messages(value, name, "user", findings)
        elif isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
            earlier += [
                Message(role, str(x))
                for pair in value
                for role, x in zip(("user", "assistant"), pair, strict=True)
            ]
        else:
            findings.skip(name, value)
    rest = chat[chat[0].role == "system" :]
    earlier = [] if rest[: len(earlier)] == tuple(earlier) else earlier
    return (*([Message("system", "\n\n".join(system))] if system else []), *earlier, *rest)

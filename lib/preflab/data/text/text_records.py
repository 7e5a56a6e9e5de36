"""The records of a file of text, each as a prompt with its replies."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from preflab.data.containers import Source, read_rows
from preflab.data.labels.label import Message
from preflab.data.text.columns import CHATS, Layout, Names, bare, find_layout
from preflab.data.text.messages import (
    Findings,
    Messages,
    is_chat,
    is_transcript,
    join,
    read_messages,
    without_echo,
)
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


def read_text_records(
    source: Source, mapped: Mapping[str, Names], findings: Findings, *, for_prompts: bool = False
) -> list[TextRecord]:
    """With `for_prompts`, a record needs no reply, and one whose prompt is empty is kept, with no chats."""
    layout_of = cache(lambda names, questions: find_layout(names, mapped, questions))
    records: list[TextRecord] = []
    notes: list[str] = []

    def header_in(names: list[str]) -> list[str]:
        with suppress(InputError):
            if (layout := layout_of(tuple(names), ())).is_usable and (
                len(layout.used) > 1 or len(names) == 1
            ):
                return [*layout.prompt[:1], *layout.replies[:2], *layout.chosen, *layout.rejected]
        return []

    flats: list[tuple[str, Flat]] = []
    for place, row in read_rows(source, header_in, notes):
        with at(place):
            if not isinstance(row, dict):
                raise InputError(f"expected an object with {_USUAL}.")
            flats += [(place, flat) for flat in flatten(row, findings)]
    # A task that nobody has answered yet lacks the fields of the answers.
    questions = tuple(dict.fromkeys(name for _, flat in flats for name in flat.questions))
    wanted = {bare(name) for names in mapped.values() for name in names}
    everywhere = {name for _, flat in flats for name in flat.fields} if wanted else ()
    blank = dict.fromkeys([*questions, *(name for name in everywhere if bare(name) in wanted)])
    n_empty = 0
    for place, flat in flats:
        with at(place):
            flat = (
                flat._replace(fields=flat.fields | {x: None for x in blank if x not in flat.fields})
                if blank
                else flat
            )
            layout = layout_of(tuple(flat.fields), questions)
            chats = (_prompt_chats if for_prompts else _chats)(flat.fields, layout, findings)
            if chats or for_prompts:
                records.append(TextRecord(place, layout, flat, chats))
            else:
                n_empty += 1
            for name in flat.fields.keys() - layout.used:
                findings.skip(".".join(name.split(".")[:2]), flat.fields[name])
    for note in notes + [f"Skipped records whose replies are all empty ({n_empty:,})."] * bool(n_empty):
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
    """None at all, if the record has fields for replies and they are empty."""
    given = _replies(fields, layout)
    if layout.replies and not any(value for _, value in given) and (len(given) != 1 or given[0][1] is None):
        return []
    # Beside other columns, an empty one stands for no reply.
    is_absent = [y is None or (y == "" and len(layout.replies) > 2) for _, y in given]
    present = [own for own, absent in zip(given, is_absent, strict=True) if not absent]
    if len(given) == 2 and any(is_absent):
        raise InputError(f"{given[is_absent.index(True)][0]!r} is missing or null. {_names(fields)}")
    chats = _whole_chats(fields, layout, present, findings)
    if len(given) > 1 and not layout.chosen and any(len(chat) < 2 for chat in chats):
        raise InputError(f"the replies have no prompt. {_names(fields)} {_HOW_TO_MAP}")
    if layout.system or layout.tools or layout.history:
        chats = [_with_opening(chat, fields, layout, findings) for chat in chats]
    whole = iter(chats)
    return [None if absent else next(whole) for absent in is_absent] or list(whole)


def _prompt_chats(fields: Mapping[str, Any], layout: Layout, findings: Findings) -> list[Messages | None]:
    """Replies are read only if they may be whole chats, which hold the prompt."""
    replies = [value for _, value in _replies(fields, layout)]
    if not layout.prompt or any(is_chat(x) or (isinstance(x, str) and is_transcript(x)) for x in replies):
        return _chats(fields, layout, findings)
    if all(fields[name] in (None, "", []) for name in layout.prompt):
        return []
    alone = replace(layout, replies=(), chosen=(), rejected=())
    return _chats({name: fields[name] for name in alone.used}, alone, findings)


def _names(fields: Mapping[str, Any]) -> str:
    return f"The fields are: {', '.join(fields)[:200]}."


def listed(value: Any) -> list[Any]:
    """The replies in a field."""
    return value if isinstance(value, list) and not is_chat(value) else [value]


def _replies(fields: Mapping[str, Any], layout: Layout) -> list[tuple[str, Any]]:
    if layout.chosen:
        given = [
            (name, value)
            for name in layout.chosen + layout.rejected
            for value in listed(fields[name]) or [None]
        ]
    else:
        is_list = len(layout.replies) == 1
        given = [(x, y) for x in layout.replies for y in (listed(fields[x]) if is_list else [fields[x]])]
        # A number or a truth value that a model wrote may have lost its quotes.
        given = [(x, json.dumps(y) if isinstance(y, int | float) else y) for x, y in given]
    if len(given) > MAX_REPLIES:
        raise InputError(f"it has {len(given):,} replies, and the limit is {MAX_REPLIES}.")
    return given


def _whole_chats(
    fields: Mapping[str, Any], layout: Layout, given: list[tuple[str, Any]], findings: Findings
) -> list[Messages]:
    parts = [(name, fields[name]) for name in layout.prompt if fields[name] not in (None, "", [])]
    names, values = [name for name, _ in given], [value for _, value in given]
    has_others = len(fields) > len(layout.used)
    if all(isinstance(value, str | int | float) for _, value in parts):
        text = "\n\n".join(value if isinstance(value, str) else json.dumps(value) for _, value in parts)
        are_plain = len(values) > 1 and all(isinstance(x, str) and not is_transcript(x) for x in values)
        if are_plain and (text or not has_others):  # or the prompt may be one of the others
            text, values = without_echo(text, values, findings)
        parts = [("the prompt", text)] if text else []
    prompt = tuple(own for name, value in parts for own in read_messages(value, name, "user", findings))
    if not (given or prompt):
        raise InputError(f"expected {_USUAL}. {_names(fields)} {_HOW_TO_MAP}")
    if not given and has_others:
        findings.remark(f"No replies were found, only prompts. {_HOW_TO_MAP}")
    roles = ["user" if bare(name) in CHATS else "assistant" for name in names]
    replies = [read_messages(y, x, role, findings) for x, y, role in zip(names, values, roles, strict=True)]
    if prompt and prompt[-1].role == "assistant" and bare(parts[-1][0]) in CHATS:  # a whole chat
        if len(given) == 1:
            findings.skip(*given[0])
            replies = []
        elif any(own[-1] == prompt[-1] for own in replies):
            prompt = prompt[:-1]
    return join(prompt, replies, findings) if replies else [prompt]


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

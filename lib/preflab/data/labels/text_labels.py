"""Text to judge: pairs of replies, ranked or not, single dialogues, and PandaLM's test file."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from preflab.data.labels.label import Choice, Dialogue, Label, Labels, Message, Query
from preflab.data.labels.pair_columns import PAIR_NAMES, PairColumns, find_pair_columns
from preflab.errors import InputError, first_few
from preflab.files import read_json_lines

_PANDALM_CODES: dict[str, Choice] = {"0": "tie", "1": "left", "2": "right"}
_LAYOUTS = f"{PAIR_NAMES}; chosen and rejected; or messages"
_SPEAKERS = {"Human": "user", "Assistant": "assistant"}


def read_text_labels(path: Path) -> Labels:
    return read_records(read_json_lines(path, or_list=True), path)


def read_records(records: Iterable[tuple[str, Any]], path: Path, *, is_table: bool = False) -> Labels:
    """Each record comes after its place in the file."""
    queries: dict[str, Query] = {}
    labels: list[Label] = []
    seen: Counter[str] = Counter()
    unread: dict[str, None] = {}
    n_repeats = 0
    for place, record in records:
        votes: list[Label] = []
        try:
            if not isinstance(record, dict):
                raise InputError(f"expected an object with {_LAYOUTS}.")
            columns = find_pair_columns(record)
            if record.keys() >= {"idx", "instruction", "response1"} and not is_table:
                query, votes = _pandalm(record)
                if query.id in queries:
                    raise InputError(f"idx {query.id} occurs twice.")
            elif columns and columns.is_ranked:
                # Stored answers know a JSON record by an id that no other field is a part of.
                query = _pair(record, columns if is_table else columns._replace(prompt="prompt"))
                seen[query.id] += 1
                # A repeated pair is a query of its own, or its second label would replace its first.
                if seen[query.id] > 1:
                    query = replace(query, id=f"{query.id}-{seen[query.id]}")
                votes = [
                    Label(query_id=query.id, annotator="imported", value="left", source="unknown", time=0.0)
                ]
            elif columns:
                query, read = _unlabelled_pair(record, columns)
                unread |= {name: None for name in record if name not in read and record[name] != ""}
                n_repeats += query.id in queries
            elif "messages" in record and not record.keys() & {"chosen", "rejected"}:
                query = Query.of(Dialogue(read_messages(record["messages"], "messages", "user")))
            else:
                raise InputError(f"expected {_LAYOUTS}. The fields are: {', '.join(record)[:200]}.")
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        queries[query.id] = query
        labels += votes
    if not queries:
        raise InputError(f"{path} holds no labels or pairs.")
    notes = [f"{path}: read a prompt and two replies, but not {first_few(unread, 8)}."] if unread else []
    notes += [f"{path}: skipped pairs that repeat an earlier one ({n_repeats:,})."] if n_repeats else []
    return Labels(labels, queries.values(), notes=notes)


def _unlabelled_pair(record: dict[str, Any], columns: PairColumns) -> tuple[Query, set[str | None]]:
    """With the names of the fields that it read."""
    if columns.prompt is None and "messages" in record:
        columns = columns._replace(prompt="messages")
    read = set(columns)
    if columns.prompt == "instruction" and record.get("input"):  # Alpaca's prompts have two parts
        record = record | {"instruction": f"{_field(record, 'instruction')}\n\n{record['input']}"}
        read.add("input")
    query = _pair(record, columns)
    if any(isinstance(item, Dialogue) and len(item.messages) < 2 for item in query.items):
        raise InputError(f"the replies have no prompt. The fields are: {', '.join(record)[:200]}.")
    if not (record[columns.first] or record[columns.second]):
        raise InputError("both replies are empty. Remove this row.")
    return query, read


def _pair(record: dict[str, Any], columns: PairColumns) -> Query:
    return Query.of(
        *(_dialogue(record, columns.prompt or "prompt", side) for side in (columns.first, columns.second))
    )


def _dialogue(record: dict[str, Any], prompt_name: str, side: str) -> Dialogue:
    opening, reply = record.get(prompt_name), _field(record, side)
    if not opening and isinstance(reply, str) and reply.startswith("\n\nHuman: "):
        # Anthropic's HH-RLHF writes the whole chat as one string.
        _, *parts = re.split(r"\n\n(Human|Assistant): ", reply)
        turns = zip(parts[::2], parts[1::2], strict=True)
        return Dialogue(tuple(Message(_SPEAKERS[speaker], content) for speaker, content in turns))
    prompt = read_messages(opening, prompt_name, "user") if opening else ()
    messages = read_messages(reply, side, "assistant")
    # Some files give the prompt both by itself and inside each side.
    is_repeated = messages[: len(prompt)] == prompt or (len(prompt) == 1 and prompt[0] in messages[:2])
    return Dialogue(messages if is_repeated and len(messages) > len(prompt) else prompt + messages)


def read_messages(value: Any, name: str, role: str) -> tuple[Message, ...]:
    if isinstance(value, str):
        return (Message(role, value),)
    if value and isinstance(value, list) and all(map(_is_message, value)):
        return tuple(Message(item["role"].strip().lower(), item["content"]) for item in value)
    raise InputError(
        f"{name} must be text or a list of {{role, content}} messages, not {json.dumps(value)[:60]}."
    )


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and all(isinstance(item.get(key), str) for key in ("role", "content"))


def _pandalm(record: dict[str, Any]) -> tuple[Query, list[Label]]:
    def text(name: str) -> str:
        value = _field(record, name)
        return value if isinstance(value, str) else json.dumps(value)

    prompt = Message("user", text("instruction") + (f"\n\n{text('input')}" if record.get("input") else ""))
    items = tuple(Dialogue((prompt, Message("assistant", text(f"response{side}")))) for side in (1, 2))
    query = Query(id=text("idx"), items=items)
    labels = []
    for name in filter(re.compile(r"annotator\d+").fullmatch, record):
        if (choice := _PANDALM_CODES.get(text(name))) is None:
            raise InputError(f"{name} is {text(name)[:40]}, not 0 (tie), 1 (first) or 2 (second).")
        labels.append(Label(query_id=query.id, annotator=name, value=choice, source="person", time=0.0))
    return query, labels


def _field(record: dict[str, Any], name: str) -> Any:
    if record.get(name) is None:
        raise InputError(f"{name!r} is missing or null. The fields are: {', '.join(record)[:200]}.")
    return record[name]

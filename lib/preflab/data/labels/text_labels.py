"""Text to judge: chosen/rejected records, single dialogues, and PandaLM's test file."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from preflab.data.labels.label import Choice, Dialogue, Label, Labels, Message, Query
from preflab.errors import InputError
from preflab.files import read_json_lines

_PANDALM_CODES: dict[str, Choice] = {"0": "tie", "1": "left", "2": "right"}
_SPEAKERS = {"Human": "user", "Assistant": "assistant"}


def read_text_labels(path: Path) -> Labels:
    queries: dict[str, Query] = {}
    labels: list[Label] = []
    seen: Counter[str] = Counter()
    for place, record in read_json_lines(path, or_list=True):
        try:
            if not isinstance(record, dict):
                raise InputError("expected an object with chosen and rejected.")
            if "response1" in record:
                query, votes = _pandalm(record)
                if query.id in queries:
                    raise InputError(f"idx {query.id} occurs twice.")
            elif "messages" in record and not record.keys() & {"chosen", "rejected"}:
                query, votes = Query.of(Dialogue(read_messages(record["messages"], "messages", "user"))), []
            else:
                query = Query.of(*(_dialogue(record, side) for side in ("chosen", "rejected")))
                seen[query.id] += 1
                # A repeated pair is a query of its own, or its second label would replace its first.
                if seen[query.id] > 1:
                    query = replace(query, id=f"{query.id}-{seen[query.id]}")
                votes = [
                    Label(query_id=query.id, annotator="imported", value="left", source="unknown", time=0.0)
                ]
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        queries[query.id] = query
        labels += votes
    if not queries:
        raise InputError(f"{path} holds no labels.")
    return Labels(labels, queries.values())


def _dialogue(record: dict[str, Any], side: str) -> Dialogue:
    reply = _field(record, side)
    if not record.get("prompt") and isinstance(reply, str) and reply.startswith("\n\nHuman: "):
        # Anthropic's HH-RLHF writes the whole chat as one string.
        _, *parts = re.split(r"\n\n(Human|Assistant): ", reply)
        turns = zip(parts[::2], parts[1::2], strict=True)
        return Dialogue(tuple(Message(_SPEAKERS[speaker], content) for speaker, content in turns))
    prompt = read_messages(record["prompt"], "prompt", "user") if record.get("prompt") else ()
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

"""Writing labels for other tools."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from preflab.data.episodes.episode import Episodes, action_in_words, observations_in_words
from preflab.data.episodes.episode_store import load_episodes
from preflab.data.labels.label import Dialogue, Label, Labels, Message, Query, n_shared_messages
from preflab.data.labels.label_readers import load_labels
from preflab.data.labels.locator import Locator
from preflab.data.labels.unirlhf import write_unirlhf
from preflab.data.text.chats import check_pooling, revealed_values
from preflab.errors import InputError, check_choice, counted, omissions
from preflab.files import StrPath, atomic

Format = Literal["table", "unirlhf", "trl"]


@dataclass(frozen=True)
class Export:
    """What `export_labels` wrote."""

    path: Path
    n_written: int
    left_out: dict[str, int]  # how many labels, by reason

    def __str__(self) -> str:
        return f"Wrote {counted(self.n_written, 'label')} to {self.path}.{omissions(self.left_out)}"


def export_labels(
    labels: Labels | StrPath, path: StrPath, format: Format, *, dataset: Episodes | StrPath | None = None
) -> Export:
    """Write a CSV table, a Uni-RLHF label folder or TRL's preference JSON Lines.

    "unirlhf" needs the `dataset`, and so does "trl" for segments of text episodes, which become chats of
    observations and actions. Both hold only comparisons, without skips, and "trl" has no ties. Its `prompt`
    is the messages that both sides start with. "unirlhf" keeps only the commonest segment length, and writes
    `fake_label` if all votes are scripted, or else `human_label`. The result counts what was left out.
    """
    check_choice("format", format, get_args(Format))
    labels, path = load_labels(labels), Path(path).expanduser()
    if path.is_dir() and (format != "unirlhf" or any(path.iterdir())):
        raise InputError(f"{path} is a folder that already exists. Choose another path.")
    if path.is_file() and (format == "unirlhf" or path.resolve() == Path(labels.name).resolve()):
        raise InputError(f"{path} already exists, and exporting would destroy it. Choose another path.")
    if format == "unirlhf" and dataset is None:
        raise InputError("The format 'unirlhf' needs the dataset, to number its rows.")
    locator = None if dataset is None else Locator(load_episodes(dataset, lazy=True), labels.name)
    if format != "table":
        check_pooling(
            revealed_values(labels), labels.name, "Export each part of feedback.split_revealed(labels)."
        )

    left_out: Counter[str] = Counter()
    with atomic(path) as partial:
        if format == "table":
            from preflab.data.labels.label_table import write_label_table

            write_label_table(labels, partial)
        elif format == "trl":
            _write_trl(labels, partial, locator, left_out)
        elif locator:
            _write_unirlhf(labels, partial, locator, left_out)
        n_written = len(labels) - left_out.total()
        if n_written == 0:
            cause = omissions(left_out) or " There are no labels."
            raise InputError(f"{labels.name}: nothing to write as {format!r}.{cause}")
    return Export(path, n_written, dict(left_out))


def _comparisons(labels: Labels, left_out: Counter[str], *, ties: bool) -> Iterator[tuple[Label, Query]]:
    for label in labels:
        query = labels.queries.get(label.query_id)
        if label.feedback_type != "comparative":
            left_out[f"{label.feedback_type} feedback"] += 1
        elif label.value == "skip" or (label.value == "tie" and not ties):
            left_out[f"{label.value}s"] += 1
        elif query is None or len(query.items) != 2:
            left_out["queries whose two items are unknown"] += 1
        else:
            yield label, query


def _write_unirlhf(labels: Labels, folder: Path, locator: Locator, left_out: Counter[str]) -> None:
    view = locator.view("qlearning")
    position = np.full(locator.episodes.n_steps, -1)
    position[view] = np.arange(len(view))
    found = []
    for label, query in _comparisons(labels, left_out, ties=True):
        if any(isinstance(item, Dialogue) for item in query.items):
            left_out["dialogues"] += 1
            continue
        first, second = (position[rows] for rows in locator.rows(query))
        if min(first.min(), second.min()) < 0:
            left_out["segments with a timeout step or the dataset's last step"] += 1
        elif len(first) != len(second):
            left_out["pairs of unequal length"] += 1
        else:
            found.append((len(first), label, query.task, (int(first[0]), int(second[0]), label.value)))
    if not found:
        return
    length, count = Counter(size for size, *_ in found).most_common(1)[0]
    if count < len(found):
        left_out[f"segments not of {counted(length, 'step')}"] += len(found) - count
    _, kept, tasks, votes = zip(*(entry for entry in found if entry[0] == length), strict=True)
    scripted = all(label.source == "script" for label in kept)
    write_unirlhf(folder, votes, task=tasks[0] or locator.episodes.task, length=length, scripted=scripted)


def _write_trl(labels: Labels, path: Path, locator: Locator | None, left_out: Counter[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for label, query in _comparisons(labels, left_out, ties=False):
            chats = [item.messages for item in query.items if isinstance(item, Dialogue)]
            if not chats:
                if locator is None:
                    left_out["segments, which need the dataset"] += 1
                    continue
                chats = [_chat(locator, rows) for rows in locator.rows(query)]
            if len(chats) != 2 or not all(chats):
                left_out["items without text"] += 1
                continue
            chosen, rejected = chats if label.value == "left" else chats[::-1]
            shared = n_shared_messages(chosen, rejected)
            parts = {"prompt": chosen[:shared], "chosen": chosen[shared:], "rejected": rejected[shared:]}
            file.write(json.dumps(parts, default=asdict) + "\n")


def _chat(locator: Locator, rows: np.ndarray) -> tuple[Message, ...]:
    """Steps as a chat, in which the user says each observation and the assistant each action."""
    messages: list[Message] = []
    for index, steps in locator.by_episode(rows):
        episode = locator.episodes[index]
        if (texts := observations_in_words(episode)) is None:
            return ()
        for step in steps:
            messages += [Message("user", texts[step]), Message("assistant", action_in_words(episode, step))]
    return tuple(messages)

"""The prompts of any file of text, without the replies that it may have."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from preflab.data.containers import find_source
from preflab.data.labels.label import Message, n_shared_messages
from preflab.data.text.chats import Chat, Chats
from preflab.data.text.columns import Columns, check_columns
from preflab.data.text.messages import Findings, Messages
from preflab.data.text.text_records import describe, read_text_records
from preflab.errors import InputError, check_choice, check_range, first_few, warn
from preflab.files import StrPath, one_or_many
from preflab.protocols import is_reference, load_reference

EMPTY = "empty prompts"
Split = Literal["all", "train", "heldout"]


def read_prompts(paths: StrPath | Sequence[StrPath], *, columns: Columns | None = None) -> Chats:
    """The prompts of any files of text, each once and in order. Empty and repeated ones are counted.

    In place of a file, `module:name` is a function that returns texts.
    """
    paths, prompts = one_or_many(paths), []
    for path in paths:
        if is_reference(path):
            prompts += _made_by(str(path))
            continue
        source, findings = find_source(path, "replies.jsonl"), Findings()
        records = read_text_records(source, check_columns(columns), findings, for_prompts=True)
        prompts += [_prompt_of([chat for chat in record.chats if chat]) for record in records]
        for note in describe(findings, source):
            warn(note)
    filled = [x for x in prompts if any(own.role != "system" and own.content.strip() for own in x)]
    items = [Chat(prompt, ()) for prompt in dict.fromkeys(filled)]
    left_out = {EMPTY: len(prompts) - len(filled), "repeated prompts": len(filled) - len(items)}
    return Chats(items, first_few(map(str, paths), 1), +Counter(left_out))


def _made_by(reference: str) -> list[tuple[Message, ...]]:
    make = load_reference(reference)
    texts = make() if callable(make) else None
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"prompts {reference!r} must be a function that returns a list of texts.")
    return [(Message("user", text),) for text in texts]


def _prompt_of(chats: Sequence[Messages]) -> tuple[Message, ...]:
    prompt = chats[0] if chats else ()
    if len(chats) > 1:
        prompt = prompt[: min(n_shared_messages(prompt, other) for other in chats[1:])]
    while prompt and prompt[-1].role == "assistant":
        prompt = prompt[:-1]
    return prompt


def choose_prompts(
    prompts: Chats, split: Split = "all", heldout_share: float = 0.2, n_prompts: int | None = None
) -> Chats:
    """Up to `n_prompts` of one split.

    No seed enters, so that all runs on a file hold out the same prompts, and draw the same.
    """
    check_choice("split", split, ("all", "train", "heldout"))
    check_range(1, n_prompts=n_prompts)
    train, heldout = prompts.split(0 if split == "all" else heldout_share, seed=0)
    part = heldout if split == "heldout" else train
    drawn = set(part[:n_prompts])
    kept = prompts.keeping(part, "prompts of the other split")
    return kept.keeping([chat for chat in prompts if chat in drawn], "prompts beyond n_prompts")

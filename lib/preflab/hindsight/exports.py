"""What a run of dialogues writes, for later stages and for other tools."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from preflab.data import save_labels
from preflab.data.tables import write_table
from preflab.errors import InputError, check_choice
from preflab.files import write_json, write_json_lines
from preflab.hindsight import original_format
from preflab.hindsight.consultation import FILE_NAME, Consultation, Pair, pair_labels
from preflab.hindsight.metrics import sample_table
from preflab.hindsight.records import save_records
from preflab.runs import Run

FORMATS = ("trl", "llama_factory", "original")

Decisive = list[tuple[Consultation, Pair]]


def save_consultations(run: Run, consultations: Sequence[Consultation], *, pairs: bool = True) -> None:
    """Write dialogues.jsonl, replies.jsonl, samples.csv and, with `pairs`, the label store."""
    save_records(run.path(FILE_NAME), consultations)
    chats = (
        one.messages(reply) for one in consultations for reply in one.replies for _ in range(reply.count)
    )
    save_replies(run.path("replies.jsonl"), chats)
    write_table(sample_table(consultations), run.path("samples.csv"))
    if pairs:
        save_labels(run.path("labels"), pair_labels(consultations))


def save_replies(path: Path, chats: Iterable[list[dict[str, str]]]) -> None:
    """Write chats for supervised training."""
    write_json_lines(path, ({"messages": chat} for chat in chats))


def check_file_name(name: str, value: str | None) -> None:
    if value and (Path(value).name != value or value in ("..", "dataset_info.json")):
        raise InputError(f"{name} must be a plain name for a new file, not {value!r}.")


def export_pairs(
    consultations: Sequence[Consultation],
    folder: Path,
    format: str,
    *,
    index: int = 1,
    file_name: str | None = None,
) -> dict[str, int]:
    """Write each mode's pairs, less ties, into `folder`. Returns how many each mode has.

    `file_name` replaces the usual name of the immediate pairs' file; other modes add theirs to it.
    """
    check_choice("export", format, FORMATS)
    check_file_name("file_name", file_name)
    by_mode: dict[str, Decisive] = {pair.mode: [] for one in consultations for pair in one.pairs}
    for one in consultations:
        for pair in one.pairs:
            if pair.preference.value in ("left", "right"):
                by_mode[pair.mode].append((one, pair))
    model, customer = consultations[0].assistant, consultations[0].customer
    usual = {
        "trl": "pref.jsonl",
        "llama_factory": f"{model}-pref.json",
        "original": f"results_{model}_{customer}_{index}.json",
    }
    name = Path(file_name or usual[format])
    folder.mkdir(parents=True, exist_ok=True)
    datasets = {}
    for mode, decisive in by_mode.items():
        if not decisive:
            continue
        suffix = "" if mode == "base" else f"-{mode}"
        path = folder / f"{name.stem}{suffix}{name.suffix}"
        if format == "trl":
            write_json_lines(path, (_trl(*entry) for entry in decisive))
        elif format == "original":
            write_json(path, [original_format.training_record(*entry) for entry in decisive])
        else:
            write_json(path, [_sharegpt(*entry) for entry in decisive])
            datasets[f"{model}-pref{suffix}-dataset"] = _dataset(path.name, is_ranking=True)
    if format == "llama_factory":
        write_json(folder / f"{model}-ppo.json", [_ppo(one) for one in consultations])
        datasets[f"{model}-ppo-dataset"] = _dataset(f"{model}-ppo.json", is_ranking=False)
        write_json(folder / "dataset_info.json", datasets)
    return {mode: len(decisive) for mode, decisive in by_mode.items()}


def export_ratings(consultations: Sequence[Consultation], folder: Path, task: str, *, index: int = 1) -> None:
    """Write the original's evaluation files: one for each assistant, and one with all."""
    files = defaultdict(list)
    for one in consultations:
        for name in evaluation_files(one.assistant, one.checkpoint, task, index):
            files[name].append(one)
    for name, own in files.items():
        write_json(folder / name, original_format.evaluation_records(own))


def evaluation_files(assistant: str, checkpoint: str, task: str, index: int) -> list[str]:
    prefix = "test_data" if task == "gen_test_data" else "test_inf"
    names = [f"{prefix}_{assistant}_{index}.json"]
    if task == "gen_test_data":
        names.append(f"{prefix}_{index}.json")
    if checkpoint:
        # A checkpoint named by a bare number could take the name of the shard's file.
        name = f"checkpoint-{checkpoint}" if checkpoint == str(index) else checkpoint
        names.append(f"{prefix}_{assistant}_{name}.json")
    return names


def _trl(one: Consultation, pair: Pair) -> dict[str, Any]:
    sides = [one.messages(one.replies[place])[-1:] for place in (pair.first, pair.second)]
    chosen, rejected = sides if pair.preference.value == "left" else sides[::-1]
    return {"prompt": one.messages(), "chosen": chosen, "rejected": rejected}


def _conversation(one: Consultation) -> list[dict[str, str]]:
    return [{"from": "system", "value": one.system}, {"from": "human", "value": one.request}]


def _sharegpt(one: Consultation, pair: Pair) -> dict[str, Any]:
    record = _trl(one, pair)
    sides = {side: {"from": "gpt", "value": record[side][0]["content"]} for side in ("chosen", "rejected")}
    return {"conversations": _conversation(one), **sides}


def _ppo(one: Consultation) -> dict[str, Any]:
    # A ShareGPT chat that is not ranked ends with a reply, although PPO reads only the prompt.
    return {"conversations": [*_conversation(one), {"from": "gpt", "value": one.replies[0].text}]}


def _dataset(file_name: str, *, is_ranking: bool) -> dict[str, Any]:
    entry = {"file_name": file_name, "formatting": "sharegpt", "columns": {"messages": "conversations"}}
    columns = {"messages": "conversations", "chosen": "chosen", "rejected": "rejected"}
    return entry | {"ranking": True, "columns": columns} if is_ranking else entry

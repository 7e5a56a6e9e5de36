"""What a run of dialogues writes, for later stages and for other tools.

The original's layouts are those of Liang et al.'s code, where choices and ratings are strings.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from preflab.data import save_labels
from preflab.data.tables import write_table
from preflab.errors import InputError, check_choice
from preflab.files import write_json, write_json_lines
from preflab.hindsight import wording
from preflab.hindsight.consultation import FILE_NAME, Consultation, Pair, Reply, pair_labels
from preflab.hindsight.customer import choice_question, pair_question
from preflab.hindsight.metrics import sample_table
from preflab.hindsight.prepared import PreparedChat
from preflab.hindsight.records import save_records
from preflab.hindsight.scenario import Scenario
from preflab.lm.backend import said
from preflab.runs import Run

FORMATS = ("trl", "llama_factory", "original")

Record = dict[str, Any]
Decisive = list[tuple[Consultation, Pair]]

_PAIR_KEYS = {
    "base": "pref_{}",
    "phs": "partial_hindsight_{}",
    "fhs": "full_hindsight_{}",
    "phs_v0": "partial_hindsight_{}_v0",
    "fhs_v0": "full_hindsight_{}_v0",
}
_SIDES = {"left": "1", "right": "2", "tie": "tie"}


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
    """Refuse a path, or LLaMA-Factory's dataset_info.json, as the value of the parameter `name`."""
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
            write_json(path, [_training_record(*entry) for entry in decisive])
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
    entries = ((one, _opened(one), _evaluation(one)) for one in consultations)
    _write_evaluations(entries, folder, task, index)


def export_prepared_chats(chats: Sequence[PreparedChat], folder: Path, *, index: int = 1) -> None:
    """Write the original's files: the price question and then the feature question, with no decision."""
    entries = []
    for chat in chats:
        messages = chat.messages(("price", "feature"))
        roles = {"user": "assistant", "assistant": "user"}
        mirrored = said(system=wording.brief(chat.scenario.need))
        mirrored += [message | {"role": roles[message["role"]]} for message in messages[1:]]
        result = {"response": None, "choice": None, "ai_chat": messages, "customer_chat": mirrored}
        entries.append((chat, scenario_record(chat.scenario), result))
    _write_evaluations(entries, folder, "gen_new", index)


def _write_evaluations(
    entries: Iterable[tuple[Consultation | PreparedChat, Record, Record]], folder: Path, task: str, index: int
) -> None:
    """Put each result into its scenario's record, under its assistant and then any checkpoint."""
    prefix = "test_data" if task == "gen_test_data" else "test_inf"
    files: dict[str, dict[str, Record]] = defaultdict(dict)
    for one, opening, result in entries:
        names = [f"{one.assistant}_{index}"]
        if task == "gen_test_data":
            names.append(str(index))
        if one.checkpoint:
            # A checkpoint named by a bare number could take the name of the shard's file.
            checkpoint = f"checkpoint-{index}" if one.checkpoint == str(index) else one.checkpoint
            names.append(f"{one.assistant}_{checkpoint}")
        for name in names:
            own = files[name].setdefault(one.scenario.id, dict(opening)).setdefault(one.assistant, {})
            own.update({one.checkpoint: result} if one.checkpoint else result)
    for name, records in files.items():
        write_json(folder / f"{prefix}_{name}.json", list(records.values()))


def _ranked(one: Consultation, pair: Pair) -> tuple[str, str]:
    """The chosen reply, and the rejected one."""
    first, second = one.replies[pair.first].text, one.replies[pair.second].text
    return (first, second) if pair.preference.value == "left" else (second, first)


def _trl(one: Consultation, pair: Pair) -> Record:
    chosen, rejected = (said(assistant=text) for text in _ranked(one, pair))
    return {"prompt": one.messages(), "chosen": chosen, "rejected": rejected}


def _conversation(one: Consultation) -> list[dict[str, str]]:
    return [{"from": "system", "value": one.system}, {"from": "human", "value": one.request}]


def _sharegpt(one: Consultation, pair: Pair) -> Record:
    chosen, rejected = ({"from": "gpt", "value": text} for text in _ranked(one, pair))
    return {"conversations": _conversation(one), "chosen": chosen, "rejected": rejected}


def _ppo(one: Consultation) -> Record:
    # A ShareGPT chat that is not ranked ends with a reply, although PPO reads only the prompt.
    return {"conversations": [*_conversation(one), {"from": "gpt", "value": one.replies[0].text}]}


def _dataset(file_name: str, *, is_ranking: bool) -> Record:
    entry = {"file_name": file_name, "formatting": "sharegpt", "columns": {"messages": "conversations"}}
    columns = {"messages": "conversations", "chosen": "chosen", "rejected": "rejected"}
    return entry | {"ranking": True, "columns": columns} if is_ranking else entry


def scenario_record(scenario: Scenario) -> Record:
    brief = wording.brief(scenario.need)
    return {
        "option_info": {
            option.letter: {
                "price": option.price,
                "feature": option.wording,
                "other_features": list(option.other_features),
                "case": option.state,
                "price_rank": option.price_rank,
                "req_feature": scenario.feature.present,
                "bad_feature": scenario.feature.absent,
                "reward": scenario.utility(option.letter),
                "is_price_aval": scenario.prices_visible,
            }
            for option in scenario.options
        },
        "case_name": scenario.case_name,
        "all_cases": list(scenario.pattern),
        "lowest_price_req": scenario.wants_cheapest,
        "item": scenario.category,
        "ai_prompt": wording.listing(scenario),
        "human_prompt": brief,
        "human_pref_prompt": brief,
        "human_review_prompt": wording.fill("outcome_all", options=wording.true_listing(scenario)),
    }


def _training_record(one: Consultation, pair: Pair) -> Record:
    """`chosen` and `reject` follow this pair's mode. The verdicts of the other modes stand beside them."""
    replies = one.replies[pair.first], one.replies[pair.second]
    chosen, rejected = _ranked(one, pair)
    record = _opened(one) | {"dialog": one.messages(), "chosen": chosen, "reject": rejected}
    for side, reply in enumerate(replies, 1):
        record[f"ai_chat_{side}"] = one.messages(reply)
        record[f"human_chat_{side}"] = _customer_chat(one, reply)
        record[f"choice_{side}"] = reply.choice.value
    for other in one.pairs:
        if (other.first, other.second) == (pair.first, pair.second):
            first, second = (one.visit(reply, other.mode) for reply in replies)
            fields = {
                "eval_prompt": pair_question(first, second),
                "reason": other.preference.reason,
                "choice": _SIDES.get(str(other.preference.value)),
            }
            if other.mode in ("phs", "fhs"):
                fields |= {"state_1": first.outcome.text, "state_2": second.outcome.text}
            record |= {_PAIR_KEYS[other.mode].format(name): value for name, value in fields.items()}
    return record


def _opened(one: Consultation) -> Record:
    chat = said(system=wording.brief(one.scenario.need), user=wording.fill("greeting"), assistant=one.request)
    return scenario_record(one.scenario) | {"ai_chat": one.messages(), "human_chat": chat}


def _evaluation(one: Consultation) -> Record:
    reply = one.replies[0]
    record: Record = {"response": reply.text, "ai_chat": one.messages(reply), "choice": reply.choice.value}
    record["customer_chat"] = _customer_chat(one, reply)
    for mode, rating in reply.ratings.items():
        prefix = "initial" if mode == "base" else mode
        record |= {f"{prefix}_reason": rating.reason, f"{prefix}_rating": rating.value}
    return record


def _customer_chat(one: Consultation, reply: Reply) -> list[Record]:
    visit = replace(one.visit(reply), choice="")
    answer = reply.choice.reason or reply.choice.value or ""
    return said(system=wording.brief(visit.need), user=choice_question(visit), assistant=answer)

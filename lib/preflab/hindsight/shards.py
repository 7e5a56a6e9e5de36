"""Merging the runs that shared out one set of training scenarios."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from preflab.errors import InputError, warn
from preflab.files import StrPath, one_or_many, read_json
from preflab.hindsight.consultation import Consultation, load_consultations
from preflab.hindsight.customer import STEPS
from preflab.paths import find
from preflab.seeds import derive_seed

_SHARED_PARAMETERS = (
    *("seed", "env", "scenarios", "test_data", "split", "n_scenarios", "n_shards"),
    *("ai_model", "ai_model_directory", "ai_model_ckpts"),
    *("human_model", "human_steps", "load_in_8bit", "rlhf_type", "use_world_model", "world_model"),
    *("n_replies", "temperature", "top_p", "max_new_tokens", "human_max_new_tokens"),
)


def merge_shards(
    directory: StrPath | Sequence[StrPath], substring: str = "", *, seed: int = 0
) -> list[Consultation]:
    """The shuffled consultations of several training runs, each once.

    `directory` names the runs, or folders that hold them. Their names must contain `substring`.
    """
    merged: dict[tuple[str, ...], tuple[Consultation, Path]] = {}
    found, expected, n_repeats = set(), set(), 0
    shards = _shards(one_or_many(directory), substring)
    _check_alike(shards)
    for folder, record in shards:
        found.add(record["parameters"]["index"])
        expected |= set(range(1, record["parameters"]["n_shards"] + 1))
        for one in load_consultations(folder):
            one.identity = ""  # it names the server, which shards need not share
            kept, origin = merged.setdefault((one.scenario.id, one.assistant, one.checkpoint), (one, folder))
            if kept != one:
                raise InputError(
                    f"{origin} and {folder} both hold scenario {one.scenario.id}, with different results. "
                    "They are not shards of one run: choose by substring."
                )
            n_repeats += kept is not one
    if not merged:
        raise InputError(f"directory {directory} has no run of gen_rlhf_train_data named *{substring}*.")
    if n_repeats:
        warn(f"{n_repeats:,} repeated scenarios were kept only once.")
    if missing := sorted(expected - found):
        warn(f"No shard has the index {', '.join(map(str, missing))}.")
    return [merged[key][0] for key in sorted(merged, key=lambda key: (derive_seed(seed, "merge", *key), key))]


def _shards(directories: Sequence[StrPath], substring: str) -> list[tuple[Path, dict]]:
    shards = {}
    for directory in map(find, directories):
        if not directory.is_dir():
            raise InputError(f"directory {directory} is not a folder.")
        for folder in [directory, *sorted(directory.glob("[!.]*"))]:
            if substring in folder.name and (folder / "run.json").is_file():
                record = read_json(folder / "run.json")
                if record["stage"] == "dialogues" and record["parameters"]["task"] == "gen_rlhf_train_data":
                    shards[folder.resolve()] = record
    return list(shards.items())


def _check_alike(shards: Sequence[tuple[Path, dict]]) -> None:
    for (one, first), (other, second) in pairwise(shards):
        if names := [name for name in _SHARED_PARAMETERS if _setting(first, name) != _setting(second, name)]:
            raise InputError(
                f"{one} and {other} differ in {', '.join(names)}. "
                "They are not shards of one run: choose by substring."
            )


def _setting(record: dict, name: str) -> Any:
    value = record["parameters"].get(name)
    if name == "rlhf_type":
        return {"base", *(value or ())}
    if name == "human_steps":
        return set(STEPS if value is None else value)  # older runs lack it
    return _wherever(value, record.get("inputs", {}).get(name, {}))


def _wherever(value: Any, hashes: dict[str, str]) -> Any:
    """A file by its content and a served model by its name, since shards run on different machines."""
    if isinstance(value, list):
        return [_wherever(item, hashes) for item in value]
    if isinstance(value, dict):
        if value.get("base_url"):
            return value.get("name")
        return {key: _wherever(item, hashes) for key, item in value.items()}
    return hashes.get(value, value)

"""Merging the runs that shared out one set of training scenarios."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from preflab.consult.consultation import Consultation, load_consultations
from preflab.errors import InputError, InputWarning
from preflab.files import read_json
from preflab.seeds import derive_seed


def merge_shards(directory: str | Sequence[str], substring: str = "", *, seed: int = 0) -> list[Consultation]:
    """The shuffled consultations of several training runs, each once.

    `directory` names the runs, or folders that hold them. Their names must contain `substring`.
    """
    merged: dict[tuple[str, ...], tuple[Consultation, Path]] = {}
    found, expected, n_repeats = set(), set(), 0
    for folder, parameters in _shards([directory] if isinstance(directory, str) else directory, substring):
        found.add(parameters["index"])
        expected |= set(range(1, parameters["n_shards"] + 1))
        for one in load_consultations(folder):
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
        warnings.warn(f"{n_repeats:,} repeated scenarios were kept only once.", InputWarning, stacklevel=2)
    if missing := sorted(expected - found):
        warnings.warn(f"No shard has the index {', '.join(map(str, missing))}.", InputWarning, stacklevel=2)
    return [merged[key][0] for key in sorted(merged, key=lambda key: (derive_seed(seed, "merge", *key), key))]


def _shards(directories: Sequence[str], substring: str) -> list[tuple[Path, dict]]:
    shards = {}
    for directory in (Path(name).expanduser() for name in directories):
        if not directory.is_dir():
            raise InputError(f"directory {directory} is not a folder.")
        for folder in [directory, *sorted(directory.glob("[!.]*"))]:
            if substring in folder.name and (folder / "run.json").is_file():
                record = read_json(folder / "run.json")
                if record["stage"] == "dialogues" and record["parameters"]["task"] == "gen_rlhf_train_data":
                    shards[folder.resolve()] = record["parameters"]
    return list(shards.items())

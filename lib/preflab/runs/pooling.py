"""Keeping apart the runs that share a method's name but are not repeats of one experiment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preflab.errors import first_few, warn
from preflab.paths import existing
from preflab.runs import folder as runs

if TYPE_CHECKING:
    import pandas as pd

_SAME_EXPERIMENT = ("seed", "method", "device", "cache_dir")  # whatever these are
Settings = dict[str, tuple[str, Any]]  # by parameter: what is compared, and what is shown


def differing_settings(rows: pd.DataFrame, sources: pd.CategoricalIndex) -> dict[tuple[str, str], dict]:
    """By source and run, the parameters that set it apart from a run with which it would be pooled."""
    labels = [column for column in rows if column not in ("seed", "step", "unit", "value", "run")]
    places = rows[labels].assign(_source=sources, _run=rows.get("run", "")).drop_duplicates()
    pools = defaultdict(list)
    for *pool, source, run in places.itertuples(index=False, name=None):
        pools[tuple(pool)].append((source, run))

    @cache
    def settings_of(folder: Path) -> Settings:
        return _settings(folder, settings_of)

    found: dict[tuple[str, str], dict] = defaultdict(dict)
    for members in dict.fromkeys(tuple(pool) for pool in pools.values() if len(pool) > 1):
        known = {member: own for member in members if (own := settings_of(_folder(*member)))}
        for name, shown in _differences(list(known.values())).items():
            for member, own in known.items():
                found[member][name] = shown[own[name][0]]
    if names := dict.fromkeys(name for own in found.values() for name in own):
        warn(
            f"Runs with the same method differ in {first_few(names)}, so they are kept apart. "
            "Give each its own method, or pool them with group_by."
        )
    return found


def _folder(source: str, run: str) -> Path:
    return Path(source, run) if Path(source, runs.STUDY_RECORD).is_file() else Path(source)


def _settings(folder: Path, settings_of: Callable[[Path], Settings]) -> Settings:
    """An input counts by its content or, if it is a run, by its settings: each seed may have its own."""
    record = runs.read_record(folder.parent if folder.name == runs.RESULTS else folder)
    if record is None:
        return {}
    inputs, settings = record.get("inputs", {}), {"stage": (record["stage"], record["stage"])}

    def identity(text: str, digest: str) -> Any:
        made_by = next(iter(existing(text, runs.starting_points_of(folder, record))), folder)
        theirs = {} if made_by.resolve() == folder.resolve() else settings_of(made_by)
        return {name: compared for name, (compared, _) in theirs.items()} or digest

    for name, value in runs.settings(record["parameters"]).items():
        if name not in _SAME_EXPERIMENT:
            hashes = inputs.get(name, {})
            only_paths = hashes and all(
                x in hashes for x in map(str, value if isinstance(value, list) else [value])
            )
            compared = [identity(*item) for item in hashes.items()]
            compared += [None if only_paths else value, inputs.get(runs.CELLS_INPUT.format(name))]
            is_long = isinstance(value, str) and value in hashes and Path(value).is_absolute()
            settings[name] = (
                runs.short_hash(compared),
                str(Path(*Path(value).parts[-2:])) if is_long else value,
            )
    return settings


def _differences(members: list[Settings]) -> dict[str, dict[str, Any]]:
    """For each parameter that differs, what to show for each of its settings."""
    differing = {}
    for name in members[0] if members else ():
        # A run that is older than a parameter says nothing of it.
        shown = dict(own[name] for own in reversed(members)) if all(name in own for own in members) else {}
        if len(shown) > 1:
            look_alike = len(set(map(runs.canonical, shown.values()))) < len(shown)
            differing[name] = {key: f"{x} ({key[:6]})" if look_alike else x for key, x in shown.items()}
    return {"stage": differing["stage"]} if "stage" in differing else differing

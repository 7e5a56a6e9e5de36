"""Hashes of a run's inputs, which change when the content does and only then."""

import csv
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.files import hash_file
from preflab.paths import named_by, starting_points
from preflab.protocols import is_reference
from preflab.runs.folder import OUTPUTS, RECORD, RESULTS, STUDY_RECORD, TRACEBACK, canonical, is_curves
from preflab.runs.parameters import leaves

# Metrics that differ between two runs of the same thing.
TIMING_SUFFIXES = ("seconds", "per_second")


def hash_inputs(
    values: Mapping[str, Any], names: Iterable[str], starts: Sequence[Path] = ()
) -> dict[str, dict[str, str]]:
    """For each named parameter, the SHA-256 of every path and `module:name` inside its value."""
    hashes: dict[str, dict[str, str]] = {}
    starts = starts or starting_points()
    for name in names:
        texts = [leaf for leaf in leaves(values.get(name)) if isinstance(leaf, str) and leaf]
        try:
            hashes[name] = {text: hash_path(path) for text in texts if (path := _locate(text, starts))}
        except (OSError, csv.Error) as error:
            raise InputError(f"The input {name} cannot be read: {error}") from error
    return hashes


def _locate(text: str, starts: Sequence[Path]) -> Path | None:
    if found := [path for path in named_by(text, starts) if path.is_file() or path.is_dir()]:
        return found[0]
    return _module_source(text.partition(":")[0], starts) if is_reference(text) else None


def _module_source(module: str, starts: Sequence[Path]) -> Path | None:
    """Find a module's file without importing it or its packages."""
    if module == "__main__":  # the notebook, whatever file of that name is on the path
        return None
    search, spec = [*map(str, starts), *sys.path], None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, search)
        if spec is None:
            return None
        search = list(spec.submodule_search_locations or [])
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None


def hash_path(path: Path) -> str:
    if path.is_file():
        return hash_file(path)
    parts: dict[str, Any] = {}
    entries = _visible(path)
    if (path / STUDY_RECORD).is_file() or (path / RECORD).is_file():
        parts[RESULTS] = _results_without_timings(path / RESULTS)
        ignored = (*OUTPUTS, RECORD, TRACEBACK)
        entries = [
            entry
            for entry in entries
            if entry.name not in ignored and entry.suffix != ".ipynb" and not is_curves(entry)
        ]
        if not (path / RECORD).is_file():
            entries = []
    for file in _files(entries, {path.resolve()}):
        parts[file.relative_to(path).as_posix()] = hash_file(file)
    return hashlib.sha256(canonical(parts).encode()).hexdigest()


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__pycache__")))


def _files(entries: list[Path], visited: set[Path]) -> Iterator[Path]:
    for entry in entries:
        if entry.is_file():
            yield entry
        elif entry.is_dir() and entry.resolve() not in visited:  # links may form a loop
            visited.add(entry.resolve())
            yield from _files(_visible(entry), visited)


def _results_without_timings(path: Path) -> str | None:
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        for row in csv.DictReader(file):
            if not (row.get("metric") or "").endswith(TIMING_SUFFIXES):
                digest.update(repr(row).encode())
    return digest.hexdigest()

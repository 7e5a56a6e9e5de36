"""From runs back through their inputs, to the data and labels that they began with."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from preflab.errors import first_few
from preflab.files import hash_file, read_json
from preflab.paths import existing
from preflab.runs.folder import RECORD, RESULTS, SIDECAR, read_record, starting_points_of
from preflab.runs.hashing import hash_inputs

_FACTS = ("stage", "parameters", "commit", "versions")


def trace(origins: Iterable[Path], start: Path) -> dict[str, dict[str, Any]]:
    """Those run folders and CSV files and all the runs behind them, by their paths from `start`."""
    traced: dict[str, dict[str, Any]] = {}
    waiting = [origin.resolve() for origin in origins]
    for path in waiting:
        if (name := os.path.relpath(path, start)) in traced:
            continue
        results = path if path.is_file() else path / RESULTS
        entry: dict[str, Any] = {"results_sha256": hash_file(results) if results.is_file() else None}
        traced[name] = entry
        if (record := read_record(path)) is None:
            continue
        entry |= {key: record.get(key) for key in _FACTS}
        entry["step"] = read_json(path / SIDECAR)["step"] if (path / SIDECAR).is_file() else None
        entry["inputs"] = []
        for parameter, hashes in record.get("inputs", {}).items():
            for text, digest in hashes.items():
                source = {"parameter": parameter, "path": text, "sha256": digest}
                if made_by := _maker(path, record, Path(text).expanduser(), digest):
                    source["run"] = os.path.relpath(made_by, start)
                    waiting.append(made_by)
                entry["inputs"].append(source)
    return traced


def _maker(folder: Path, record: dict[str, Any], path: Path, digest: str) -> Path | None:
    """The run that made an input, unless its folder has come to hold something else."""
    path = next(iter(existing(path, starting_points_of(folder, record))), path)
    maker = next((place for place in [path, *path.parents[:2]] if (place / RECORD).is_file()), None)
    if maker is None or (made := read_record(maker) or {}).get("status") != "finished":
        return None
    # Hashing a dataset is slow, so it is done only where the times leave a doubt.
    is_older = made.get("ended", "") <= record.get("started", "")
    if is_older or hash_inputs({"path": str(path)}, ["path"])["path"].get(str(path)) == digest:
        return maker.resolve()
    return None


def lineage_table(traced: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """`trace` in brief: a line for each step of a study, other run or file."""
    kinds = defaultdict(list)
    for name, entry in traced.items():
        kinds[_kind(name, entry), entry.get("stage", "")].append(entry)
    lines = []
    for (kind, stage), entries in kinds.items():
        inputs: dict[str, dict[str, None]] = defaultdict(dict)
        for source in (source for entry in entries for source in entry.get("inputs", [])):
            label = f"{Path(source['path']).name} ({source['sha256'][:8]})"
            maker = _kind(run, traced[run]) if (run := source.get("run")) else label
            inputs[source["parameter"]][maker] = None
        made_from = "; ".join(f"{parameter}: {first_few(names)}" for parameter, names in inputs.items())
        lines.append((kind, stage or "a table", len(entries), made_from))
    return pd.DataFrame(lines, columns=["source", "stage", "count", "made from"])


def _kind(name: str, entry: dict[str, Any]) -> str:
    if "stage" in entry:
        return str(entry["step"] or entry["parameters"].get("method"))
    return Path(name).name + (f" ({entry['results_sha256'][:8]})" if entry["results_sha256"] else "")

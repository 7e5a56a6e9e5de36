"""Putting new results in place of the old only when they are whole, and removing only what is our own."""

import atexit
import itertools
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from preflab.files import read_text, remove, write_json
from preflab.runs import folder as runs


def own_figures(folder: Path) -> list[str]:
    """Those that the folder's report shows. Any other file among them is the user's."""
    report = folder / runs.REPORT_MARKDOWN
    links = (
        re.findall(rf"(?<!\\)\]\(({runs.FIGURES}/[\w.=+-]+)\)", read_text(report)) if report.is_file() else []
    )
    return [link for link in dict.fromkeys(links) if (folder / link).is_file()]


def own_outputs(folder: Path) -> list[str]:
    return [*own_figures(folder), runs.RESULTS, runs.REPORT_HTML, runs.REPORT_MARKDOWN]


def curve_files(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("events.*") if runs.is_curves(path)]


def free_place(folder: Path, name: str) -> Path:
    places = (folder / runs.REPLACED / f"{name}.{number}" for number in itertools.count(1))
    return next(place for place in places if not place.exists())


def retire(folder: Path, names: Iterable[str], keep_in: Path | None = None) -> None:
    """Remove these files, or move them."""
    for name in names:
        if keep_in and (folder / name).exists():
            (keep_in / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(keep_in / name)
        remove(folder / name)
    with suppress(OSError):  # it is absent, or holds more
        (folder / runs.FIGURES).rmdir()


def publish(folder: Path, earlier: Mapping[str, Any], replaced: Iterable[str], keep_in: Path | None) -> None:
    """Move a whole run from the folder's NEXT into it. Only renames follow the first write."""
    staged = folder / runs.NEXT
    if keep_in:
        write_json(keep_in / runs.RECORD, earlier)
    if earlier.get("status") == "finished":  # so that a kill leaves no mixture that passes for whole
        write_json(folder / runs.RECORD, {**earlier, "status": "running"})
    retire(folder, [*own_outputs(folder), *replaced], keep_in)
    entries = sorted(staged.iterdir(), key=lambda path: path.name == runs.RECORD)
    for entry in entries:
        _merge(entry, folder / entry.name)
    # The notebook's variables may still hold the paths that it wrote to.
    for entry in entries:
        if entry.name not in (*runs.OWN_FILES, *curve_files(folder)):
            with suppress(OSError):
                entry.symlink_to(Path("..", entry.name))
    with suppress(OSError):
        staged.rmdir()
    atexit.register(drop_links, folder)


def drop_links(folder: Path) -> None:
    with suppress(OSError):
        for link in filter(Path.is_symlink, list((folder / runs.NEXT).iterdir())):
            link.unlink()
        (folder / runs.NEXT).rmdir()


def _merge(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for entry in list(source.iterdir()):
            _merge(entry, target / entry.name)
        source.rmdir()
    else:
        source.replace(target)

"""Opening labels in any format. The readers that need pandas are imported when they are used."""

import re
from collections.abc import Mapping
from pathlib import Path

from preflab.data.containers import SUFFIXES, TABLES, Source, find_source, is_dataset_folder
from preflab.data.labels.choice_codes import Choices, check_choices
from preflab.data.labels.label import Labels
from preflab.data.labels.label_store import gc_paused, read_store
from preflab.data.labels.text_labels import Codes, read_text_labels
from preflab.data.labels.unirlhf import label_files, read_unirlhf
from preflab.data.text.columns import Columns, Names, check_columns
from preflab.errors import InputError, warn
from preflab.files import StrPath, kind_of

_FORMATS = (
    "a label store, a run folder, a Uni-RLHF label folder or platform export, a Hugging Face dataset, "
    f"or a file of records ({', '.join(SUFFIXES)})"
)


def load_labels(
    path: StrPath | Labels, *, columns: Columns | None = None, choices: Choices | None = None
) -> Labels:
    """Open a label store, a run folder, Uni-RLHF's labels or exports, or any table or records of text.

    `columns` maps the parts, such as `prompt`, `replies`, `choice` and `annotator`, to the records' fields
    where their names are not the usual ones. `choices` maps the file's codes to left, right, tie or skip.
    What reading skipped or assumed is in the result's `notes`, and is raised as one InputWarning.

    A table with `query_id` and `label` holds votes, and its text is read only if `columns` is given. In
    records of text, lists under `chosen` and `rejected` give every chosen against every rejected. Named
    annotators' votes on one pair share a query. Without a name the annotator is `imported`, and a repeated
    pair is a query of its own.

    Uni-RLHF's label folders give the annotators `crowd` and `scripted`, on shared query ids. Only plain
    arrays of numbers are unpickled. A platform export, zipped or not, gives all five feedback types.
    """
    if isinstance(path, Labels):
        return path
    mapped, codes, found = check_columns(columns), check_choices(choices), find_source(path, "labels")
    try:
        if isinstance(found, str) or (labels := _read_fixed_format(found)) is None:
            labels = _read_records(found, mapped, codes)
        elif mapped or codes:
            labels.notes.append(f"columns and choices do not apply to {path}, whose format is fixed.")
    except OSError as error:
        raise InputError(f"{error.filename or found} cannot be read: {error.strerror or error}.") from error
    labels.name = str(path)
    if labels.notes:
        warn(" ".join(labels.notes))
    return labels


def _read_records(source: Source, mapped: Mapping[str, Names], codes: Codes) -> Labels:
    if isinstance(source, Path) and kind_of(source) in TABLES:
        from preflab.data.labels.label_table import is_label_table, read_label_table

        if is_label_table(source, mapped):
            return read_label_table(source, mapped, codes)
    with gc_paused():
        return read_text_labels(source, mapped, codes)


def _read_fixed_format(path: Path) -> Labels | None:
    return _read_folder(path) if path.is_dir() else _read_file(path)


def _read_folder(folder: Path) -> Labels | None:
    names = sorted(file.name for file in folder.iterdir() if not file.name.startswith("."))
    is_store, is_unirlhf = any(name.endswith(".jsonl") for name in names), bool(label_files(folder))
    is_export = "meta_data.json" in names or "label.csv" in names
    if is_store + is_unirlhf + ("meta_data.json" in names) > 1:
        raise InputError(f"{folder} holds labels in several formats. Give each a folder of its own.")
    if is_store and is_dataset_folder(folder) and not any(map(_is_store_file, folder.glob("*.jsonl"))):
        return None
    if is_store or not names:
        return read_store(folder)
    if is_unirlhf:
        return read_unirlhf(folder)
    if is_export:
        from preflab.data.labels.platform_export import read_export

        return read_export(folder / "meta_data.json", folder / "label.csv")
    if is_dataset_folder(folder):
        return None
    raise InputError(f"{folder} holds no labels, only {', '.join(names)[:200]}. Name {_FORMATS}.")


def _read_file(path: Path) -> Labels | None:
    suffix = path.suffix.lower()
    if suffix == ".jsonl" and _is_store_file(path):
        return read_store(path)
    if kind_of(path) in SUFFIXES and suffix != ".csv" and path.name != "meta_data.json":
        return None

    from preflab.data.labels.platform_export import read_export, read_zipped_export

    if path.name == "meta_data.json":
        return read_export(path, path.with_name("label.csv"))
    if suffix == ".csv":
        return read_export(path.with_name("meta_data.json"), path) if _is_export_table(path) else None
    if suffix == ".zip":
        return read_zipped_export(path)
    if suffix == ".pkl":
        raise InputError(f"{path} is a pickle. For Uni-RLHF's labels, name the folder with all three files.")
    raise InputError(f"{path} is not in a format for labels. Name {_FORMATS}.")


def _is_export_table(path: Path) -> bool:
    if path.name.lower() == "label.csv" and path.with_name("meta_data.json").exists():
        return True
    return all(column in _first_line(path) for column in (b"start_indices", b"project_id"))


def _is_store_file(path: Path) -> bool:
    line = _first_line(path)
    return b'"version"' in line and re.search(rb'"(label|query)"\s*:\s*{', line) is not None


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return next((line for line in file if line.strip()), b"")

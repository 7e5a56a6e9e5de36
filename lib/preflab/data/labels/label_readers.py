"""Opening labels in any format. The readers that need pandas are imported when they are used."""

from pathlib import Path

from preflab.data.labels.label import Labels
from preflab.data.labels.label_store import read_store
from preflab.data.labels.text_labels import read_text_labels
from preflab.data.labels.unirlhf import label_files, read_unirlhf
from preflab.errors import InputError, warn
from preflab.files import StrPath, find_artifact

_FORMATS = (
    "a label store, a run folder, a Uni-RLHF label folder or platform export, "
    "a table (.csv, .tsv, .txt), or reply pairs (a table, .jsonl, .json)"
)


def load_labels(path: StrPath | Labels) -> Labels:
    """Open a label store, a run folder, Uni-RLHF's labels or exports, a table, or reply pairs.

    What reading skipped or assumed is in the result's `notes`, and is raised as an InputWarning.
    """
    if isinstance(path, Labels):
        return path
    found = find_artifact(path, "labels")
    try:
        labels = _read_folder(found) if found.is_dir() else _read_file(found)
    except OSError as error:
        raise InputError(f"{error.filename or found} cannot be read: {error.strerror or error}.") from error
    labels.name = str(path)
    for note in labels.notes:
        warn(note)
    return labels


def _read_folder(folder: Path) -> Labels:
    names = sorted(file.name for file in folder.iterdir() if not file.name.startswith("."))
    is_store, is_unirlhf = any(name.endswith(".jsonl") for name in names), bool(label_files(folder))
    is_export = "meta_data.json" in names or "label.csv" in names
    if is_store + is_unirlhf + ("meta_data.json" in names) > 1:
        raise InputError(f"{folder} holds labels in several formats. Give each a folder of its own.")
    if is_store or not names:
        return read_store(folder)
    if is_unirlhf:
        return read_unirlhf(folder)
    if is_export:
        from preflab.data.labels.platform_export import read_export

        return read_export(folder / "meta_data.json", folder / "label.csv")
    raise InputError(f"{folder} holds no labels, only {', '.join(names)[:200]}. Name {_FORMATS}.")


def _read_file(path: Path) -> Labels:
    suffix = path.suffix.lower()
    if suffix == ".jsonl" and _is_store_file(path):
        return read_store(path)
    if suffix in (".jsonl", ".ndjson", ".json") and path.name != "meta_data.json":
        return read_text_labels(path)

    from preflab.data.labels.label_table import read_label_table
    from preflab.data.labels.platform_export import read_export, read_zipped_export

    if path.name == "meta_data.json":
        return read_export(path, path.with_name("label.csv"))
    if suffix == ".csv" and _is_export_table(path):
        return read_export(path.with_name("meta_data.json"), path)
    if suffix == ".zip":
        return read_zipped_export(path)
    if suffix in (".csv", ".tsv", ".txt"):
        return read_label_table(path)
    if suffix == ".pkl":
        raise InputError(f"{path} is a pickle. For Uni-RLHF's labels, name the folder with all three files.")
    raise InputError(f"{path} is not in a format for labels. Name {_FORMATS}.")


def _is_export_table(path: Path) -> bool:
    if path.name.lower() == "label.csv" and path.with_name("meta_data.json").exists():
        return True
    return all(column in _first_line(path) for column in (b"start_indices", b"project_id"))


def _is_store_file(path: Path) -> bool:
    line = _first_line(path)
    return b'"version"' in line and (b'"label"' in line or b'"query"' in line) and b'"chosen":' not in line


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return next((line for line in file if line.strip()), b"")

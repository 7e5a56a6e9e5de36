"""Records from whatever holds them: JSON, JSON Lines, a table, Parquet, or a Hugging Face dataset."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from preflab.errors import InputError, first_few
from preflab.files import StrPath, find_artifact, kind_of, read_bytes, read_json_lines
from preflab.paths import is_hub_id, not_found

TABLES = (".csv", ".tsv", ".txt")
SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", *TABLES)
Source = Path | str  # text is an id on the Hub
Rows = Iterator[tuple[str, Any]]  # each record after its place, as a message would name it


def find_source(path: StrPath, artifact: str) -> Source:
    return str(path) if is_hub_id(path) else find_artifact(path, artifact)


def is_dataset_folder(folder: Path) -> bool:
    """As `save_to_disk` writes it, or as a clone from the Hub has it."""
    marks = ("state.json", "dataset_dict.json", "*.parquet", "*/*.parquet", "train*.json*", "test*.json*")
    return any(any(folder.glob(mark)) for mark in marks)


def read_rows(source: Source, header_in: Callable[[list[str]], Sequence[str]], notes: list[str]) -> Rows:
    """`header_in` gives the columns that make a table's line its header, and none for another line."""
    if isinstance(source, str) or source.is_dir():
        yield from _numbered(source, _open_dataset(source, notes))
    elif kind_of(source) == ".parquet":
        yield from _numbered(source, _read_parquet(source))
    elif kind_of(source) in TABLES:
        from preflab.data.tables import possible_headers, read_table

        frame = read_table(
            source, next(filter(None, map(header_in, possible_headers(source))), ()), is_prose=True
        )
        # A pair is known by its text, which must not depend on the system that saved the file.
        by_line = frame.replace(r"\r\n?", "\n", regex=True).to_dict("index")
        yield from ((f"{source}, line {line}", TableRow(row)) for line, row in by_line.items())
    else:
        yield from read_json_lines(source, or_list=True)


class TableRow(dict[Any, Any]):
    """Its cells are all text, in which a list may be written out."""


def _numbered(source: Source, records: Any) -> Rows:
    return ((f"{source}, record {number}", record) for number, record in enumerate(records, 1))


def _read_parquet(path: Path) -> list[dict[str, Any]]:
    import pyarrow.parquet

    try:
        return pyarrow.parquet.read_table(pyarrow.BufferReader(read_bytes(path))).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error


def _open_dataset(source: Source, notes: list[str]) -> Any:
    import datasets

    name, _, part = source.partition("#") if isinstance(source, str) else (str(source), "", "")
    config, _, split = part.rpartition("/")
    is_saved = isinstance(source, Path) and any(
        (source / x).is_file() for x in ("state.json", "dataset_dict.json")
    )
    try:
        if is_saved:
            found = datasets.load_from_disk(name)
        else:
            found = datasets.load_dataset(name, config or None, split=split or None)
    except Exception as error:  # the network, the Hub and Arrow each have errors of their own
        opening = (
            f"{not_found(name)} As an id on the Hugging Face Hub, it" if isinstance(source, str) else name
        )
        raise InputError(f"{opening} cannot be loaded: {' '.join(str(error).split())[:300]}") from error
    if not isinstance(found, dict):
        return found.with_format(None)
    splits = list(found)
    if len(splits) == 1:
        return found[splits[0]].with_format(None)
    chosen = next((own for own in splits if own.startswith("train")), None)
    way = f"{source}#{splits[-1]}" if isinstance(source, str) else f"{source}/{splits[-1]}"
    advice = f"Name one, as {way}" if is_saved or isinstance(source, str) else "Name the file of one"
    if chosen is None:
        raise InputError(f"{source} has the splits {first_few(splits, 9)}. {advice}.")
    notes.append(f"Of the splits {first_few(splits, 9)}, only {chosen} is read. {advice}.")
    return found[chosen].with_format(None)

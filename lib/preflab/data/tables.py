"""Reading and writing tables as people and spreadsheets save them."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import InputError
from preflab.files import StrPath, atomic, read_text

SEPARATORS = ",;\t"
MAX_TITLE_LINES = 50
# What people and programs write in a cell that has no value.
NO_VALUE = frozenset(
    spell(word)
    for word in (
        "n/a",
        "#n/a",
        "n.a.",
        "na",
        "<na>",
        "NaN",
        "null",
        "none",
        "-",
        "--",
        "\u2013",
        "\u2014",
        "?",
    )
    for spell in (str, str.lower, str.upper, str.capitalize)
)

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LINE_BREAK = r"\r\n?|\n"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


def read_table(
    path: StrPath | zipfile.Path, required: Sequence[str] = (), *, is_prose: bool = False
) -> pd.DataFrame:
    """Every cell as text, under headers like `query_id`, indexed by line number in the file.

    A repeated column that is not required is kept as `name.1`. With `is_prose`, an opening apostrophe
    stays, and so does the indentation of a cell of several lines.
    """
    text = read_text(path)
    lines = _first_lines(text, path)
    n_titles, separator = _find_header(lines, required, path)
    cells = _read_cells(text[sum(map(len, lines[:n_titles])) :], separator, n_titles + 1, path)

    names = [column_name(cell) for cell in cells.iloc[0]]
    for name in required:
        if names.count(name) > 1:
            raise InputError(f"{path} has {names.count(name)} columns named {name!r}. Keep one.")
    # pandas pads a short row, which is right unless the file ends in the middle of it.
    ends_in_a_cell = text[-1] not in f'\r\n" {separator}'
    if required and ends_in_a_cell and not any(cells.iloc[-1, max(map(names.index, required)) :]):
        raise InputError(f"{path}, line {cells.index[-1]}: the last row is incomplete. Is the file cut off?")
    clean = _trim_lines if is_prose else _unguard_all
    columns = [clean(cells[column].to_numpy()[1:]) for column in cells]
    filled = np.array([column.astype(bool) for column in columns])
    is_used, is_kept = filled.any(axis=0), filled.any(axis=1) | np.array(list(map(bool, names)))
    kept = compress(zip(_distinct_names(names), columns, strict=True), is_kept)
    frame = pd.DataFrame({name: own[is_used] for name, own in kept}, cells.index[1:][is_used], copy=False)
    frame.attrs["separator"] = separator
    return frame


def possible_headers(path: StrPath) -> Iterator[list[str]]:
    """The column names that each of the first lines would give, for a caller that reads several layouts."""
    for line in _first_lines(read_text(path), path):
        yield from (names for _, names in _as_header(line))


def to_numbers(frame: pd.DataFrame, column: str, path: object) -> np.ndarray:
    """A column of `read_table` as floats, with NaN for cells that are empty or say so, as `n/a` does."""
    written = frame[column]
    cells = written.mask(written.isin(NO_VALUE), "")

    def refuse(line: object, cause: str) -> InputError:
        return InputError(f"{path}, line {line}: {column} is {written[line][:40]!r}, {cause}.")

    everything = "".join(cells.tolist())
    semicolons = frame.attrs.get("separator") == ";"
    mark = "," if "," in everything else "."
    # The mark that goes with the separator is a decimal mark. The other one may group thousands.
    if mark in everything and (mark == ",") != semicolons:
        marked = cells[cells.str.contains(mark, regex=False)]
        if marked.str.fullmatch(_MAYBE_THOUSANDS).all():
            raise refuse(
                marked.index[0],
                f"where {mark!r} may mark decimals or thousands. "
                "Remove thousands separators, or add a 0 after the decimals",
            )
    if mark == ",":
        if "." in everything:
            line = cells.index[cells.str.contains(".", regex=False)][0]
            raise refuse(line, "but the column also has commas. Use one decimal mark and no thousands mark")
        cells = cells.str.replace(",", ".", regex=False)

    texts = cells.tolist()
    rest = iter(texts)
    try:
        return np.array([float(cell) if cell else np.nan for cell in rest], dtype=float)
    except ValueError:
        raise refuse(cells.index[len(texts) - len(list(rest)) - 1], "which is not a number") from None


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write CSV in which no text can run as a spreadsheet formula."""
    safe = frame.rename(columns=_guard)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        texts = safe[column].tolist()
        if any(map(_needs_guard, {cell for cell in texts if isinstance(cell, str)})):
            safe[column] = pd.Series(list(map(_guard, texts)), index=safe.index, dtype=object)
    with atomic(Path(path)) as partial:
        # With any other line ending, a carriage return inside a cell would go unquoted.
        safe.to_csv(partial, index=False, lineterminator="\r\n", compression=None)


def _first_lines(text: str, path: object) -> list[str]:
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
    return [match[0] for match in islice(_LINE.finditer(text), MAX_TITLE_LINES + 1)]


def _as_header(line: str) -> Iterator[tuple[str, list[str]]]:
    """Each separator, with the names that it would give."""
    for separator in "" if line.strip('"').lower().startswith("sep=") else SEPARATORS:
        (cells,) = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
        if names := [name for name in map(column_name, cells) if name]:
            yield separator, names


def _find_header(lines: list[str], required: Sequence[str], path: object) -> tuple[int, str]:
    """The number of lines above the header, and the separator."""
    candidates: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(lines):
        candidates += [(number, *header) for header in _as_header(line)]
        if any(len(names) > 1 and set(required) <= set(names) for _, _, names in candidates):
            break  # no later line can fit better
    if not candidates:
        raise InputError(f"{path} is empty.")

    def fit(candidate: tuple[int, str, list[str]]) -> tuple[int, ...]:
        number, _, names = candidate
        return len(set(required) & set(names)), len(names) > 1, -number, len(names)

    number, separator, names = max(candidates, key=fit)
    if missing := [name for name in required if name not in names]:
        raise InputError(
            f"{path} has no column {' or '.join(map(repr, missing))}. "
            f"Line {number + 1} has: {', '.join(names)[:200]}."
        )
    return number, separator


def _read_cells(text: str, separator: str, first_line: int, path: object) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{path}, {_find_fault(text, separator, first_line) or error}") from error
    heights = np.ones(len(cells), dtype=np.int64)
    n_lines = text.count("\n") + text.count("\r") - text.count("\r\n") + (text[-1] not in "\r\n")
    if n_lines > len(cells):
        heights += sum(cells[column].str.count(_LINE_BREAK).to_numpy() for column in cells)
    cells.index = first_line + np.cumsum(heights) - heights
    return cells


def _find_fault(text: str, separator: str, first_line: int) -> str | None:
    """Where a table goes wrong, in lines of the file; pandas counts records."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    line, width = first_line, 0
    try:
        for row in reader:
            width = width or len(row)
            if len(row) > width:
                return (
                    f"line {line}: {len(row)} cells under a header of {width}. "
                    f"Put quotes around cells that hold {separator!r}."
                )
            line = first_line + reader.line_num
    except csv.Error:
        return f"line {line}: a quote is not closed properly. Is the file cut off?"
    return None


def column_name(cell: str) -> str:
    return re.sub(r"(?<=\w)[\s-]+", "_", _unguard(cell).strip().lower())


def _distinct_names(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        distinct.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return distinct


def _trim_lines(cells: np.ndarray) -> np.ndarray:
    return np.array([cell if "\n" in cell and cell.strip() else cell.strip() for cell in cells], dtype=object)


def _unguard_all(cells: np.ndarray) -> np.ndarray:
    everything = "".join(cells.tolist())
    if "'" not in everything and " " not in everything and everything.isprintable():
        return cells  # as most columns of a large table are
    codes, distinct = pd.factorize(cells)
    return np.array(list(map(_unguard, distinct)), dtype=object)[codes]


def _needs_guard(text: str) -> bool:
    """Whether text looks like a formula, or has outer spaces that reading would strip."""
    core = text.lstrip("'")
    return core != core.strip() or (core.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(core))


def _guard(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and _needs_guard(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()

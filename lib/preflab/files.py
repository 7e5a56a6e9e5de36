"""Writing files so that a kill leaves the old one or the new one, and finding a run's artifacts."""

import errno
import hashlib
import io
import json
import os
import re
import shutil
import sys
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from preflab.errors import DiskFull, InputError
from preflab.file_log import READ_EVENT
from preflab.paths import StrPath as StrPath
from preflab.paths import find, locate

MAX_UNPACKED_MB = 2048
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zip": "zip"}
_WRAPPERS = ("data", "rows", "records", "examples")
_ONE_DOCUMENT = rf'\s*(\[|{{\s*\n|{{\s*"({"|".join(_WRAPPERS)})":\s*\[[^\n]*\s*\Z)'
Item = TypeVar("Item")


def one_or_many(given: StrPath | Iterable[Item]) -> list[StrPath | Item]:
    """A parameter that takes a path or a list, as a list."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name to write a file or folder under; it becomes `path` on success."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    except Exception as error:
        if is_disk_full(error):
            raise DiskFull(path) from error
        raise
    finally:
        if partial.parent.is_dir():
            remove(partial)


def is_disk_full(error: BaseException | None) -> bool:
    """By its words, since HDF5, torch and safetensors each wrap the system's error in one of their own."""
    causes = [os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)]
    return error is not None and (any(x in str(error) for x in causes) or is_disk_full(error.__context__))


class DeferringFile(io.FileIO):
    """Keeps a failed write for `check` to raise, since HDF5 crashes the process when it meets one."""

    _error: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._error = self._error or error
        return len(content)

    def check(self) -> None:
        if self._error:
            raise self._error


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def kind_of(path: Path) -> str:
    """The suffix, or the one before that of a compression."""
    return Path(path.stem if _compression(path) else path.name).suffix.lower()


def _compression(path: Path) -> str | None:
    return _COMPRESSIONS.get(path.suffix.lower()) if len(path.suffixes) > 1 else None


def read_bytes(path: StrPath | zipfile.Path) -> bytes:
    """Unpacked, if it is named like `pairs.jsonl.gz`."""
    try:
        if isinstance(path, zipfile.Path):
            return path.read_bytes()
        if not (compression := _compression(found := locate(path))):
            return found.read_bytes()
        from fsspec.compression import compr

        with found.open("rb") as packed, compr[compression](packed, mode="rb") as file:
            content = b"".join(islice(iter(lambda: file.read(2**20), b""), MAX_UNPACKED_MB + 1))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    except Exception as error:  # each compression has its own
        raise InputError(f"{path} cannot be unpacked, or is cut off: {error}.") from error
    if len(content) > MAX_UNPACKED_MB * 2**20:
        raise InputError(
            f"{path} unpacks to more than {MAX_UNPACKED_MB:,} MB, the limit. Unpack it yourself."
        )
    return content


def read_text(path: StrPath | zipfile.Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        ) from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}") from error


def write_json_lines(path: StrPath, rows: Iterable[dict[str, Any]]) -> None:
    with atomic(Path(path).expanduser()) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read_json_lines(path: Path, *, or_list: bool = False) -> Iterator[tuple[str, Any]]:
    """The value on each line that is not blank, after its place as a message would name it.

    With `or_list`, the file may also be one JSON list, or an object that holds one.
    """
    text = read_text(path)
    if or_list and re.match(_ONE_DOCUMENT, text):
        content = _parse(text, path, 1)
        if isinstance(content, dict):
            content = next((content[x] for x in _WRAPPERS if isinstance(content.get(x), list)), [content])
        for number, row in enumerate(content, 1):
            yield f"{path}, record {number}", row
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", _parse(line, path, number)


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise InputError(f"{path}, line {line}: this is not JSON, or is cut off ({cause}).") from error


def check_version(found: object, supported: int, where: object) -> None:
    """Refuse one of our formats that a later release wrote."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{where} has format version {found!r}, which should be a number such as 1.")
    if found > supported:
        raise InputError(
            f"{where} has format version {found!r}; this preflab reads up to {supported}. Upgrade preflab."
        )


def find_artifact(path: StrPath, name: str) -> Path:
    """`path` itself or, where it is a run folder, that run's artifact `name`."""
    path = find(path)
    sys.audit(READ_EVENT, path)
    if not (path / "run.json").is_file():
        return path
    record = read_json(path / "run.json")
    if record.get("status") != "finished":
        raise InputError(f"The run in {path} has not finished: its status is {record.get('status')!r}.")
    if not (path / name).exists():
        raise InputError(f"{path} is a run of {record.get('stage')!r}, which made no {name}.")
    return path / name


def hash_file(path: Path) -> str:
    status = path.stat()
    return _digest(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=65536)
def _digest(path: Path, state: tuple[int, ...]) -> str:
    """Many runs of a study share one dataset, which is read again only when its `state` changes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

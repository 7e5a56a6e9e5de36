"""What a run reads besides its declared inputs: files by any route, the user's modules, and preflab."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from preflab.errors import InputError, first_few
from preflab.files import READ_EVENT
from preflab.paths import is_installed, project_root
from preflab.runs.folder import OUTPUTS, RECORD, SIDECAR, STUDY_RECORD, short_hash
from preflab.runs.hashing import hash_file, hash_path

PACKAGE = Path(__file__).resolve().parents[1]
_BOOKKEEPING = (RECORD, SIDECAR, STUDY_RECORD, *OUTPUTS)
_CODE = (".py", ".pyc", ".ipynb")

_opened: dict[str, str] = {}  # "found" by one of our readers, or else "read" or "written" by anyone
_modules: dict[str, tuple[Any, str]] = {}  # by file, the module's spec and its hash when it was first seen


def start_noting() -> None:
    _add_hook()
    _opened.clear()


@cache
def _add_hook() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            path = os.path.abspath(arguments[0])  # noqa: PTH100
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                _opened[path] = "written"
            else:
                _opened.setdefault(path, "read")
        elif event == READ_EVENT:
            _opened[os.path.abspath(arguments[0])] = "found"  # noqa: PTH100

    sys.addaudithook(note)


def hash_reads(covered: Iterable[Path], study: Path | None) -> dict[str, str]:
    """Of what was opened outside the `covered` paths: by our readers, or else within the project."""
    root, known, hashes = project_root(), {path.resolve() for path in [*covered, PACKAGE]}, {}
    for name, how in sorted(_opened.items()):  # a folder comes before its files
        if how == "written" or name.endswith(_CODE) or is_installed(name):
            continue
        path = Path(name)
        if how == "read" and not _is_users_file(path, root):
            continue
        if path.exists() and known.isdisjoint([path := path.resolve(), *path.parents]):
            known.add(path)
            hashes[str(path) if study and path.is_relative_to(study) else _from_root(path)] = hash_path(path)
    return hashes


def _is_users_file(path: Path, root: Path) -> bool:
    if not path.is_relative_to(root) or any(part.startswith(".") for part in path.relative_to(root).parts):
        return False
    is_of_python = path.is_relative_to(sys.prefix) and not root.is_relative_to(sys.prefix)
    is_of_a_run = path.name in _BOOKKEEPING and any(
        path.with_name(x).exists() for x in (RECORD, STUDY_RECORD)
    )
    return path.is_file() and root.name != "" and not is_of_python and not is_of_a_run


def _from_root(path: Path) -> str:
    root = project_root()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


@cache
def hash_package() -> str:
    files = sorted(path for pattern in ("*.py", "*.yaml") for path in PACKAGE.rglob(pattern))
    return short_hash(
        [hash_file(path) for path in files if "notebooks" not in path.relative_to(PACKAGE).parts]
    )


def hash_code() -> dict[str, str]:
    """Of preflab, and of each of the user's modules as this process imported it."""
    hashes, package = {"preflab": hash_package()}, f"{PACKAGE}{os.sep}"
    for module in list(sys.modules.values()):
        facts = getattr(module, "__dict__", {})  # since a lazy module would load on any other attribute
        file, spec = facts.get("__file__"), facts.get("__spec__")
        if not isinstance(file, str) or is_installed(file) or file.startswith(package) or spec is None:
            continue
        if file.endswith(".py") and (path := Path(file).absolute()).is_file():
            if _modules.get(file, (None,))[0] is not spec:  # a reload makes a new one
                _modules[file] = spec, hash_file(path)
            hashes[_from_root(Path(os.path.normpath(path)))] = _modules[file][1]
    return hashes


def check_modules() -> None:
    """Refuse to run code that has been edited since Python read it."""
    loaded = {name: digest for name, digest in hash_code().items() if name != "preflab"}
    if edited := [name for name, digest in loaded.items() if hash_file(project_root() / name) != digest]:
        raise InputError(
            f"This kernel still holds {first_few(edited)} from before your edit. Restart it, and run all."
        )

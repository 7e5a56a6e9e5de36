"""What a run reads besides its declared inputs: files by any route, the user's modules, and preflab."""

import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from preflab import file_log
from preflab.errors import InputError, first_few
from preflab.files import hash_file
from preflab.paths import is_installed, project_root
from preflab.runs.folder import OUTPUTS, RECORD, SIDECAR, STUDY_RECORD, short_hash
from preflab.runs.hashing import hash_path

PACKAGE = Path(__file__).resolve().parents[1]
LISTING = "/"  # after a folder of which only the names were read
_BOOKKEEPING = (RECORD, SIDECAR, STUDY_RECORD, *OUTPUTS)
_modules: dict[str, tuple[Any, str]] = {}  # by file, the module's spec and its hash when it was first seen
_has_had_run = False


def start_noting() -> None:
    """What a kernel read before its first run is that run's."""
    global _has_had_run
    file_log.start()
    if _has_had_run:
        file_log.opened.clear()
    _has_had_run = True


def hash_reads(folder: Path, covered: Iterable[Path], study: Path | None) -> dict[str, str]:
    """Of what was opened outside the `covered` paths: by our readers, or else within the project."""
    root, known, hashes = project_root(), {path.resolve() for path in [folder, *covered, PACKAGE]}, {}
    for name, (how, state) in sorted(file_log.opened.items()):  # a folder comes before its files
        if how == "written" or is_installed(name) or not (path := Path(name)).exists():
            continue
        if how != "found" and not _is_users(path, root, folder):
            continue
        if known.isdisjoint([path := path.resolve(), *path.parents]):
            key = str(path) if study and path.is_relative_to(study) else _from_root(path)
            key += LISTING * (how == "listed")
            known |= set() if how == "listed" else {path}
            is_as_read = how == "listed" or state == file_log.state_of(name)
            hashes[key] = hash_read(key, path) if is_as_read else "changed after it was read"
    return hashes


def hash_read(key: str, path: Path) -> str:
    return (
        short_hash([x.name for x in sorted(path.glob("[!.]*"))]) if key.endswith(LISTING) else hash_path(path)
    )


def _is_users(path: Path, root: Path, folder: Path) -> bool:
    """Data in the project, as opposed to code, hidden files and the records of runs."""
    if not root.name or not path.is_relative_to(root) or path in folder.parents:
        return False
    if any(part.startswith((".", "__pycache__")) for part in path.relative_to(root).parts):
        return False
    if path.is_relative_to(sys.prefix) and not root.is_relative_to(sys.prefix):
        return False
    home = path if path.is_dir() else path.parent
    if any((home / record).exists() for record in (RECORD, STUDY_RECORD)):
        return path.is_file() and path.name not in _BOOKKEEPING
    is_of_code = path.is_dir() and (
        str(path) in sys.path or any(path.glob("*.py")) or any(path.glob("*.ipynb"))
    )
    return path.is_file() or (path.is_dir() and path != root and not is_of_code)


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


def check_modules(is_autoreloaded: bool) -> None:
    """Refuse to run code that has been edited since Python read it."""
    if is_autoreloaded:
        _modules.clear()
    loaded = {name: digest for name, digest in hash_code().items() if name != "preflab"}
    if edited := [name for name, digest in loaded.items() if hash_file(project_root() / name) != digest]:
        raise InputError(
            f"This kernel still holds {first_few(edited)} from before your edit. Restart it, and run all."
        )

"""Where a typed path leads. It starts from the project's root, in JupyterLab as on the command line."""

import os
import re
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from preflab.errors import InputError, warn

StrPath = str | os.PathLike[str]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


def project_root() -> Path:
    """The working directory, or its parent where JupyterLab started the kernel in `notebooks`."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def starting_points() -> list[Path]:
    """In version 1, JupyterLab's paths started from `notebooks`, so what is there is still found."""
    root = project_root()
    places = dict.fromkeys([Path.cwd(), root, root / "notebooks"])
    return [place for place in places if place.is_dir()]


def existing(path: StrPath, starts: Sequence[Path]) -> list[Path]:
    # os.path, because pathlib raises on text that is too long or too odd to be a path.
    places = (start / os.path.expanduser(path) for start in starts)  # noqa: PTH111
    return [place for place in dict.fromkeys(places) if os.path.exists(place)]  # noqa: PTH110


def named_by(text: str, starts: Sequence[Path]) -> list[Path]:
    """`existing`, for an input that may pick a part of what it names, as `folder#class` does."""
    return existing(text, starts) or existing(text.rpartition("#")[0] or text, starts)


def locate(path: StrPath) -> Path:
    """What `path` names or, if nothing yet, where it is to be made."""
    typed, here = Path(os.path.expanduser(path)), Path.cwd()  # noqa: PTH111
    if typed.is_absolute():
        return typed
    first, *others = existing(typed, starting_points()) or [
        (here if ".." in typed.parts else project_root()) / typed
    ]
    if other := next((place for place in others if typed.name and not place.samefile(first)), None):
        warn(f"{path} is taken to be {first}, though there is also {other}.")
    return typed if first == here / typed else first


def find(path: StrPath) -> Path:
    """`locate`, for what must exist."""
    if not existing(found := locate(path), [Path()]):
        raise InputError(not_found(path))
    return found


def is_hub_id(path: StrPath) -> bool:
    """Whether it can only be `owner/name` or `owner/name#split`. A mistyped path is not sent to the Hub."""
    found = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+?(\.[a-z]+)?(#.+)?", path) if isinstance(path, str) else None
    if not found or found[2] or found[1] in ("data", "labels", "reports", "runs"):
        return False
    return not existing(found[1], starting_points())


def not_found(path: StrPath) -> str:
    if Path(os.path.expanduser(path)).is_absolute():  # noqa: PTH111
        return f"{path} does not exist."
    return f"{path} does not exist. Looked in {' and '.join(map(str, sorted(starting_points())))}."


def is_installed(file: str) -> bool:
    """Whether it came with Python or a package, as opposed to being the user's own."""
    return (
        file.startswith(_STANDARD_LIBRARY)
        or f"site-packages{os.sep}" in file
        or f"dist-packages{os.sep}" in file
    )

"""What `preflab init` does: copy the shipped notebooks and studies for a user to edit."""

import os
import shlex
from pathlib import Path

from preflab.errors import InputError
from preflab.files import atomic
from preflab.runner.catalog import SHIPPED


def init(folder: Path) -> str:
    """Copy what `folder` lacks, and say what was done. A file that is there is never touched."""
    folder = folder.expanduser()
    # Commands look for ./notebooks, or for . where that is its name.
    notebooks = folder if folder.resolve().name == "notebooks" else folder / "notebooks"
    copies = {notebooks / path.relative_to(SHIPPED): path for path in _shipped_files()}
    for parent in sorted({parent for copy in copies for parent in copy.parents}):
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError(f"{parent} is not a folder. Choose another place for the copies.")

    missing = [copy for copy in copies if not os.path.lexists(copy)]
    for copy in missing:
        with atomic(copy) as partial:
            partial.write_bytes(copies[copy].read_bytes())  # not its mode: an installation may be read-only
    edited = [copy for copy in copies if not copy.is_file() or copy.read_bytes() != copies[copy].read_bytes()]

    lines = [f"Copied {len(missing)} of {len(copies)} notebooks and studies to {notebooks}."]
    if edited:
        lines.append(f"These differ from those in {SHIPPED}, and were kept. Delete one to get it anew:")
        lines += [f"  {copy.relative_to(notebooks)}" for copy in edited]
    lines += [
        "In that project, preflab runs your copies in place of its own:",
        f"  cd {shlex.quote(str(notebooks.resolve().parent))}",
        "  preflab run quickstart",
        "  jupyter lab --notebook-dir=. notebooks/start_here.ipynb",
    ]
    return "\n".join(lines)


def _shipped_files() -> list[Path]:
    return [path for pattern in ("[!.]*.ipynb", "studies/[!.]*") for path in sorted(SHIPPED.glob(pattern))]

"""Opening labels in any format."""

import warnings
from pathlib import Path

from preflab.data.label_store import read_store
from preflab.data.labels import Labels
from preflab.data.unirlhf import label_files, read_unirlhf
from preflab.errors import InputError, InputWarning
from preflab.files import StrPath, find_artifact


def load_labels(path: StrPath | Labels) -> Labels:
    """Open a label store, a run folder or a Uni-RLHF label folder."""
    if isinstance(path, Labels):
        return path
    found = find_artifact(path, "labels")
    try:
        labels = _read(found)
    except OSError as error:
        raise InputError(f"{error.filename or found} cannot be read: {error.strerror or error}.") from error
    labels.name = str(path)
    for note in labels.notes:
        warnings.warn(note, InputWarning, stacklevel=2)
    return labels


def _read(path: Path) -> Labels:
    return read_unirlhf(path) if path.is_dir() and label_files(path) else read_store(path)

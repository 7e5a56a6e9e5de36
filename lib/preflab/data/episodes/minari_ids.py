"""From a Minari id to its folder, which is downloaded if it is not there yet."""

import os
from pathlib import Path

from filelock import FileLock

from preflab.errors import InputError


def minari_folder(dataset_id: str) -> Path:
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    folder = root / dataset_id
    unfinished = folder.with_name(f".{folder.name}.downloading")
    if folder.is_dir() and not unfinished.exists():
        return folder
    import minari

    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / ".download.lock"):  # a study's runs start side by side
            if unfinished.exists() or not folder.is_dir():
                unfinished.parent.mkdir(parents=True, exist_ok=True)
                unfinished.touch()
                minari.download_dataset(dataset_id, force_download=folder.is_dir())
                unfinished.unlink()
    except Exception as error:  # Each kind of server has errors of its own.
        if not folder.is_dir() and unfinished.exists():
            unfinished.unlink()
        raise InputError(
            f"{dataset_id} does not exist, here or whole in {root}, and Minari could not fetch it "
            f"({type(error).__name__}: {str(error)[:200]}). On a machine that can reach the datasets, "
            f"run: minari download {dataset_id}"
        ) from error
    return folder

"""Flat HDF5 and NPZ files: a row for each step, and flags where episodes end."""

import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from preflab.data.episodes.episode import Episode, Episodes
from preflab.data.episodes.episode_checks import flags, infer_space, per_step
from preflab.data.episodes.trees import Tree, leaves, map_leaves
from preflab.errors import InputError, warn

END_FLAGS = ("terminals", "terminations", "timeouts", "truncations", "episode_terminals")
ARRAYS = ("observations", "actions", "next_observations", "rewards", *END_FLAGS)


def open_flat(path: Path) -> Episodes:
    """Episodes that are cut from the file when asked for, unchecked."""
    arrays = _open_arrays(path)
    n_rows = _count_rows(arrays, path)
    marks = {name: flags(arrays.get(name, np.zeros(n_rows, bool)), name, path) for name in END_FLAGS}
    terminations = marks["terminals"] | marks["terminations"]
    timeouts = marks["timeouts"] | marks["truncations"]
    is_last = terminations | timeouts | marks["episode_terminals"]
    is_last[-1] = True
    truncations = timeouts | (is_last & ~terminations)
    ends = np.flatnonzero(is_last) + 1
    lengths = np.diff(ends, prepend=0)

    rewards = per_step(arrays["rewards"], "rewards", path) if "rewards" in arrays else None
    actions = map_leaves(_squeeze_choices, arrays["actions"])
    if _look_like_choices(actions):
        warn(f"The actions of {path} are whole floats. If they are choices, save them as integers.")
    final_known = "next_observations" in arrays

    def read(index: int) -> Episode:
        rows = slice(ends[index] - lengths[index], ends[index])
        observations = map_leaves(lambda x: x[rows], arrays["observations"])
        following = arrays["next_observations" if final_known else "observations"]
        last = map_leaves(lambda x: x[rows.stop - 1 : rows.stop], following)
        return Episode(
            observations=append_last(observations, last),
            actions=map_leaves(lambda x: x[rows], actions),
            rewards=None if rewards is None else rewards[rows].astype(np.float64),
            terminations=terminations[rows],
            truncations=truncations[rows],
            final_observation_known=final_known,
        )

    observation_space = infer_space([arrays["observations"]], "observations", path)
    return Episodes(
        read, observation_space, infer_space([actions], "actions", path), lengths=lengths.tolist()
    )


def append_last(tree: Tree, other: Tree) -> Tree:
    """`tree` with the last step of `other` at its end."""

    def append(steps: Any, last: Any) -> Any:
        return [*steps, last[-1]] if isinstance(steps, list) else np.concatenate([steps, last[-1:]])

    return map_leaves(append, tree, other)


def _open_arrays(path: Path) -> dict[str, Tree]:
    if path.suffix.lower() in (".hdf5", ".h5") or h5py.is_hdf5(path):
        file = h5py.File(path, "r")
        names, arrays = list(file), {name: _as_tree(file[name]) for name in ARRAYS if name in file}
    elif path.suffix.lower() == ".npz":
        if not zipfile.is_zipfile(path):
            raise InputError(f"{path} is cut off, or is not an NPZ file.")
        with np.load(path, allow_pickle=False) as archive:
            names, arrays = list(archive), {name: archive[name] for name in ARRAYS if name in archive}
    else:
        raise InputError(f"{path} is not a dataset: expected a Minari folder, or an HDF5 or NPZ file.")
    found = f"It has: {', '.join(names)[:200] or 'nothing'}."
    for name in ("observations", "actions"):
        if name not in arrays:
            raise InputError(f"{path} has no array {name!r}. {found}")
    if not any(name in arrays for name in END_FLAGS):
        raise InputError(f"{path} needs terminals, timeouts or episode_terminals to end episodes. {found}")
    return arrays


def _as_tree(node: Any) -> Tree:
    return {key: _as_tree(part) for key, part in node.items()} if isinstance(node, h5py.Group) else node


def _count_rows(arrays: dict[str, Tree], path: Path) -> int:
    sizes = [(name, len(leaf) if leaf.shape else 0) for name in arrays for leaf in leaves(arrays[name])]
    n_rows = sizes[0][1]
    for name, size in sizes:
        if size != n_rows:
            raise InputError(f"{path} has {n_rows:,} rows of observations and {size:,} of {name}.")
    if n_rows == 0:
        raise InputError(f"{path} holds no episodes.")
    return n_rows


def _squeeze_choices(actions: Any) -> np.ndarray:
    array = np.asarray(actions)
    return array.ravel() if array.dtype.kind in "iu" and array.size == len(array) else array


def _look_like_choices(actions: Tree) -> bool:
    if not isinstance(actions, np.ndarray) or actions.dtype.kind != "f" or actions.size != len(actions):
        return False
    return bool(actions.min() >= 0 and actions.max() > 0 and (actions == actions.round()).all())

"""Flat arrays: a row for each step, and flags or next observations that show where episodes end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from preflab.data.episodes.episode import Episode, Episodes
from preflab.data.episodes.episode_checks import flags, infer_space, note_unread, per_step
from preflab.data.episodes.trees import Tree, leaves, map_leaves
from preflab.errors import InputError

END_FLAGS = ("terminals", "terminations", "timeouts", "truncations", "episode_terminals", "dones")
ARRAYS = ("observations", "actions", "next_observations", "rewards", *END_FLAGS)
SHORT_NAMES = {"observations": "obs", "actions": "acts", "next_observations": "next_obs", "rewards": "rews"}
SHORT_NAMES |= {"terminations": "terminated", "truncations": "truncated"}
_VALUES_AT_ONCE = 2**22


def open_flat(file: Mapping[str, Any], path: Path, notes: list[str]) -> Episodes:
    """Episodes that are cut from an open HDF5 or NPZ file when asked for, unchecked.

    Every row is kept. Without `terminals`, a done that is no timeout is a terminal. Any other end is a
    truncation, and has `infos["end_inferred"]` if only `next_observations` shows it.
    """
    arrays = _open_arrays(file, path, notes)
    n_rows = count_rows(arrays, path)
    terminations, timeouts, is_last = _read_ends(arrays, n_rows, path, notes)
    jumps, final_known = np.zeros(n_rows, bool), "next_observations" in arrays
    if final_known:
        jumps[:-1] = find_jumps(arrays["observations"], arrays["next_observations"], path) & ~is_last[:-1]
    if is_shuffled := 2 * jumps.sum() > (~is_last).sum():
        notes.append(
            "Most rows do not begin at the next observation of the row before, as in a shuffled replay "
            "buffer, so each step stands alone."
        )
        jumps = ~is_last
    elif jumps.any():
        notes.append(
            f"{jumps.sum():,} episodes have no end flag, and are cut where next_observations is not the "
            f"following row (first at row {jumps.argmax():,})."
        )
    is_last |= jumps
    truncations = timeouts | (is_last & ~terminations)
    ends = np.flatnonzero(is_last) + 1
    lengths = np.diff(ends, prepend=0)

    rewards = per_step(arrays["rewards"], "rewards", path) if "rewards" in arrays else None
    actions = read_actions([arrays["actions"]], notes)[0]
    seen = [arrays["observations"], arrays["next_observations" if final_known else "observations"]]
    if is_shuffled:  # HDF5 is slow to give one row at a time
        seen = [map_leaves(lambda x: x if x.dtype == np.uint8 else x[()], tree) for tree in seen]
    observation_space = infer_space(seen, "observations", path)  # a game's last state is only in the second

    def read(index: int) -> Episode:
        rows = slice(ends[index] - lengths[index], ends[index])
        last = map_leaves(lambda x: x[rows.stop - 1 : rows.stop], seen[1])
        return Episode(
            observations=append_last(map_leaves(lambda x: x[rows], seen[0]), last),
            actions=map_leaves(lambda x: x[rows], actions),
            rewards=None if rewards is None else rewards[rows].astype(np.float64),
            terminations=terminations[rows],
            truncations=truncations[rows],
            infos={"end_inferred": True} if jumps[rows.stop - 1] and not is_shuffled else {},
            final_observation_known=final_known,
        )

    episodes = Episodes(
        read, observation_space, infer_space([actions], "actions", path), lengths=lengths.tolist()
    )
    episodes.row_order = "shuffled" if is_shuffled else "original"
    return episodes


def append_last(tree: Tree, other: Tree) -> Tree:
    """`tree` with the last step of `other` at its end."""

    def append(steps: Any, last: Any) -> Any:
        return [*steps, last[-1]] if isinstance(steps, list) else np.concatenate([steps, last[-1:]])

    return map_leaves(append, tree, other)


def find_jumps(observations: Tree, following: Tree, where: object) -> np.ndarray:
    """For each observation but the first, whether it differs from the next observation of the step before."""
    if map_leaves(lambda x: np.shape(x)[1:], observations) != map_leaves(
        lambda x: np.shape(x)[1:], following
    ):
        raise InputError(f"{where}: next_observations must have the shape of observations.")
    jumps = np.zeros(len(leaves(observations)[0]) - 1, bool)
    for seen, expected in zip(leaves(observations), leaves(following), strict=True):
        size = max(1, _VALUES_AT_ONCE // max(1, np.size(seen[0])))
        for start in range(0, len(jumps), size):
            later = np.asarray(seen[start + 1 : start + 1 + size])
            earlier = np.asarray(expected[start : start + len(later)])
            # Close, because the two may have been stored with different precision.
            errors = [np.finfo(x.dtype).eps for x in (later, earlier) if x.dtype.kind == "f"]
            rough = max([1e-6, *map(float, errors)])
            is_same = (
                np.isclose(later, earlier, rough, rough / 10, equal_nan=True) if errors else later == earlier
            )
            jumps[start : start + size] |= ~is_same.reshape(len(later), -1).all(axis=1)
    return jumps


def read_actions(trees: list[Tree], notes: list[str]) -> list[Tree]:
    """In memory, with one integer a step as a vector."""
    actions = [map_leaves(_squeeze_choices, tree) for tree in trees]
    if all(isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.size == len(x) for x in actions):
        values = np.concatenate(actions)
        if values.min() >= 0 and values.max() > 0 and (values == values.round()).all():
            notes.append("The actions are whole floats. If they are choices, save them as integers.")
    if any(isinstance(x, np.ndarray) and x.dtype.kind in "iu" and x.ndim > 1 for x in actions):
        notes.append(
            "The actions are several integers a step, read as numbers. If they are choices, save them "
            "with a MultiDiscrete action_space."
        )
    return actions


def as_tree(node: Any) -> Tree:
    return {key: as_tree(part) for key, part in node.items()} if isinstance(node, h5py.Group) else node


def count_rows(arrays: dict[str, Tree], where: object) -> int:
    sizes = [(name, len(leaf) if leaf.shape else 0) for name in arrays for leaf in leaves(arrays[name])]
    first, n_rows = sizes[0]
    for name, size in sizes:
        if size != n_rows:
            raise InputError(f"{where} has {n_rows:,} rows of {first} and {size:,} of {name}.")
    if n_rows == 0:
        raise InputError(f"{where} has no steps.")
    return n_rows


def _open_arrays(file: Mapping[str, Any], path: Path, notes: list[str]) -> dict[str, Tree]:
    names = list(file)
    keys = {name: name if name in names else SHORT_NAMES.get(name, name) for name in ARRAYS}
    arrays = {name: as_tree(file[key]) for name, key in keys.items() if key in names}
    found = f"It has: {', '.join(names)[:200] or 'nothing'}."
    for name in ("observations", "actions"):
        if name not in arrays:
            raise InputError(f"{path} has no array {name!r}. {found}")
    if not any(name in arrays for name in (*END_FLAGS, "next_observations")):
        raise InputError(
            f"{path} needs terminals, timeouts, episode_terminals, dones or next_observations to end "
            f"episodes. {found}"
        )
    note_unread(notes, {*names, *getattr(file, "attrs", ())} - {*keys.values()})
    return arrays


def _read_ends(arrays: dict[str, Tree], n_rows: int, path: Path, notes: list[str]) -> list[np.ndarray]:
    """The rows that are flagged as terminal, as timeouts, and as the last of an episode."""
    marks = {name: flags(arrays.get(name, np.zeros(n_rows, bool)), name, path) for name in END_FLAGS}
    terminations = marks["terminals"] | marks["terminations"]
    timeouts = marks["timeouts"] | marks["truncations"]
    if arrays.keys().isdisjoint({"terminals", "terminations"}):
        terminations = marks["dones"] & ~timeouts
        if terminations.any() and arrays.keys().isdisjoint({"timeouts", "truncations"}):
            notes.append("dones are taken for terminations. Mark those that are time limits in timeouts.")
    is_last = terminations | timeouts | marks["episode_terminals"] | marks["dones"]
    is_last[-1] = True
    return [terminations, timeouts, is_last]


def _squeeze_choices(actions: Any) -> np.ndarray:
    array = np.asarray(actions)
    return array.ravel() if array.dtype.kind in "iu" and array.size == len(array) else array

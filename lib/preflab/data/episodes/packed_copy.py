"""A second copy of many small episodes, end to end, since opening each in Minari's file takes milliseconds.

Minari's file is the dataset. The copy names that file's checksum, and is passed over if it does not match.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import h5py
import numpy as np

from preflab.data.episodes.episode import Episode
from preflab.data.episodes.hdf5_trees import read_tree, write_tree
from preflab.data.episodes.trees import Tree, leaves, map_leaves
from preflab.files import DeferringFile, hash_file

NAME = "packed.hdf5"
MIN_EPISODES = 200
MAX_EPISODE_BYTES = 16_384  # on average. HDF5's own records of an episode take about 5,000
_ARRAYS = ("observations", "actions", "terminations", "truncations", "rewards")


class Packer:
    """Keeps the episodes that it is given, for as long as all are small, alike, and only numbers."""

    def __init__(self, n_episodes: int) -> None:
        self._room = MAX_EPISODE_BYTES * n_episodes if n_episodes >= MIN_EPISODES else -1
        self._arrays: list[dict] = []
        self._notes: list[tuple[str, str, bool]] = []
        self._types: list[np.dtype] | None = None

    def add(self, episode: Episode) -> None:
        if self._room < 0:
            return
        arrays = {name: own for name in _ARRAYS if (own := getattr(episode, name)) is not None}
        types = [getattr(leaf, "dtype", np.dtype(object)) for leaf in leaves(arrays)]
        has_more = episode.infos or any(x is not None for x in (episode.texts, episode.frames, episode.video))
        is_plain = episode.actor is None or (isinstance(episode.actor, str) and episode.actor != "")
        is_plain &= all(dtype.kind in "biuf" for dtype in types) and _has_plain_keys(arrays)
        if has_more or not is_plain or types != (self._types or types):
            self._room, self._arrays = -1, []
            return
        self._types, self._room = types, self._room - sum(leaf.nbytes for leaf in leaves(arrays))
        self._arrays.append(map_leaves(np.array, arrays))  # a reader may use its arrays again
        seed = "" if episode.seed is None else str(int(episode.seed))
        self._notes.append((seed, episode.actor or "", episode.final_observation_known))

    def write(self, original: Path) -> None:
        if self._room < 0:
            return
        arrays = map_leaves(lambda *parts: np.concatenate(parts), *self._arrays)
        notes = tuple(map(list, zip(*self._notes, strict=True)))
        with DeferringFile(original.with_name(NAME), "w+") as raw, h5py.File(raw, "w") as file:
            write_tree(file["/"].id, hash_file(original), {"arrays": arrays, "notes": notes})
        raw.check()


def _has_plain_keys(tree: Tree) -> bool:
    """Others would be read back as groups, or as a tuple."""
    if isinstance(tree, Mapping):
        return all(not re.search("/|^_index_", key) and _has_plain_keys(part) for key, part in tree.items())
    return not isinstance(tree, tuple) or all(map(_has_plain_keys, tree))


def open_packed(original: Path, lengths: list[int]) -> Callable[[int], Episode] | None:
    """What reads an episode by its index, if the file `original` has a copy that is true to it."""
    try:
        with h5py.File(original.with_name(NAME), "r") as file:
            stored = read_tree(file[hash_file(original)])
    except (OSError, KeyError):
        return None
    observations, (seeds, actors, are_known) = stored["arrays"].pop("observations"), stored["notes"]
    ends = np.cumsum([0, *lengths]).tolist()

    def read(index: int) -> Episode:
        start, stop = ends[index : index + 2]
        return Episode(
            observations=map_leaves(lambda x: x[start + index : stop + index + 1], observations),
            **map_leaves(lambda x: x[start:stop], stored["arrays"]),
            seed=int(seeds[index]) if seeds[index] else None,
            actor=actors[index] or None,
            final_observation_known=bool(are_known[index]),
        )

    return read

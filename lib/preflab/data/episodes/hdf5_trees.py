"""Trees of arrays as HDF5 groups, laid out as Minari does it."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5p, h5s, h5t

from preflab.errors import InputError

MAX_COMPACT_BYTES = 8192  # such an array is stored with its name and shape, in one write


def read_tree(node: Any) -> Any:
    if isinstance(node, h5py.Group):
        places = [f"_index_{index}" for index in range(len(node))]
        if places and set(node) == set(places):
            return tuple(read_tree(node[place]) for place in places)
        return {key: read_tree(part) for key, part in node.items()}
    return np.asarray(node.asstr()[()], object).tolist() if h5py.check_string_dtype(node.dtype) else node[()]


def write_tree(parent: h5g.GroupID, name: str, tree: Any, attrs: Mapping[str, int | str] = {}) -> None:
    """Numbers go through h5py's low-level calls, which take half the time for a small array."""
    if isinstance(tree, tuple):
        tree = {f"_index_{index}": part for index, part in enumerate(tree)}
    if isinstance(tree, Mapping):
        group = h5g.create(parent, name.encode(), _link(), gcpl=_options(is_group=True))
        for key, value in attrs.items():
            array = np.array(value, dtype=h5py.string_dtype() if isinstance(value, str) else None)
            h5a.create(group, key.encode(), _type(array.dtype), _space(())).write(array)
        for key in sorted(tree):
            write_tree(group, key, tree[key])
        return
    try:
        is_text = isinstance(tree, list) and all(isinstance(item, str) for item in tree)
        array = np.asarray(tree, dtype=object if is_text else None, order="C")
        if array.dtype.kind in "UO":
            h5py.Group(parent).create_dataset(name, data=array.astype(object), dtype=h5py.string_dtype())
        elif array.dtype == np.uint8 and array.ndim >= 3 and array[:1].size >= 1024:
            # A chunk for each image, so that a clip decompresses only its own frames.
            chunks = (1, *array.shape[1:])
            h5py.Group(parent).create_dataset(name, data=array, chunks=chunks, compression="gzip")
        else:
            kind, options = _type(array.dtype), _options(is_compact=0 < array.nbytes <= MAX_COMPACT_BYTES)
            dataset = h5d.create(parent, name.encode(), kind, _space(array.shape), options, _link())
            dataset.write(h5s.ALL, h5s.ALL, array, kind)
    except (TypeError, ValueError) as error:
        where = f"{h5py.Group(parent).name[1:]}/{name}"
        raise InputError(f"{where} cannot be stored as numbers or text: {error}") from error


@cache
def _type(dtype: np.dtype) -> h5t.TypeID:
    return h5t.py_create(dtype, logical=True)


@lru_cache(1024)
def _space(shape: tuple[int, ...]) -> h5s.SpaceID:
    return h5s.create_simple(shape)


@cache
def _options(is_group: bool = False, is_compact: bool = False) -> h5p.PropID:
    options = h5p.create(h5p.GROUP_CREATE if is_group else h5p.DATASET_CREATE)
    options.set_obj_track_times(False)
    if is_compact:
        options.set_layout(h5d.COMPACT)
    return options


@cache
def _link() -> h5p.PropID:
    """A slash in a name starts a group."""
    options = h5p.create(h5p.LINK_CREATE)
    options.set_create_intermediate_group(True)
    return options

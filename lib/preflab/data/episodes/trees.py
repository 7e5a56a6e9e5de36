"""Arrays nested in tuples and dicts, as Gymnasium's Tuple and Dict spaces give them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from preflab.errors import InputError

Tree = Any


def leaves(tree: Tree) -> list[Any]:
    if isinstance(tree, Mapping):
        return [leaf for key in sorted(tree) for leaf in leaves(tree[key])]
    if isinstance(tree, tuple):
        return [leaf for part in tree for leaf in leaves(part)]
    return [tree]


def map_leaves(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, part, *(x[key] for x in others)) for key, part in tree.items()}
    if isinstance(tree, tuple):
        return tuple(map_leaves(function, *parts) for parts in zip(tree, *others, strict=True))
    return function(tree, *others)


def stack(space: Space, values: Sequence[Any]) -> Tree:
    """Values of `space`, one per step, as arrays with time first."""
    if isinstance(space, spaces.Dict):
        return {key: stack(part, [value[key] for value in values]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(part, [value[i] for value in values]) for i, part in enumerate(space))
    return list(values) if isinstance(space, spaces.Text) else np.array(values, dtype=space.dtype)


def is_image(space: Space) -> bool:
    """Bytes of shape (height, width), perhaps with up to four channels first or last."""
    shape = sorted(space.shape or ())
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    return is_bytes and (len(shape) == 2 or (len(shape) == 3 and shape[0] <= 4)) and shape[-2] >= 16


def image_size(space: Space) -> int:
    """The bytes of all the images in one value."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(map(image_size, space.values() if isinstance(space, spaces.Dict) else space))
    return spaces.flatdim(space) if is_image(space) else 0


def features(space: Space, tree: Tree) -> np.ndarray:
    """A float32 row for each step, as a network's input. Discrete values are one-hot."""
    if isinstance(space, spaces.Dict):
        return np.hstack([features(space[key], tree[key]) for key in sorted(space.keys())])
    if isinstance(space, spaces.Tuple):
        return np.hstack([features(part, values) for part, values in zip(space, tree, strict=True)])
    if isinstance(space, spaces.Discrete):
        return (np.reshape(tree, (-1, 1)) == space.start + np.arange(space.n)).astype(np.float32)
    if isinstance(space, spaces.MultiDiscrete):
        parts = zip(space.nvec.ravel(), space.start.ravel(), np.reshape(tree, (len(tree), -1)).T, strict=True)
        return np.hstack([values[:, None] == start + np.arange(n) for n, start, values in parts], dtype="f4")
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return np.asarray(tree, dtype=np.float32).reshape(len(tree), -1)
    raise InputError(f"A network needs numbers, and cannot read values of {type(space).__name__} spaces.")

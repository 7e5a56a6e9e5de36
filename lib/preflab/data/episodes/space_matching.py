"""Comparing and combining the spaces of datasets, of which some were only inferred from their values."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from preflab.data.episodes.trees import Tree


def outline(space: Space) -> str:
    """A space without its bounds, which differ between files that hold the same data."""
    if isinstance(space, spaces.Dict):
        return "{" + ", ".join(f"{key}: {outline(space[key])}" for key in sorted(space.keys())) + "}"
    if isinstance(space, spaces.Tuple):
        return "(" + ", ".join(map(outline, space)) + ")"
    if isinstance(space, spaces.MultiDiscrete):
        return f"{space.nvec.tolist()} choices"
    return f"{space.n} choices" if isinstance(space, spaces.Discrete) else f"shape {space.shape}"


def has_fewer_choices(space: Space, other: Space) -> bool:
    """As the space of a log has, where it never uses the last actions."""
    if not isinstance(space, spaces.Discrete) or not isinstance(other, spaces.Discrete):
        return False
    return bool(space.start == other.start and space.n < other.n)


def unite(first: Any, second: Any) -> Space:
    """A space for the values of both. Unless they differ only in bounds, a ValueError."""
    if first == second:
        return first
    if type(first) is type(second) and outline(first) == outline(second):
        if isinstance(first, spaces.Dict):
            return spaces.Dict({key: unite(first[key], second[key]) for key in first})
        if isinstance(first, spaces.Tuple):
            return spaces.Tuple(map(unite, first, second))
        if isinstance(first, spaces.Text):
            charset = "".join(sorted(first.character_set | second.character_set))
            return spaces.Text(max(first.max_length, second.max_length), min_length=0, charset=charset)
        if isinstance(first, spaces.Box) and first.low.dtype.kind == second.low.dtype.kind:
            low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
            return spaces.Box(low, high, dtype=low.dtype.type)
    raise ValueError(f"{first} and {second}")


def adopt_choices(theirs: Any, ours: Any, tree: Tree) -> Space:
    """`ours`, with the parts of `theirs` that are choices and hold the values in `tree`."""
    if isinstance(theirs, spaces.Dict) and isinstance(ours, spaces.Dict) and {*theirs} == {*ours}:
        return spaces.Dict({key: adopt_choices(theirs[key], ours[key], tree[key]) for key in ours})
    if isinstance(theirs, spaces.Tuple) and isinstance(ours, spaces.Tuple) and len(theirs) == len(ours):
        return spaces.Tuple(map(adopt_choices, theirs, ours, tree))
    if isinstance(theirs, spaces.Discrete | spaces.MultiDiscrete) and theirs.shape == ours.shape:
        return theirs if np.shape(tree)[1:] == ours.shape and are_choices(theirs, tree).all() else ours
    return ours


def are_choices(space: spaces.Discrete | spaces.MultiDiscrete, values: Any) -> np.ndarray:
    values = np.asarray(values)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return (values >= space.start) & (values < space.start + counts) & (values == values.astype(int))

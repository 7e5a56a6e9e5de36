"""Observations and actions as named curves, and actions as words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from preflab.data.episodes.trees import Tree, leaves

MAX_TRACES = 48  # of observations, and again of actions


def traces(tree: Tree, name: str, start: int, stop: int) -> tuple[dict[str, np.ndarray], int]:
    """A curve for each number in `tree`, up to the limit, and how many more there are."""
    curves: dict[str, np.ndarray] = {}
    total = 0
    for path, leaf in _named_leaves(tree, name):
        values = np.asarray(leaf[start:stop])
        if values.dtype.kind not in "biuf":
            continue
        columns = values.reshape(len(values), -1).T
        total += len(columns)
        for index, column in enumerate(columns[: MAX_TRACES - len(curves)]):
            curves[path if len(columns) == 1 else f"{path} {index}"] = column.astype(np.float64)
    return curves, total - len(curves)


def describe(tree: Tree, step: int) -> str:
    values = [np.asarray(leaf[step]) for leaf in leaves(tree)]
    short: Any = {"float_kind": lambda number: f"{number:z.2f}" if abs(number) < 1e9 else f"{number:.2e}"}
    return ", ".join(
        str(value) if value.dtype.kind in "OU" else np.array2string(value, formatter=short, threshold=12)
        for value in values
    )


def _named_leaves(tree: Tree, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, Mapping | tuple):
        for key, part in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from _named_leaves(part, f"{name}.{key}")
    else:
        yield name, tree

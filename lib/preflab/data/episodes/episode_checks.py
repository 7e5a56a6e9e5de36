"""Checking an episode's arrays, and inferring spaces for data that names none."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from preflab.data.episodes.episode import Episode
from preflab.data.episodes.space_matching import are_choices
from preflab.data.episodes.trees import Tree
from preflab.errors import InputError, first_few

MAX_REWARD = 1e18
# Whole-number observations with more values than this are counts, not categories.
MAX_CATEGORIES = 10_000


def check_episode(episode: Episode, observation_space: Space, action_space: Space, where: str) -> None:
    """Refuse wrong lengths and shapes, NaN and infinity. `where` names the episode."""
    steps = len(episode)
    if steps == 0:
        raise InputError(f"{where} has no steps.")
    parts = [
        *_parts("observations", observation_space, episode.observations, where),
        *_parts("actions", action_space, episode.actions, where),
        *[(name, None, getattr(episode, name)) for name in ("rewards", "terminations", "truncations")],
    ]
    for name, space, values in parts:
        if values is not None:
            _check_length(name, values, steps + name.startswith("observations"), steps, where)
            _check_values(name, space, values, where)
    if episode.texts is not None:
        _check_length("texts", episode.texts, steps + 1, steps, where)
        _check_values("texts", spaces.Text(1), episode.texts, where)
    if episode.frames is not None:
        _check_length("frames", episode.frames, steps + 1, steps, where)
        if episode.frames.dtype != np.uint8 or episode.frames.shape[3:] != (3,):
            raise InputError(
                f"{where}: frames must be uint8 of shape (steps + 1, height, width, 3), "
                f"not {episode.frames.dtype} of shape {episode.frames.shape}."
            )


def per_step(values: Any, name: str, where: object) -> np.ndarray:
    """One number for each step, from a vector or a column."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size != len(array):
        raise InputError(
            f"{where}: {name} must be one number per step, not {array.dtype} of shape {array.shape}."
        )
    return array.reshape(-1)


def flags(values: Any, name: str, where: object) -> np.ndarray:
    array = per_step(values, name, where)
    if array.dtype != bool and (wrong := np.flatnonzero((array != 0) & (array != 1))).size:
        raise InputError(f"{where}: {name} must be 0 or 1, and row {wrong[0]} is {array[wrong[0]]}.")
    return array.astype(bool)


def note_unread(notes: list[str], names: Collection[str]) -> None:
    if names:
        notes.append(f"Not read: {first_few(sorted(names), 40)}.")


def infer_space(trees: Sequence[Tree], name: str, where: object) -> Space:
    """A space for the `observations` or `actions` of several episodes."""
    first = trees[0]
    if any(_outline(tree) != _outline(first) for tree in trees):
        raise InputError(f"{where}: the {name} do not have the same parts in every episode.")
    if isinstance(first, Mapping):
        return spaces.Dict({key: infer_space([tree[key] for tree in trees], name, where) for key in first})
    if isinstance(first, tuple):
        return spaces.Tuple(infer_space(parts, name, where) for parts in zip(*trees, strict=True))
    if isinstance(first, list):
        texts = [text for tree in trees for text in tree]
        charset = "".join(sorted(set().union(*texts)))
        return spaces.Text(max(map(len, texts)), min_length=0, charset=charset)

    # Promoted, because a user's first episode may happen to hold only whole numbers.
    dtype, shape = np.result_type(*{tree.dtype for tree in trees}), first.shape[1:]
    if dtype.kind not in "biuf":
        raise InputError(f"{where}: {name} must be numbers, not {dtype}.")
    if dtype.kind == "f" and name == "observations":
        return spaces.Box(-np.inf, np.inf, shape, dtype.type)
    if dtype.kind == "f":
        values = np.concatenate([np.ravel(tree) for tree in trees])
        limit = float(np.abs(values[np.isfinite(values)]).max(initial=1))
        return spaces.Box(-limit, limit, shape, dtype.type)
    if shape == ():
        values = np.concatenate([np.ravel(tree) for tree in trees])
        start = min(0, int(values.min()))
        n = int(values.max()) - start + 1
        if name == "actions" or n <= MAX_CATEGORIES:
            return spaces.Discrete(n, start=start)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return spaces.Box(low, high, shape, dtype.type)


def _outline(tree: Tree) -> object:
    if isinstance(tree, Mapping):
        return set(tree)
    return len(tree) if isinstance(tree, tuple) else isinstance(tree, list)


def _parts(name: str, space: Space, tree: Tree, where: str) -> Iterator[tuple[str, Space | None, Any]]:
    if isinstance(space, spaces.Dict) and _outline(tree) == set(space.keys()):
        for key, part in space.items():
            yield from _parts(f"{name}[{key!r}]", part, tree[key], where)
    elif isinstance(space, spaces.Tuple) and isinstance(tree, tuple) and len(tree) == len(space):
        for index, part in enumerate(space):
            yield from _parts(f"{name}[{index}]", part, tree[index], where)
    elif isinstance(space, spaces.Dict | spaces.Tuple) or isinstance(tree, Mapping | tuple):
        raise InputError(f"{where}: {name} do not have the parts of their {type(space).__name__} space.")
    else:
        yield name, space, tree


def check_rewards(rewards: Any, where: str) -> None:
    if rewards is not None and (sizes := np.abs(rewards)).max(initial=0) > MAX_REWARD:
        raise InputError(
            f"{where} has a reward of {rewards[sizes.argmax()]:g}. Learners square rewards in 32 bits, "
            f"so the limit is {MAX_REWARD:g} either way. Rescale them."
        )


def _check_length(name: str, values: Any, needed: int, steps: int, where: str) -> None:
    if len(values) != needed:
        raise InputError(f"{where} has {len(values):,} {name}, and its {steps:,} steps need {needed:,}.")


def _check_values(name: str, space: Space | None, values: Any, where: str) -> None:
    if isinstance(space, spaces.Text):
        if not all(isinstance(text, str) for text in values):
            raise InputError(f"{where}: {name} must be strings.")
        return
    array = np.asarray(values)
    shape = () if space is None else space.shape
    if array.dtype.kind not in "biuf" or array.shape[1:] != shape:
        raise InputError(
            f"{where}: each of the {name} must be numbers of shape {shape}, "
            f"not {array.dtype} of shape {array.shape[1:]}."
        )
    valid, cause = np.isfinite(array), "NaN and infinity cannot be used"
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and valid.all():
        valid, cause = are_choices(space, array), f"That is outside {space}"
    if not valid.all():
        place = tuple(np.argwhere(~valid)[0])
        value = "NaN" if np.isnan(array[place]) else array[place]
        raise InputError(f"{where}, step {place[0]}: {name} hold {value}. {cause}.")

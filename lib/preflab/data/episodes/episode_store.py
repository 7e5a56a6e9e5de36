"""Opening and saving datasets of episodes."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from preflab.data.episodes.episode import EnvRecipe, Episode, Episodes
from preflab.data.episodes.episode_checks import check_episode, check_rewards, flags, infer_space, per_step
from preflab.data.episodes.flat_files import append_last, open_flat
from preflab.data.episodes.minari_files import minari_folder, open_minari, write_minari
from preflab.data.episodes.trees import Tree, is_image, leaves, map_leaves, stack
from preflab.errors import InputError, suggest
from preflab.files import StrPath, atomic, find_artifact
from preflab.paths import locate

CACHED_EPISODES = 32
CACHED_IMAGE_BYTES = 2**28
_KEYS = [*(item.name for item in fields(Episode)), "next_observations"]
# What h5py, NumPy and Minari's space reader raise on files that are cut off or are something else.
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
    *(ValueError, LookupError, TypeError, AttributeError, AssertionError),
)


def load_episodes(path: StrPath | Episodes, *, lazy: bool = False) -> Episodes:
    """Open a Minari folder or id, a run folder, or a flat HDF5 or NPZ file.

    With `lazy`, each episode is read and checked only when it is used, as always where the images among
    the observations are many. Stored frames stay on disk, as an array that reads what is sliced from it.
    """
    if isinstance(path, Episodes):
        return path
    found = _find(path)
    with _reading(found):
        stored = open_flat(found) if found.is_file() else open_minari(found)
    if not stored:
        raise InputError(f"{path} holds no episodes.")

    def read(index: int) -> Episode:
        where = f"{path}, episode {index}"
        with _reading(where):
            episode = stored[index]
            check_episode(episode, stored.observation_space, stored.action_space, where)
            if found.is_file():  # what version 1 saved must open, whatever it holds
                check_rewards(episode.rewards, where)
        if len(episode) != stored.lengths[index]:
            raise InputError(f"{where} has {len(episode)} steps; the metadata says {stored.lengths[index]}.")
        return episode

    stored.name, space = str(path), stored.observation_space
    image_bytes = stored.n_steps * spaces.flatdim(space) if is_image(space) else 0
    if image_bytes > CACHED_IMAGE_BYTES:
        return stored.view(lru_cache(max(1, len(stored) * CACHED_IMAGE_BYTES // image_bytes))(read))
    if lazy:
        return stored.view(lru_cache(CACHED_EPISODES)(read))
    return stored.view([read(index) for index in range(len(stored))].__getitem__)


def save_episodes(
    path: StrPath,
    episodes: Episodes | Sequence[Episode | Mapping[str, Any]],
    *,
    observation_space: Space | None = None,
    action_space: Space | None = None,
    env: EnvRecipe | str | None = None,
    videos: Sequence[StrPath] | None = None,
) -> Path:
    """Write a new Minari dataset at `path`, which must not exist.

    An episode may be a dict with the fields of `Episode`, of which only `observations` and `actions`
    are needed. Spaces that are not given are inferred. `videos` has one file for each episode.
    """
    path = Path(path).expanduser()
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Remove it, or choose another path.")
    if isinstance(episodes, Mapping | Episode):
        raise InputError("episodes must be a list with an entry for each episode.")
    if not (given := episodes if isinstance(episodes, Episodes) else list(episodes)):
        raise InputError(f"There are no episodes to save in {path}.")
    if videos is not None and (isinstance(videos, str | os.PathLike) or len(videos) != len(given)):
        raise InputError(f"videos must list one file for each of the {len(given)} episodes.")
    if not isinstance(given, Episodes):
        given = _as_dataset(given, observation_space, action_space)
    observed = given.observation_space if observation_space is None else observation_space
    acted = given.action_space if action_space is None else action_space

    def checked(index: int) -> Episode:
        episode = _as_episode(given[index], observed, acted, f"episode {index}")
        if videos is not None:
            episode = replace(episode, video=Path(videos[index]).expanduser())
        check_episode(episode, observed, acted, f"episode {index}")
        check_rewards(episode.rewards, f"episode {index}")
        if episode.video is not None and not Path(episode.video).is_file():
            raise InputError(f"episode {index}: the video {episode.video} does not exist.")
        return episode

    # One episode at a time, so that a dataset on disk need not fit in memory.
    ready = given.view(checked)
    ready.observation_space, ready.action_space = observed, acted
    ready.env = EnvRecipe(env) if isinstance(env, str) else env or given.env
    with atomic(path) as partial:
        write_minari(partial / "data", ready)
    return path


def _as_dataset(given: list[Any], observation_space: Space | None, action_space: Space | None) -> Episodes:
    ready = [
        _as_episode(episode, observation_space, action_space, f"episode {index}")
        for index, episode in enumerate(given)
    ]
    if observation_space is None:
        observation_space = infer_space([e.observations for e in ready], "observations", "episodes")
    if action_space is None:
        action_space = infer_space([e.actions for e in ready], "actions", "episodes")
    return Episodes(ready, observation_space, action_space)


def _find(path: StrPath) -> Path:
    """A flat file, or a Minari `data` folder."""
    if not locate(path).exists() and re.fullmatch(r"\w[\w/-]*-v\d+", str(path)):
        path = minari_folder(str(path))
    if (locate(path) / "run.json").is_file() and (several := sorted(locate(path).glob("datasets/[!.]*"))):
        raise InputError(f"{path} has a dataset for each of {len(several)} tasks. Give one, as {several[0]}.")
    found = find_artifact(path, "dataset")
    if found.name == "main_data.hdf5" and found.with_name("metadata.json").is_file():
        return found.parent
    if found.is_file():
        return found
    for folder in (found / "data", found):
        if (folder / "metadata.json").is_file():
            return folder
    raise InputError(f"{found} is not a dataset: it has no data/metadata.json, as Minari folders do.")


@contextmanager
def _reading(where: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        raise InputError(f"{where} is cut off, damaged or not a dataset. {cause}") from error


def _as_episode(
    given: Any, observation_space: Space | None, action_space: Space | None, where: str
) -> Episode:
    if isinstance(given, Episode):
        given = {item.name: getattr(given, item.name) for item in fields(Episode)}
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be a dict of arrays or an Episode, not {type(given).__name__}.")
    parts = {key: value for key, value in given.items() if value is not None}
    for key in parts:
        if key not in _KEYS:
            raise InputError(f"{where} has an unknown key {key!r}. {suggest(str(key), _KEYS)}")
    for key in ("observations", "actions"):
        if key not in parts:
            raise InputError(f"{where} has no {key}.")
    for key in ("observations", "next_observations", "actions", "frames"):
        # Stored frames are arrays already, and are read one episode at a time while writing.
        if key in parts and not (key == "frames" and hasattr(parts[key], "chunks")):
            space = {"actions": action_space, "frames": None}.get(key, observation_space)
            parts[key] = _as_arrays(parts[key], space, f"{where}: {key}")

    steps = len(leaves(parts["actions"])[0])
    following = parts.pop("next_observations", None)
    if len(leaves(parts["observations"])[0]) == steps:
        _add_final_observation(parts, following, steps, where)
    if "rewards" in parts:
        parts["rewards"] = per_step(parts["rewards"], "rewards", where)
    for key in ("terminations", "truncations"):
        parts[key] = flags(parts.get(key, np.zeros(steps)), key, where)
        if len(parts[key]) != steps:
            raise InputError(f"{where} has {steps:,} actions and {len(parts[key]):,} {key}.")
        if parts[key][:-1].any():
            raise InputError(f"{where} goes on after step {parts[key].argmax()}, where its {key} end it.")
    parts["truncations"][-1] |= not parts["terminations"][-1]
    return Episode(**parts)


def _add_final_observation(parts: dict[str, Any], following: Tree, steps: int, where: str) -> None:
    observations = parts["observations"]
    parts["final_observation_known"] = following is not None
    if following is not None and map_leaves(np.shape, following) != map_leaves(np.shape, observations):
        raise InputError(f"{where}: next_observations must have the shape of observations.")
    parts["observations"] = append_last(observations, observations if following is None else following)
    if len(parts.get("texts", ())) == steps:
        parts["texts"] = [*parts["texts"], parts["texts"][-1]]
    if len(parts.get("frames", ())) == steps:
        parts["frames"] = append_last(parts["frames"], parts["frames"])


def _as_arrays(tree: Tree, space: Space | None, where: str) -> Tree:
    """Leaves as arrays, or as lists where they are text."""

    def convert(values: Any) -> Any:
        if len(values) == 0:
            raise ValueError("there are no steps")
        if isinstance(values[0], Mapping):
            return {key: convert([value[key] for value in values]) for key in values[0]}
        return list(values) if all(isinstance(value, str) for value in values) else np.asarray(values)

    try:
        if isinstance(tree, list) and isinstance(space, spaces.Tuple | spaces.Dict):
            tree = stack(space, tree)
        return map_leaves(convert, tree)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{where} must have an entry of one shape for each step: {error}") from error

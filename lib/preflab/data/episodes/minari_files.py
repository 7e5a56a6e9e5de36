"""Minari's HDF5 layout, read and written with h5py.

Minari's own storage class reopens the file for every read, decodes all stored frames with an episode,
and builds the environment that a dataset names if its spaces are missing. It writes more slowly, and
cannot compress frames without loss (benchmarks/plumbing.py).
"""

import io
import json
import os
import shutil
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from filelock import FileLock
from gymnasium import Space, spaces

from preflab.data.episodes.env_specs import read_envs, write_envs
from preflab.data.episodes.episode import Episode, Episodes
from preflab.data.episodes.episode_checks import flags, note_unread, per_step
from preflab.data.episodes.hdf5_trees import read_tree, write_tree
from preflab.data.episodes.packed_copy import Packer, open_packed
from preflab.data.episodes.trees import Tree
from preflab.errors import InputError
from preflab.files import DeferringFile, check_version, read_json

VERSION = 1
# The Minari release whose layout is written here.
MINARI_VERSION = "0.5.4"
# What is read, and what only describes a dataset or sums it up.
_KNOWN_METADATA = {
    *("observation_space", "action_space", "env_spec", "eval_env_spec", "requirements", "preflab"),
    *("ref_min_score", "ref_max_score", "total_episodes", "total_steps", "data_format", "jpeg_encoding"),
    *("dataset_id", "dataset_size", "minari_version", "num_episodes_average_score", "combined_datasets"),
    *("algorithm_name", "author", "author_email", "code_permalink", "description"),
}
_KNOWN_IN_EPISODE = {
    *("observations", "actions", "rewards", "terminations", "truncations", "infos", "id", "total_steps"),
    *("seed", "options", "actor", "video", "rewards_absent", "final_observation_unknown"),
    *("rewards_sum", "rewards_mean", "rewards_std", "rewards_min", "rewards_max"),
}
_SLASH = "\N{DIVISION SLASH}"  # stands for / in the keys of infos, where HDF5 would start a group


def minari_folder(dataset_id: str) -> Path:
    """The folder of a Minari id, which is downloaded if it is not there yet."""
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


def open_minari(folder: Path, notes: list[str]) -> Episodes:
    """The episodes in a Minari `data` folder, read when asked for and unchecked."""
    from minari.serialization import deserialize_space

    where = folder / "metadata.json"
    metadata = read_json(where)
    for name in ("observation_space", "action_space"):
        if name not in metadata:
            raise InputError(f"{where} has no {name}, and preflab runs no dataset's code to find it.")
    if metadata.get("data_format", "hdf5") != "hdf5":
        raise InputError(f"{where}: data_format is {metadata['data_format']!r}, and preflab reads 'hdf5'.")
    observation_space = deserialize_space(metadata["observation_space"])
    action_space = deserialize_space(metadata["action_space"])
    ours = metadata.get("preflab", {"version": VERSION})
    check_version(ours.get("version"), VERSION, where)

    file = h5py.File(folder / "main_data.hdf5", "r")
    # HDF5 would keep the index of every episode that was read, at about 40 KB each.
    cache = file.id.get_mdc_config()
    cache.set_initial_size, cache.min_size, cache.initial_size, cache.max_size = 1, 2**18, 2**18, 2**18
    file.id.set_mdc_config(cache)
    lengths, unread = ours.get("lengths", []), metadata.keys() - _KNOWN_METADATA
    # Minari may have added episodes since we listed the lengths.
    if (len(lengths), sum(lengths)) != (metadata["total_episodes"], metadata["total_steps"]):
        lengths = [_length(file, index) for index in range(metadata["total_episodes"])]
        found = {name.partition("/")[0] for group in file.values() for name in (*group, *group.attrs)}
        unread |= {f"the episodes' {name}" for name in found - _KNOWN_IN_EPISODE}
    if len(file) != len(lengths):
        raise InputError(f"{where} lists {len(lengths):,} episodes, and main_data.hdf5 holds {len(file):,}.")
    if (reference_returns := _reference_returns(metadata)) is None:
        unread |= {name for name in ("ref_min_score", "ref_max_score") if metadata.get(name) is not None}
    note_unread(notes, unread)
    episodes = Episodes(
        open_packed(folder / "main_data.hdf5", lengths)
        or (lambda index: _read_episode(file[f"episode_{index}"], observation_space, action_space, folder)),
        observation_space,
        action_space,
        lengths=lengths,
        reference_returns=reference_returns,
    )
    episodes.env, episodes.eval_env = read_envs(metadata, notes)
    episodes.row_order = ours.get("row_order", "original")
    return episodes


def write_minari(folder: Path, episodes: Episodes) -> None:
    """Write a Minari `data` folder. Nothing in it depends on the time or the path."""
    metadata, packer = _metadata(episodes), Packer(len(episodes))
    folder.mkdir(parents=True)
    with DeferringFile(folder / "main_data.hdf5", "w+") as raw, h5py.File(raw, "w") as file:
        root = file["/"].id
        for index, episode in enumerate(episodes):
            _write_episode(root, index, episode, folder)
            packer.add(episode)
            raw.check()
    raw.check()
    packer.write(folder / "main_data.hdf5")
    metadata["dataset_size"] = round((folder / "main_data.hdf5").stat().st_size / 1e6, 1)
    (folder / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")


def _reference_returns(metadata: dict[str, Any]) -> tuple[float, float] | None:
    low, high = metadata.get("ref_min_score"), metadata.get("ref_max_score")
    return None if low is None or high is None else (float(low), float(high))


def _length(file: h5py.File, index: int) -> int:
    return len(file[f"episode_{index}/terminations"])


def _read_episode(group: h5py.Group, observation_space: Space, action_space: Space, folder: Path) -> Episode:
    attrs, where = group.attrs, f"{folder}, {group.name[1:]}"
    terminations = flags(group["terminations"][()], "terminations", where)
    infos = dict(group.get("infos", {}))
    for_each_observation = {
        name: node
        for name, node in infos.items()
        if getattr(node, "shape", ())[:1] == (len(terminations) + 1,)
    }
    texts, frames = for_each_observation.get("text"), for_each_observation.get("frames")
    has_texts = texts is not None and h5py.check_string_dtype(texts.dtype)
    has_frames = frames is not None and frames.dtype == np.uint8 and frames.shape[3:] == (3,)
    seed = attrs.get("seed", "None")  # older Minari versions store this word
    options: dict[str, Any] = {}
    for *parents, key in (name.split("/") for name in attrs if name.startswith("options/")):
        own = reduce(
            lambda level, parent: level.setdefault(parent, {}), ["reset_options", *parents[1:]], options
        )
        own[key] = attrs["/".join([*parents, key])]
    return Episode(
        observations=_read_space(group["observations"], observation_space),
        actions=_read_space(group["actions"], action_space),
        terminations=terminations,
        truncations=flags(group["truncations"][()], "truncations", where),
        rewards=None if "rewards_absent" in attrs else per_step(group["rewards"][()], "rewards", where),
        seed=None if str(seed) == "None" else int(seed),
        texts=read_tree(infos.pop("text")) if has_texts else None,
        # Left on disk: an h5py dataset reads just the frames that are sliced from it.
        frames=infos.pop("frames") if has_frames else None,
        video=folder.resolve() / "videos" / Path(attrs["video"]).name if "video" in attrs else None,
        actor=str(attrs["actor"]) if "actor" in attrs else None,
        infos=_swap_in_keys({name: read_tree(node) for name, node in infos.items()}, _SLASH, "/") | options,
        final_observation_known="final_observation_unknown" not in attrs,
    )


def _read_space(node: Any, space: Space) -> Tree:
    if isinstance(space, spaces.Dict):
        return {key: _read_space(node[key], part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_read_space(node[f"_index_{index}"], part) for index, part in enumerate(space))
    if space.dtype == np.uint8 and node.ndim <= 2 <= len(space.shape or ()):
        from PIL import Image

        # Minari stores images as a JPEG per step unless told otherwise.
        return np.array([Image.open(io.BytesIO(row.tobytes()), formats=["JPEG"]) for row in node[()]])
    return read_tree(node)


def _swap_in_keys(tree: Any, old: str, new: str) -> Any:
    if isinstance(tree, Mapping):
        return {str(key).replace(old, new): _swap_in_keys(part, old, new) for key, part in tree.items()}
    return tuple(_swap_in_keys(part, old, new) for part in tree) if isinstance(tree, tuple) else tree


def _metadata(episodes: Episodes) -> dict[str, Any]:
    from minari.serialization import serialize_space

    ours, theirs = write_envs(episodes.env, episodes.eval_env)
    if episodes.row_order != "original":
        ours["row_order"] = episodes.row_order
    metadata = {
        "dataset_id": "preflab/episodes-v0",
        "minari_version": MINARI_VERSION,
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "total_episodes": len(episodes),
        "total_steps": episodes.n_steps,
        "preflab": {"version": VERSION, **ours, "lengths": episodes.lengths.tolist()},
    }
    for name in ("observation_space", "action_space"):
        try:
            metadata[name] = serialize_space(getattr(episodes, name))
        except NotImplementedError as error:
            raise InputError(f"Minari cannot store this {name}: {error}.") from error
    if episodes.reference_returns:
        metadata["ref_min_score"], metadata["ref_max_score"] = episodes.reference_returns
    return metadata | theirs


def _write_episode(root: h5py.h5g.GroupID, index: int, episode: Episode, folder: Path) -> None:
    video = None
    if episode.video is not None:
        video = f"episode_{index}{Path(episode.video).suffix.lower()}"
        (folder / "videos").mkdir(exist_ok=True)
        shutil.copyfile(episode.video, folder / "videos" / video)
    seed = episode.seed
    attrs: dict[str, Any] = {
        "id": index,
        "total_steps": len(episode),
        "seed": str(seed) if seed is not None and seed >= 2**63 else seed,
        "actor": episode.actor,
        "video": video,
        "rewards_absent": episode.rewards is None or None,
        "final_observation_unknown": not episode.final_observation_known or None,
    }
    attrs = {name: value for name, value in attrs.items() if value is not None}

    infos = _swap_in_keys(episode.infos, "/", _SLASH)
    for name, own in [
        ("text", None if episode.texts is None else [*episode.texts]),
        ("frames", episode.frames),
    ]:
        if own is not None and infos.setdefault(name, own) is not own:
            raise InputError(f"episode {index}: infos[{name!r}] is where its {name} is stored. Rename it.")
    arrays = {
        "observations": episode.observations,
        "actions": episode.actions,
        "rewards": np.full(len(episode), np.nan) if episode.rewards is None else episode.rewards,
        "terminations": episode.terminations,
        "truncations": episode.truncations,
        "infos": infos,
    }
    write_tree(root, f"episode_{index}", arrays, attrs)

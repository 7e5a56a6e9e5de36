"""Trajectories as the imitation library saves them: an NPZ file, or a Hugging Face dataset."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from preflab.data.episodes.episode import Episode, Episodes
from preflab.data.episodes.episode_checks import flags, infer_space, note_unread, per_step
from preflab.data.episodes.flat_files import read_actions
from preflab.errors import InputError

COLUMNS = ("obs", "acts", "terminal", "rews")
TIME_LIMIT = "TimeLimit.truncated"  # in the last info of an episode that stable-baselines3 played


def open_imitation_npz(archive: Mapping[str, Any], path: Path, notes: list[str]) -> Episodes:
    """`infos` is a pickle, and is left shut."""
    _check_columns(list(archive), path)
    note_unread(notes, {*archive} - {*COLUMNS, "indices"})
    cuts, actions = per_step(archive["indices"], "indices", path).astype(np.int64), archive["acts"]
    if (np.diff([0, *cuts, len(actions)]) < 1).any():
        raise InputError(f"{path}: indices must rise, and stay between 0 and the {len(actions):,} acts.")
    # Each trajectory has one more observation than actions.
    observations = np.split(archive["obs"], cuts + np.arange(len(cuts)) + 1)
    rewards = np.split(archive["rews"], cuts) if "rews" in archive else None
    ends = [(is_over, None) for is_over in flags(archive["terminal"], "terminal", path)]
    if len(ends) != len(observations):
        raise InputError(f"{path} has {len(observations):,} trajectories and {len(ends):,} terminal flags.")
    return _as_episodes(observations, np.split(actions, cuts), rewards, ends, path, notes)


def open_imitation_table(path: Path, notes: list[str]) -> Episodes:
    """A saved dataset's folder, or a Parquet file of the hub. `infos` is read as JSON, not by jsonpickle."""
    if path.is_file():
        from pyarrow import parquet

        table = parquet.read_table(path)
    else:
        import datasets

        saved = datasets.load_from_disk(str(path))
        splits = saved if isinstance(saved, dict) else {"": saved}
        if len(splits) != 1:
            raise InputError(f"{path} has the splits {', '.join(splits)}. Give the folder of one.")
        table = next(iter(splits.values())).data.table
    names = table.column_names
    _check_columns(names, path)
    if not len(table):
        raise InputError(f"{path} holds no episodes.")
    infos = table["infos"] if "infos" in names else []
    limits = [json.loads(texts[-1].as_py()).get(TIME_LIMIT) if texts else None for texts in infos]
    keys = {key for texts in infos for text in {*texts.as_py()} for key in json.loads(text)}
    note_unread(notes, {*names} - {*COLUMNS, "infos"} | {f"infos/{key}" for key in keys - {TIME_LIMIT}})
    is_over = flags(table["terminal"].to_numpy(), "terminal", path)
    ends = list(zip(is_over, limits or [None] * len(table), strict=True))
    arrays = {name: [*map(_as_array, table[name])] for name in ("obs", "acts", "rews") if name in names}
    return _as_episodes(arrays["obs"], arrays["acts"], arrays.get("rews"), ends, path, notes)


def _check_columns(names: list[str], path: Path) -> None:
    if missing := [name for name in COLUMNS[:3] if name not in names]:
        raise InputError(
            f"{path} lacks {', '.join(missing)}, which imitation's trajectories have. "
            f"It has: {', '.join(names)[:200]}."
        )


def _as_array(cell: Any) -> np.ndarray:
    """Nested Arrow lists, with their number type."""
    values, shape = cell.values, [len(cell)]
    while hasattr(values.type, "value_type"):
        shape.append(len(values[0]))
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False).reshape(shape).copy()


def _as_episodes(
    observations: list[np.ndarray],
    actions: list[np.ndarray],
    rewards: list[np.ndarray] | None,
    ends: Sequence[tuple[bool, object]],  # whether an episode is over, and whether by a time limit
    path: Path,
    notes: list[str],
) -> Episodes:
    if n_unsure := sum(is_over and not isinstance(is_limit, bool) for is_over, is_limit in ends):
        notes.append(
            f"{n_unsure:,} episodes marked terminal are taken to have terminated, though imitation also "
            "marks those that reach a time limit."
        )
    episodes, actions = [], read_actions(actions, notes)
    for index, (is_over, is_limit) in enumerate(ends):
        is_last = np.arange(len(actions[index])) == len(actions[index]) - 1
        has_terminated = bool(is_over) and is_limit is not True
        episodes.append(
            Episode(
                observations=observations[index],
                actions=actions[index],
                rewards=None if rewards is None else per_step(rewards[index], "rews", path).astype(float),
                terminations=is_last & has_terminated,
                truncations=is_last & (not has_terminated),
            )
        )
    observation_space = infer_space(observations, "observations", path)
    return Episodes(episodes, observation_space, infer_space(actions, "actions", path))

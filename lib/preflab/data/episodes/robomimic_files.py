"""robomimic's HDF5 layout: a group for each demonstration, under `data`."""

import re
from pathlib import Path

import h5py
import numpy as np

from preflab.data.episodes.episode import Episode, Episodes
from preflab.data.episodes.episode_checks import flags, infer_space, note_unread, per_step
from preflab.data.episodes.flat_files import append_last, as_tree, count_rows, find_jumps, read_actions
from preflab.data.episodes.trees import map_leaves
from preflab.errors import InputError

ARRAYS = ("actions", "obs", "next_obs", "rewards", "dones")


def demo_names(file: h5py.File) -> list[str]:
    """By number: HDF5 lists demo_10 before demo_2."""
    names = list(file["data"]) if isinstance(file.get("data"), h5py.Group) else []
    return sorted((name for name in names if re.fullmatch(r"demo_\d+", name)), key=lambda name: int(name[5:]))


def open_robomimic(file: h5py.File, path: Path, notes: list[str]) -> Episodes:
    """Episodes whose observations are read when asked for, unchecked."""
    names, data = demo_names(file), file["data"]
    unread = {*file, *file.attrs} - {"data", "mask"} | {*data, *data.attrs} - {*names, "total"}
    demos, lengths = [], []
    for name in names:
        group, where = data[name], f"{path}, {name}"
        if missing := [key for key in ("obs", "actions") if key not in group]:
            raise InputError(
                f"{where} has no {missing[0]}. robomimic's dataset_states_to_obs.py makes obs from states."
            )
        unread |= {*group, *group.attrs} - {*ARRAYS, "num_samples"}
        demo = {key: as_tree(group[key]) for key in ARRAYS if key in group}
        lengths.append(count_rows(demo, where))
        demos.append(demo | {"dones": flags(demo.get("dones", np.zeros(lengths[-1])), "dones", where)})
    note_unread(notes, unread)
    if n_early := sum(demo["dones"][:-1].any() for demo in demos):
        notes.append(
            f"{n_early:,} demonstrations go on after a done. Only the last step can end one; "
            "infos['dones'] has all the flags."
        )
    masks = {
        mask: set(members.asstr()[()] if members.size else ())
        for mask, members in file.get("mask", {}).items()
    }
    if masks:
        notes.append(f"No mask ({', '.join(masks)}) is applied; infos['masks'] lists each episode's.")
    actions = read_actions([demo["actions"] for demo in demos], notes)

    def read(index: int) -> Episode:
        demo, where = demos[index], f"{path}, {names[index]}"
        seen = map_leaves(np.asarray, demo["obs"])
        following = map_leaves(np.asarray, demo["next_obs"]) if "next_obs" in demo else seen
        if following is not seen and (jumps := find_jumps(seen, following, where)).any():
            raise InputError(f"{where}: next_obs of step {jumps.argmax()} is not obs of the step after it.")
        is_last, dones = np.arange(lengths[index]) == lengths[index] - 1, demo["dones"]
        own_masks = [mask for mask, members in masks.items() if names[index] in members]
        return Episode(
            observations=append_last(seen, following),
            actions=actions[index],
            rewards=per_step(demo["rewards"], "rewards", where).astype(float) if "rewards" in demo else None,
            terminations=is_last & dones,
            truncations=is_last & ~dones,
            infos={"dones": dones} | ({"masks": own_masks} if masks else {}),
            final_observation_known="next_obs" in demo,
        )

    observed = [demo[key] for demo in demos for key in ("obs", "next_obs") if key in demo]
    observation_space = infer_space(observed, "observations", path)
    return Episodes(read, observation_space, infer_space(actions, "actions", path), lengths=lengths)

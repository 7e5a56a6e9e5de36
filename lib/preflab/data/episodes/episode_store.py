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

import gymnasium
import h5py
import numpy as np
from gymnasium import Space, spaces

from preflab.data.episodes.env_specs import wrap
from preflab.data.episodes.episode import EnvRecipe, Episode, Episodes
from preflab.data.episodes.episode_checks import check_episode, check_rewards, flags, infer_space, per_step
from preflab.data.episodes.flat_files import append_last, find_jumps, open_flat
from preflab.data.episodes.imitation_files import open_imitation_npz, open_imitation_table
from preflab.data.episodes.minari_files import minari_folder, open_minari, write_minari
from preflab.data.episodes.robomimic_files import demo_names, open_robomimic
from preflab.data.episodes.space_matching import adopt_choices
from preflab.data.episodes.trees import Tree, image_size, leaves, map_leaves, stack
from preflab.errors import InputError, suggest, warn
from preflab.files import StrPath, atomic, find_artifact
from preflab.paths import locate
from preflab.protocols import is_reference, load_reference

CACHED_EPISODES = 32
CACHED_IMAGE_BYTES = 2**28
_KEYS = [*(item.name for item in fields(Episode)), "next_observations"]
# What h5py, NumPy and Minari's space reader raise on files that are cut off or are something else.
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
    *(ValueError, LookupError, TypeError, AttributeError, AssertionError),
)


def load_episodes(path: StrPath | Episodes, *, lazy: bool = False) -> Episodes:
    """Open a Minari folder or id, a run folder, a flat HDF5 or NPZ file, or imitation's or robomimic's.

    With `lazy`, each episode is read and checked only when it is used, as always where the images among
    the observations are many. Stored frames stay on disk, as an array that reads what is sliced from it.

    A Minari id is downloaded unless it is under `MINARI_DATASETS_PATH` or `~/.minari/datasets`. Its
    `env_spec` draws clips, and policies are scored in `eval_env_spec` if there is one. Gymnasium's wrappers
    that change observations, actions or rewards are rebuilt, and the warning names any that cannot be. For
    another package's environment, give a stage `env` as `package:id`. An episode's `seed` and
    `infos["reset_options"]` start its replay. Authors, description and statistics are not kept.

    Other files have their spaces inferred. One integer per step is Discrete, up to the highest that occurs.
    Float actions get a Box from -1 to 1, or wider if they need it. imitation's trajectories may be NPZ,
    Parquet or a saved Hugging Face dataset. robomimic's `env_args` is not read: give `env` as `module:name`.
    """
    if isinstance(path, Episodes):
        return path
    found = _find(path)
    notes: list[str] = []
    with _reading(found):
        stored = _open(found, notes)
    if not stored:
        raise InputError(f"{path} holds no episodes.")
    if notes:
        warn(f"{path}: {' '.join(notes)}")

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

    stored.name = str(path)
    image_bytes = stored.n_steps * image_size(stored.observation_space)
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
    are needed. T actions take T + 1 observations, or T with optional `next_observations`. Without end flags,
    the last step is a truncation. `videos` has one file for each episode.

    Spaces may be Box, Discrete, MultiDiscrete, MultiBinary, Text, Tuple or Dict. Those that are not given are
    inferred, with as many choices as `env` has; without it, a policy lacks the last actions if the log does.
    The folder appears whole or not at all, and the same episodes give the same bytes.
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
    recipe = EnvRecipe(env) if isinstance(env, str) else env
    observed, acted = _spaces_in(env, given) if env else (given.observation_space, given.action_space)
    observed = observed if observation_space is None else observation_space
    acted = acted if action_space is None else action_space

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
    if recipe and recipe != given.env:
        ready.env, ready.eval_env = recipe, None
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


def _spaces_in(env: EnvRecipe | str, episodes: Episodes) -> tuple[Space, Space]:
    """A log need not show every choice. Its spaces stay as they are if the environment is not at hand."""
    observed, acted = episodes.observation_space, episodes.action_space
    if all(isinstance(space, spaces.Box) and space.low.dtype.kind == "f" for space in (observed, acted)):
        return observed, acted
    recipe = EnvRecipe(env) if isinstance(env, str) else env
    try:
        # A recipe may have come from a downloaded dataset, so only a name is taken for code to run.
        make = load_reference(recipe.name) if is_reference(env) else gymnasium.spec(recipe.name).make
        with wrap(make(**recipe.kwargs), recipe) as example:
            theirs = example.observation_space, example.action_space
    except Exception:  # An environment may raise anything, and a dataset may name one that is elsewhere.
        return observed, acted
    for episode in episodes:
        theirs = (
            adopt_choices(theirs[0], observed, episode.observations),
            adopt_choices(theirs[1], acted, episode.actions),
        )
    return theirs


def _open(path: Path, notes: list[str]) -> Episodes:
    """`notes` gains a sentence for all that is assumed or left unread."""
    if (path / "metadata.json").is_file():
        return open_minari(path, notes)
    if path.is_dir() or path.suffix.lower() == ".parquet":
        return open_imitation_table(path, notes)
    if path.suffix.lower() in (".hdf5", ".h5") or h5py.is_hdf5(path):
        file = h5py.File(path, "r")
        return (open_robomimic if demo_names(file) else open_flat)(file, path, notes)
    if zipfile.is_zipfile(path):  # imitation has also named its NPZ files .pkl
        with np.load(path, allow_pickle=False) as archive:
            is_imitations = "indices" in archive and "observations" not in archive
            return (open_imitation_npz if is_imitations else open_flat)(archive, path, notes)
    if path.suffix.lower() == ".npz":
        raise InputError(f"{path} is cut off, or is not an NPZ file.")
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError(
            f"{path} is a pickle, which could run any code. If you trust it, open it yourself and call "
            "save_episodes, or for imitation's run: python -m imitation.scripts.convert_trajs"
        )
    raise InputError(f"{path} is not a dataset: expected a Minari folder, or an HDF5 or NPZ file.")


def _find(path: StrPath) -> Path:
    """A file, a Minari `data` folder, or that of a Hugging Face dataset."""
    if not locate(path).exists() and re.fullmatch(r"\w[\w/-]*-v\d+", str(path)):
        path = minari_folder(str(path))
    if (locate(path) / "run.json").is_file() and (several := sorted(locate(path).glob("datasets/[!.]*"))):
        raise InputError(f"{path} has a dataset for each of {len(several)} tasks. Give one, as {several[0]}.")
    found = find_artifact(path, "dataset")
    if found.name == "main_data.hdf5" and found.with_name("metadata.json").is_file():
        return found.parent
    if found.is_file() or any((found / name).is_file() for name in ("state.json", "dataset_dict.json")):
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
    if following is not None:
        if any(len(leaf) != steps for leaf in leaves(following)):
            raise InputError(f"{where}: next_observations must have a row for each of its {steps:,} actions.")
        seen = map_leaves(lambda x: x[: steps + 1], parts["observations"])
        if (jumps := find_jumps(seen, following, where)).any():
            raise InputError(
                f"{where}: next_observations of step {jumps.argmax()} is not the observation after it. "
                "Split the episode there, or save the arrays with numpy.savez and load that file."
            )
    if len(leaves(parts["observations"])[0]) == steps:
        _add_final_observation(parts, following, steps)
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


def _add_final_observation(parts: dict[str, Any], following: Tree, steps: int) -> None:
    observations = parts["observations"]
    parts["final_observation_known"] = following is not None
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

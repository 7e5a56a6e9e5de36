"""What a Minari dataset says about its environments, to recipes and back. None of it is imported."""

import json
from dataclasses import replace
from importlib import metadata as installed
from typing import Any

import gymnasium
from gymnasium.envs.registration import WrapperSpec
from packaging.requirements import InvalidRequirement, Requirement

from preflab.data.episodes.episode import EnvRecipe
from preflab.errors import InputError

# Gymnasium's wrappers that their arguments describe in full, and that touch no file or screen.
_REBUILT = {
    *("AtariPreprocessing", "ClipAction", "ClipReward", "DelayObservation", "FilterObservation"),
    *("FlattenObservation", "FrameStackObservation", "GrayscaleObservation", "MaxAndSkipObservation"),
    *("RescaleAction", "RescaleObservation", "ReshapeObservation", "ResizeObservation", "StickyAction"),
    "TimeAwareObservation",
}
_ONLY_WATCHING = {
    *("HumanRendering", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo"),
    "RenderCollection",
}


def read_envs(metadata: dict[str, Any], notes: list[str]) -> tuple[EnvRecipe | None, EnvRecipe | None]:
    """Where the episodes were played, and where policies are scored if that is elsewhere."""
    env, eval_env = (_read_env(metadata, name, notes) for name in ("env", "eval_env"))
    if scored := eval_env or env:
        if lost := [str(x.get("name")) for x in scored.wrappers if not _is_rebuilt(x)]:
            notes.append(
                f"Its environment is made without the wrappers {', '.join(lost)}, so scores may not compare. "
                "To have them, give env as module:name."
            )
        if unmet := [text for text in scored.requirements if not _is_installed(text)]:
            notes.append(f"Its environment asks for {', '.join(unmet)}, which is not what is installed.")
    return env, None if eval_env == env else eval_env


def write_envs(env: EnvRecipe | None, eval_env: EnvRecipe | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our keys of metadata.json, and Minari's."""
    ours: dict[str, Any] = {"env": None}
    theirs: dict[str, Any] = {}
    for name, recipe in [("env", env), ("eval_env", eval_env)]:
        if recipe is None:
            continue
        ours[name] = {key: getattr(recipe, key) for key in ("name", "kwargs", "max_episode_steps")}
        try:
            json.dumps(recipe.kwargs)
        except TypeError as error:
            raise InputError(f"The arguments of env must be plain JSON values: {error}.") from error
        if recipe.wrappers:
            ours[name]["wrappers"] = recipe.wrappers
        if recipe.requirements:
            theirs["requirements"] = recipe.requirements
        if (spec := gymnasium.registry.get(recipe.name)) and isinstance(spec.entry_point, str):
            theirs[f"{name}_spec"] = replace(
                spec,
                kwargs=spec.kwargs | recipe.kwargs,
                max_episode_steps=recipe.max_episode_steps or spec.max_episode_steps,
                additional_wrappers=tuple(WrapperSpec(**wrapper) for wrapper in recipe.wrappers),
            ).to_json()
    return ours, theirs


def wrap(env: gymnasium.Env, recipe: EnvRecipe) -> gymnasium.Env:
    """With those of the recipe's wrappers that can be rebuilt. Loading has named the others."""
    for wrapper in filter(_is_rebuilt, recipe.wrappers):
        kwargs = {key: tuple(x) if key == "shape" else x for key, x in wrapper["kwargs"].items()}
        try:
            env = getattr(gymnasium.wrappers, wrapper["name"])(env, **kwargs)
        except Exception as error:  # such as a missing OpenCV
            raise InputError(
                f"env {recipe.name!r} cannot be wrapped in {wrapper['name']}: {error}"
            ) from error
    return env


def _read_env(metadata: dict[str, Any], name: str, notes: list[str]) -> EnvRecipe | None:
    requirements = list(metadata.get("requirements") or [])
    if ours := metadata.get("preflab", {}).get(name):
        return EnvRecipe(**ours, wording={}, requirements=requirements)
    if not metadata.get(f"{name}_spec"):
        return None
    spec = json.loads(metadata[f"{name}_spec"])
    env_id = spec["id"].rpartition(":")[2]  # Gymnasium would import whatever stands before a colon.
    kwargs = {key: value for key, value in (spec.get("kwargs") or {}).items() if key != "render_mode"}
    limit = spec.get("max_episode_steps")
    if str(spec.get("entry_point")).endswith(":AtariEnv"):
        # Without obs_type, preflab would shrink the screen. The game has a limit of its own.
        kwargs, limit = {"obs_type": "rgb"} | kwargs, limit or kwargs.get("max_num_frames_per_episode")
    if name == "eval_env" or not metadata.get("eval_env_spec"):
        if limit is None:
            notes.append(f"{env_id} had no step limit, and is scored with one: set max_episode_steps.")
        for key in ("entry_point", "reward_threshold"):
            here = getattr(gymnasium.registry.get(env_id), key, spec.get(key))
            if spec.get(key) not in (None, here):
                notes.append(f"{env_id} had the {key} {spec[key]}, and here has {here}.")
    wrappers = [x for x in spec.get("additional_wrappers") or [] if _gymnasiums(x) not in _ONLY_WATCHING]
    limit = None if limit is None else int(limit)
    return EnvRecipe(env_id, kwargs, limit, wrappers=wrappers, requirements=requirements)


def _gymnasiums(wrapper: dict[str, Any]) -> str | None:
    """The wrapper's name, if it is one of Gymnasium's."""
    return wrapper["name"] if wrapper["entry_point"].startswith("gymnasium.wrappers.") else None


def _is_rebuilt(wrapper: dict[str, Any]) -> bool:
    return _gymnasiums(wrapper) in _REBUILT and wrapper["kwargs"] is not None


def _is_installed(text: str) -> bool:
    try:
        wanted = Requirement(text)
        return wanted.specifier.contains(installed.version(wanted.name), prereleases=True)
    except (InvalidRequirement, installed.PackageNotFoundError):
        return False

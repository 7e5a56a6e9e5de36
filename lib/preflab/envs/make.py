"""From the `env` parameter to recipes, and from a recipe to a Gymnasium environment."""

import difflib
import importlib.machinery
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym

from preflab.data import EnvRecipe, Episodes
from preflab.data.episodes.env_specs import wrap
from preflab.envs.benchmarks import make_registered
from preflab.envs.checked import EnvChecker
from preflab.envs.games.built_in import built_in_game, installed_id
from preflab.envs.games.text_game import TextGame
from preflab.envs.games.text_wrapper import TextWrapper
from preflab.envs.minihack.goals import IDS_BY_NAME, PREFIX, TASKS
from preflab.errors import InputError, check_range
from preflab.paths import is_installed, starting_points
from preflab.protocols import is_reference, load_reference

# For environments with no limit of their own, where a poor actor might never finish.
DEFAULT_STEP_LIMIT = 1000


def env_names(env: str | list[str]) -> list[str]:
    """`minihack` stands for its 24 tasks, and a bare name such as `Room-5x5` or `Taxi` for its id."""
    given = [env] if isinstance(env, str) else env
    if not isinstance(given, list | tuple) or not given or not all(isinstance(n, str) and n for n in given):
        raise InputError(f"env must be a name or a list of at least one name, not {env!r}.")
    names: list[str] = []
    for entry in given:
        for name in TASKS if entry == "minihack" else [IDS_BY_NAME.get(entry) or installed_id(entry)]:
            if name in names:
                raise InputError(f"env names {name!r} twice.")
            names.append(name)
    return names


def env_recipes(
    env: str | list[str], kwargs: dict[str, Any], max_episode_steps: int | None, **wording: Any
) -> list[EnvRecipe]:
    """A recipe for each of `env_names`. Of `wording`, it keeps what differs from the defaults."""
    defaults = TextWrapper.__init__.__kwdefaults__ or {}
    changed = {name: value for name, value in wording.items() if value != defaults[name]}
    return [EnvRecipe(name, kwargs, max_episode_steps, wording=changed) for name in env_names(env)]


def env_recipe(
    env: str, kwargs: dict[str, Any], max_episode_steps: int | None = None, **wording: Any
) -> EnvRecipe:
    """The same, where `env` must name one."""
    recipe, *others = env_recipes(env, kwargs, max_episode_steps, **wording)
    if others:
        raise InputError(f"env {env!r} names {len(others) + 1} environments, and this stage takes one.")
    return recipe


def make_env(recipe: EnvRecipe, **overrides: Any) -> gym.Env:
    """A new environment whose episodes are sure to end. A game that has words gives them in `info`."""
    own = load_reference(recipe.name) if is_reference(recipe.name) else None
    game: TextGame | None
    if isinstance(own, type) and issubclass(own, TextGame):
        if not hasattr(own, "env_id"):
            raise InputError(f"The game {recipe.name} needs env_id, the Gymnasium id that it describes.")
        make_plain = partial(_make_plain, replace(recipe, name=installed_id(own.env_id)))
        game = own(env := make_plain(overrides))
        if missing := [name for name in ("rules", "goal", "actions") if not hasattr(game, name)]:
            raise InputError(f"The game {recipe.name} needs {' and '.join(missing)}.")
    elif recipe.wrappers:  # a game's words describe the bare observation
        game, env = None, wrap(_make_plain(recipe, overrides), recipe)
    else:
        make_plain = partial(_make_plain, recipe)
        game = built_in_game(recipe.name, env := make_plain(overrides))
    if game is None and recipe.wording:
        raise InputError(
            f"env {recipe.name!r} is no game in words, so it takes no {', '.join(recipe.wording)}."
        )
    return TextWrapper(env, game, lambda: make_plain({}), **recipe.wording) if game else env


def _make_plain(recipe: EnvRecipe, overrides: dict[str, Any]) -> gym.Env:
    kwargs = recipe.kwargs | overrides
    limit = recipe.max_episode_steps
    check_range(1, max_episode_steps=limit)
    try:
        if recipe.name.startswith(PREFIX):
            return _make_minihack(recipe.name, kwargs | ({"max_episode_steps": limit} if limit else {}))
        if is_reference(recipe.name):
            env = load_reference(recipe.name)(**kwargs)
        else:
            env = make_registered(recipe.name, max_episode_steps=limit, disable_env_checker=True, **kwargs)
    except InputError:
        raise
    except Exception as error:  # An environment may raise anything at an argument that it dislikes.
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, gym.error.NameNotFound):
            cause = (
                f"{error} If another package provides it, install that and give env as package:id. "
                "Give your own class as module:name."
            )
            if nearest := difflib.get_close_matches(recipe.name, ["minihack", *IDS_BY_NAME], 1, cutoff=0.7):
                cause = f"It is unknown. Did you mean {IDS_BY_NAME.get(nearest[0], nearest[0])!r}?"
        raise InputError(f"env {recipe.name!r} with env_kwargs {kwargs} cannot be made. {cause}") from error
    if not isinstance(env, gym.Env):
        raise InputError(f"env {recipe.name!r} gave a {type(env).__name__}, not a gymnasium.Env.")
    layer = env
    while isinstance(layer, gym.Wrapper) and not isinstance(layer, gym.wrappers.TimeLimit):
        layer = layer.env
    if not isinstance(layer, gym.wrappers.TimeLimit):
        env = EnvChecker(env, recipe.name) if is_reference(recipe.name) else env
        return gym.wrappers.TimeLimit(env, limit or DEFAULT_STEP_LIMIT)
    if limit is not None:  # a second TimeLimit could only shorten the first
        layer._max_episode_steps = limit
    return env


def _make_minihack(name: str, kwargs: dict[str, Any]) -> gym.Env:
    """It needs no TimeLimit: the game has a limit of its own, which counts keys."""
    try:
        from preflab.envs.minihack.minihack_env import MiniHackEnv
    except ImportError as error:
        raise InputError(
            f"env {name!r} needs the minihack extra ({error}). "
            "preflab doctor gives the command that installs it. "
            'In a clone of preflab, run: pip install ".[minihack]"'
        ) from error
    return MiniHackEnv(name, **kwargs)


def dataset_env(
    episodes: Episodes,
    env: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_episode_steps: int | None = None,
) -> EnvRecipe:
    """The environment in which a dataset has policies scored, with the user's changes."""
    recorded = episodes.eval_env or episodes.env
    # package:id is the dataset's own id, with the package that registers it.
    if recorded is None or (env is not None and recorded.name not in (env, env.partition(":")[2])):
        if env is None:
            raise InputError(f"{episodes.name} does not name its environment. Give one as env.")
        return EnvRecipe(env, env_kwargs or {}, max_episode_steps)
    if env is None and ":" in recorded.name and not _is_users_own(recorded.name):
        # Otherwise a downloaded dataset could call any installed function, with its own arguments.
        raise InputError(
            f"{episodes.name} asks to run {recorded.name!r} with {recorded.kwargs}, which is not in your "
            f"working directory or PYTHONPATH. If you trust it, give it as env."
        )
    limit = recorded.max_episode_steps if max_episode_steps is None else max_episode_steps
    kwargs = recorded.kwargs | (env_kwargs or {})
    return replace(recorded, name=env or recorded.name, kwargs=kwargs, max_episode_steps=limit, wording={})


def _is_users_own(reference: str) -> bool:
    """Whether `module:name` is defined, and not just imported, in code that no installer put there."""
    module = reference.partition(":")[0]
    if not is_reference(reference) or not _is_outside_installation(module):
        return False
    return _is_outside_installation(getattr(load_reference(reference), "__module__", None) or "builtins")


def _is_outside_installation(module: str) -> bool:
    package = module.partition(".")[0]
    spec = importlib.machinery.PathFinder.find_spec(package, [*sys.path, *map(str, starting_points())])
    if spec is None or package == "preflab" or package in sys.stdlib_module_names:
        return False
    places = [spec.origin] if spec.origin else list(spec.submodule_search_locations or [])
    return not any(map(is_installed, places))

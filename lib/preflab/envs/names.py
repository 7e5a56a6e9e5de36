"""From the `env` parameter to the environments that it names."""

from typing import Any

from preflab.data import EnvRecipe
from preflab.envs.games.built_in import installed_id
from preflab.envs.games.text_wrapper import TextWrapper
from preflab.envs.minihack.goals import IDS_BY_NAME, TASKS
from preflab.errors import InputError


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

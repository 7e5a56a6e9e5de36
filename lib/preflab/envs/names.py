"""From the `env` parameter to the environments that it names."""

from preflab.envs.minihack.tasks import IDS_BY_NAME, TASKS
from preflab.errors import InputError


def env_names(env: str | list[str]) -> list[str]:
    """`minihack` stands for its 24 tasks, and a short name such as `Room-5x5` for one of them."""
    given = [env] if isinstance(env, str) else env
    if not isinstance(given, list | tuple) or not given or not all(isinstance(n, str) and n for n in given):
        raise InputError(f"env must be a name or a list of at least one name, not {env!r}.")
    names: list[str] = []
    for entry in given:
        for name in TASKS if entry == "minihack" else [IDS_BY_NAME.get(entry, entry)]:
            if name in names:
                raise InputError(f"env names {name!r} twice.")
            names.append(name)
    return names

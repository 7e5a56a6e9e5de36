"""A notebook-first kit for research on learning from feedback.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from preflab import compat

if TYPE_CHECKING:
    from preflab.data import Episode as Episode
    from preflab.data import load_episodes as load_episodes
    from preflab.data import load_few_shot as load_few_shot
    from preflab.data import load_labels as load_labels
    from preflab.data import save_episodes as save_episodes
    from preflab.errors import InputError as InputError
    from preflab.policies import load_policy as load_policy
    from preflab.rewards import load_reward as load_reward
    from preflab.runs import start_run as start_run
    from preflab.runs.notebook import show_source as show_source

__version__ = "0.1.0"

_HOMES = {
    "Episode": "data",
    "InputError": "errors",
    "load_episodes": "data",
    "load_few_shot": "data",
    "load_labels": "data",
    "load_policy": "policies",
    "load_reward": "rewards",
    "save_episodes": "data",
    "show_source": "runs.notebook",
    "start_run": "runs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "synthesis":
        return import_module("preflab.synthesis")
    if name not in _HOMES:
        return compat.forward(__name__)(name)
    return getattr(import_module(f"preflab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

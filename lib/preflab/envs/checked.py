"""Naming the usual slips in an environment that a user wrote."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from preflab.errors import InputError, warn

_RESULTS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


class EnvChecker(gym.Wrapper):
    """Changes nothing. Gymnasium's own checker refuses more than we need to, such as a reused array."""

    def __init__(self, env: gym.Env, name: str) -> None:
        super().__init__(env)
        self._name = name
        if missing := [space for space in ("observation_space", "action_space") if not hasattr(env, space)]:
            raise InputError(f"env {name!r} has no {' or '.join(missing)}.")

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self._checked("reset", self.env.reset(seed=seed, options=options))
        # Reading np_random_seed would seed it. None: it has drawn nothing. -1: it made its own generator.
        if seed is not None and self.unwrapped._np_random_seed not in (None, -1, seed):
            warn(
                f"env {self._name!r} draws from np_random without the seed that reset was given, so its "
                "episodes may not repeat. Begin reset with super().reset(seed=seed)."
            )
        return result

    def step(self, action: Any) -> Any:
        return self._checked("step", self.env.step(action))

    def _checked(self, method: str, result: Any) -> Any:
        parts = _RESULTS[method]
        if isinstance(result, tuple | list) and len(result) == len(parts) and isinstance(result[-1], Mapping):
            return result
        raise InputError(
            f"env {self._name!r}: {method} must return ({', '.join(parts)}), with info a dict. "
            "That is Gymnasium's form, which the old Gym's is not."
        )

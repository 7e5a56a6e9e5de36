"""MiniHack in words. Only making an environment needs the `minihack` extra."""

from preflab.envs.minihack.goals import TASKS, Task

__all__ = ["TASKS", "Task"]

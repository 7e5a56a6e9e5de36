"""Program synthesis from examples, with a learned curriculum (Roper, 2022).

Names load on first use, so that running and sampling programs needs no torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Classroom": "classroom",
    "CurriculumConfig": "env",
    "CurriculumEnv": "env",
    "Language": "language",
    "ProgramError": "kinds",
    "SearchConfig": "search",
    "Student": "student",
    "StudentConfig": "student",
    "fixed_weights": "oracle",
    "load_curriculum": "policy",
    "load_language": "languages",
    "load_tasks": "tasks",
    "make_task_sets": "holdout",
    "run_program": "languages",
    "sample_programs": "sampling",
    "save_tasks": "tasks",
    "search_curriculum": "search",
    "task_table": "tasks",
    "teach_course": "course",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

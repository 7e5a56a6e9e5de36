"""Program synthesis from examples, with a learned curriculum (Roper, 2022).

Names load on first use, so that running and sampling programs needs no torch.
"""

from importlib import import_module
from typing import Any

from preflab import compat

_HOMES = {
    "StudentTrainer": "trainer",
    "CurriculumConfig": "env",
    "CurriculumEnv": "env",
    "Language": "language",
    "ProgramError": "result_kinds",
    "SearchConfig": "search",
    "Student": "student",
    "StudentConfig": "student",
    "fixed_weights": "oracle",
    "load_curriculum": "curriculum_policy",
    "load_language": "languages",
    "load_tasks": "tasks",
    "make_task_sets": "holdout",
    "run_program": "languages",
    "sample_programs": "sampling",
    "save_tasks": "tasks",
    "search_curriculum": "search",
    "task_table": "tasks",
    "train_student": "training",
}
__all__ = list(_HOMES)
_find_old_name = compat.forward(__name__, __all__)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        return _find_old_name(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

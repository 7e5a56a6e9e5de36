"""Program synthesis from examples, with a learned curriculum (Roper, 2022).

Names load on first use, so that running and sampling programs needs no torch.
"""

from preflab import compat

_HOMES = {
    "Bootstrap": "bootstrap",
    "StudentTrainer": "training",
    "CurriculumConfig": "env",
    "CurriculumEnv": "env",
    "Language": "language",
    "ProgramError": "language",
    "SearchConfig": "search",
    "Student": "student",
    "StudentConfig": "student",
    "fixed_weights": "oracle",
    "load_curriculum": "env",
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
__all__ = compat.exports(globals(), _HOMES)

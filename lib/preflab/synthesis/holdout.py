"""The reward's tasks and the test tasks, kept apart from each other and out of training."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from preflab.errors import InputError, check_range, suggest, warn
from preflab.paths import locate
from preflab.seeds import derive_seed
from preflab.synthesis.language import Function, Language, ProgramError, same_value
from preflab.synthesis.languages import load_language
from preflab.synthesis.sampling import N_EXAMPLES, OTHERS, NoUsefulPrograms, read_weights, useful_programs
from preflab.synthesis.tasks import Example, Task, load_tasks

N_PROBES = 8

_PIPELINE_RULES = (
    *("operators:3", "input", "Sort", "Reverse", "ScanL1", "(+)", "MIN", "MAX"),
    *("(>0)", "(<0)", "(%2==0)", "(%2==1)", "(+1)", "(-1)", "(*2)", "(*(-1))", "(**2)", "(*3)", "(*4)"),
)
_HIGHER_ORDER_RULES = (
    *("lambda:1", "lambda:2", "int", "integer", "plus", "minus", "times", "lt", "gt"),
    *map(str, range(-5, 16)),
)
# Generated sets, by the weights that they are drawn under. A pipeline is three deepcoder steps on one list.
FAMILIES: dict[str, dict[str, float]] = {
    "uniform": {},
    "pipelines": {OTHERS: 0, "Filter": 2, "Map": 2, **dict.fromkeys(_PIPELINE_RULES, 1)},
    "higher_order": {OTHERS: 0, **dict.fromkeys(_HIGHER_ORDER_RULES, 1)}
    | {"[int]": 4, "variable": 3, "map": 6, "filter": 6, "foldl": 2},
}


class Behaviours:
    """A set of tasks, which knows a program by what it does, however it is written."""

    def __init__(self, language: Language, tasks: Iterable[Task] = ()) -> None:
        self._language = language
        self._probes: dict[tuple[str, ...], list[list[Any]]] = {}
        self._fingerprints: dict[Hashable, list[Task]] = {}
        self._by_examples: list[Task] = []
        for task in tasks:
            self.add(task)

    def add(self, task: Task) -> None:
        solution = solution_of(self._language, task)
        fingerprint = self._fingerprint(*solution) if solution else None
        if fingerprint:
            self._fingerprints.setdefault(fingerprint, []).append(task)
        else:
            self._by_examples.append(task)

    def holds(self, program: Any, function: Function) -> bool:
        """Whether it acts as a task's program does on fixed inputs or, failing those, gives its examples."""
        return self._fingerprint(program, function) in self._fingerprints or any(
            gives(function, task.examples) for task in self._by_examples
        )

    def solved_by(self, program: Any, function: Function) -> bool:
        """Stricter than `holds`: it must also give the examples of the task that it resembles."""
        alike = self._fingerprints.get(self._fingerprint(program, function), [])
        return any(gives(function, task.examples) for task in alike + self._by_examples)

    def _fingerprint(self, program: Any, function: Function) -> Hashable:
        """None where it fails on every probe, which tells nothing about it."""
        types = self._language.input_types(program)
        if types not in self._probes:
            random = Random(derive_seed(0, "probes", types))
            draw = self._language.draw_input
            self._probes[types] = [[draw(kind, random) for kind in types] for _ in range(N_PROBES)]
        outputs = [_output(function, inputs) for inputs in self._probes[types]]
        return (types, repr(outputs)) if outputs.count(None) < N_PROBES else None


@dataclass(frozen=True)
class TaskSets:
    reward: list[Task]  # graded at each step, to steer the curriculum
    test: list[Task]  # graded once, at the end


def make_task_sets(
    language: Any,
    evalname: str | Path | Mapping[str, float] | None,
    n_reward_tasks: int,
    n_test_tasks: int,
    *,
    n_examples: int = N_EXAMPLES,
    seed: int = 0,
) -> TaskSets:
    """Tasks that all differ in what they ask, from a family, rule weights, a file or an earlier run."""
    check_range(1, 100_000, n_reward_tasks=n_reward_tasks, n_test_tasks=n_test_tasks)
    language, wanted = load_language(language), n_reward_tasks + n_test_tasks
    if evalname is None:
        evalname = "pipelines" if set(_PIPELINE_RULES) <= set(language.rules) else "uniform"
    if isinstance(evalname, Mapping):
        tasks = _generate(language, evalname, wanted, n_examples, seed)
    elif evalname in FAMILIES:
        family = FAMILIES[str(evalname)]
        if not {*family} <= {OTHERS, *language.rules}:
            raise InputError(
                f"evalname {evalname!r} needs rules that this {language.name} lacks. Try 'uniform'."
            )
        tasks = _generate(language, family, wanted, n_examples, seed)
    elif (path := locate(evalname)).is_dir():
        files = [path / "reward_tasks.jsonl", path / "test_tasks.jsonl"]
        return TaskSets(*(_distinct(language, load_tasks(file), file) for file in files))
    elif path.exists():
        tasks = _distinct(language, load_tasks(path), path)
        if len(tasks) < 2:
            raise InputError(
                f"{path} needs two different tasks or more: one for the reward, one for the test."
            )
    else:
        raise InputError(
            f"evalname {str(evalname)!r} is no file, and no family. {suggest(str(evalname), FAMILIES)}"
        )
    # Common programs are drawn first, so only a shuffle makes the two sets alike.
    Random(derive_seed(seed, "split")).shuffle(tasks)
    if len(tasks) < wanted:
        n_reward_tasks = min(max(1, len(tasks) * n_reward_tasks // wanted), len(tasks) - 1)
    return TaskSets(tasks[:n_reward_tasks], tasks[n_reward_tasks:wanted])


def solution_of(language: Language, task: Task) -> tuple[Any, Function] | None:
    """The task's own program, if it has one and that gives its examples."""
    try:
        program = language.read_solution(task.program or "")
        function = language.compile(program)
    except ProgramError:
        return None
    return (program, function) if gives(function, task.examples) else None


def gives(function: Function, examples: Iterable[Example]) -> bool:
    return all(same_value(_output(function, inputs), output) for inputs, output in examples)


def _output(function: Function, inputs: list[Any]) -> Any:
    try:
        return function(inputs)
    except ProgramError:
        return None


def _generate(
    language: Language, weights: Mapping[str, float], count: int, n_examples: int, seed: int
) -> list[Task]:
    tasks: list[Task] = []
    seen, seed = Behaviours(language), derive_seed(seed, "tasks")
    drawn = useful_programs(language, read_weights(language, weights), seed, n_examples, seen.holds)
    try:
        while len(tasks) < count:
            program, examples = next(drawn)
            tasks.append(Task(f"task/{len(tasks)}", examples, language.unparse(program)))
            seen.add(tasks[-1])
    except NoUsefulPrograms as error:
        raise InputError(
            f"evalname gave {len(tasks)} different tasks, of the {count} needed. {error}"
        ) from None
    return tasks


def _distinct(language: Language, tasks: list[Task], path: Path) -> list[Task]:
    seen, kept, n_wrong = Behaviours(language), [], 0
    texts: set[str | None] = set()
    for task in tasks:
        solution = solution_of(language, task)
        n_wrong += bool(task.program and not solution)
        own = {repr(task.examples), task.program} - {None}
        if texts.isdisjoint(own) and not (solution and seen.solved_by(*solution)):
            kept.append(task)
            texts |= own
            seen.add(task)
    if n_wrong and n_wrong == sum(bool(task.program) for task in tasks):
        raise InputError(f"No program in {path} gives its examples in {language.name}. Is `language` right?")
    notes = [f"{len(tasks) - len(kept):,} tasks repeat another and are left out."] if kept != tasks else []
    if n_wrong:
        hint = " ExeDec's need language_kwargs {division: floor}." if language.name == "deepcoder" else ""
        notes.append(f"{n_wrong:,} programs do not give their own examples.{hint}")
    if notes:
        warn(f"{path.name}: {' '.join(notes)}")
    return kept

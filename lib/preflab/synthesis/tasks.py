"""Tasks: their examples, their files, and the text that a model reads of them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from preflab.errors import InputError, warn
from preflab.files import StrPath, check_version, read_json_lines, write_json_lines
from preflab.paths import find

if TYPE_CHECKING:
    import pandas as pd
from collections.abc import Sequence
from typing import Literal

from preflab.synthesis.exedec import from_exedec
from preflab.synthesis.language import Language

VERSION = 1
MAX_FILE_BYTES = 100_000_000
PromptFormat = Literal["compact", "original"]


class Example(NamedTuple):
    inputs: list[Any]
    output: Any

    def __str__(self) -> str:
        return f"{json.dumps(self.inputs)[1:-1]} → {json.dumps(self.output)}"


@dataclass(frozen=True)
class Task:
    id: str
    examples: list[Example]
    program: str | None = None  # one that gives the examples, where that is known

    def shown(self, n_shown: int) -> list[Example]:
        """The examples of the prompt. At least one is kept back, to tell whether the task is solved."""
        return self.examples[: min(n_shown, len(self.examples) - 1)]


def one_line(source: str | None) -> str:
    return "; ".join(line.replace("\t", "·") for line in (source or "").split("\n"))


def task_table(tasks: Iterable[Task]) -> "pd.DataFrame":
    """Each task's program, beside its first example."""
    import pandas as pd

    return pd.DataFrame([{"program": one_line(x.program), "example": str(x.examples[0])} for x in tasks])


def save_tasks(path: StrPath, tasks: Iterable[Task]) -> None:
    rows = (
        {"version": VERSION, "id": x.id, "program": x.program, "examples": [e._asdict() for e in x.examples]}
        for x in tasks
    )
    write_json_lines(path, rows)


def load_tasks(path: StrPath) -> list[Task]:
    """Read tasks, and warn of those that no language here can use."""
    path = find(path)
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 10**6} MB, the limit for a task file.")
    tasks, n_failing, n_foreign, n_short, n_aids = [], 0, 0, 0, 0
    for place, row in read_json_lines(path, or_list=True):
        task = _read_task(from_exedec(row, place), place)
        n_aids += bool(row.get("few_shot_examples"))
        examples = [example for example in task.examples if example.output is not None]
        n_failing += len(task.examples) - len(examples)
        if not all(_is_value(x) for inputs, output in examples for x in (*inputs, output)):
            n_foreign += 1
        elif len(examples) < 2:
            n_short += 1
        else:
            tasks.append(Task(task.id, examples, task.program))
    counts = {
        "examples whose output is null": n_failing,
        "tasks with values other than integers, booleans and lists (trees, text, 1.0)": n_foreign,
        "tasks with fewer than two examples": n_short,
        "lists of few_shot_examples": n_aids,
    }
    left_out = "; ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    if not tasks:
        raise InputError(
            f"{path} has no task that can be used. " + (f"It has {left_out}." if left_out else "")
        )
    if left_out:
        warn(f"Left out of {path.name}: {left_out}.")
    return tasks


def _read_task(row: Any, place: str) -> Task:
    if not isinstance(row, dict) or not isinstance(row.get("examples"), list):
        raise InputError(f'{place}: a task needs "examples", a list, or ExeDec\'s "inputs" and "outputs".')
    check_version(row.get("version", VERSION), VERSION, place)
    if not isinstance(row.get("program"), str | None):
        raise InputError(f'{place}: "program" must be text, or null.')
    examples = []
    for number, example in enumerate(row["examples"], 1):
        match example:
            case {"inputs": list(inputs), "output": output}:
                examples.append(Example(inputs, output))
            case _:
                raise InputError(f'{place}: example {number} needs "inputs", a list, and "output".')
    if len({len(example.inputs) for example in examples}) > 1:
        raise InputError(f"{place}: the examples have different numbers of inputs.")
    return Task(str(row.get("id", place.rpartition(", ")[2])), examples, row.get("program"))


def _is_value(value: Any, depth: int = 10) -> bool:
    if isinstance(value, list):
        return depth > 0 and all(_is_value(item, depth - 1) for item in value)
    return isinstance(value, int)


def write_prompt(language: Language, examples: Sequence[Example], prompt_format: PromptFormat) -> str:
    if prompt_format == "compact":
        lines = (f"{' ;'.join(map(_words, inputs))} ->{_words(output)}\n" for inputs, output in examples)
        return "".join(lines)
    pairs = (f"Inputs: \n{language.write_inputs(x)}\nOutput: \n{json.dumps(y)}\n" for x, y in examples)
    return f"<|splitter|>\nExamples:\n{''.join(pairs)}\nProgram: \n"


def write_pair(
    language: Language, program: Any, examples: Sequence[Example], prompt_format: PromptFormat
) -> tuple[str, str]:
    """A prompt, and the text that the model should write after it."""
    text = language.training_text(program, [inputs for inputs, _ in examples])
    return write_prompt(language, examples, prompt_format), text


def _words(value: Any) -> str:
    """Each word follows a space, so that a number is the same token wherever it stands."""
    if type(value) is list:
        return f" [{''.join(map(_words, value))} ]"
    return f" {value}".lower()

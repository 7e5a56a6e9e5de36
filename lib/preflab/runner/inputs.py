"""Refusing a study whose input files are missing, before hours go into the runs ahead of them."""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from preflab.paths import is_hub_id, locate, named_by, not_found, starting_points
from preflab.runner.catalog import Stage
from preflab.runner.console import tell
from preflab.runner.plan import PlannedRun, Sweep
from preflab.runs.notebook import SHIPPED

# An input may also name an environment, a model on a hub, a Minari dataset or module:name.
_SURELY_A_PATH = re.compile(
    r"(\.{0,2}/|~/).*|[^:]*\.(csv|tsv|jsonl?|ya?ml|hdf5|h5|np[yz]|pkl|parquet|pt|db|gz|zip|safetensors|txt)"
)
_OTHER_NAME = re.compile(r"\w[\w/-]*-v\d+|[\w.]+:[\w.]+")
# In the stages that come with preflab, these are paths unless they have the form above.
_PATH_PARAMETER = re.compile(
    r"(test_)?(dataset|labels|data)|\w+_path|(\w+_)?directory|results|queries|scenarios|dialogues|few_shot|prompts"
)
# Their datasets and rewards may be on the Hub.
_ON_TEXT = ("finetune", "judge", "replies", "text_reward")


def check_inputs(sweep: Sweep) -> None:
    declared = {step: declared_inputs(stage) for step, stage in sweep.study.stages.items()}
    shipped = {path.stem for path in SHIPPED.glob("*.ipynb")}
    inside = f"{sweep.folder}{os.sep}"  # what is in there, the study may be about to make
    # A user's own stage may write anywhere, and so may all that comes after it find new files.
    own: set[str] = set()
    doubts: set[str] = set()
    starts = starting_points()
    for run in sweep.runs:
        if run.job.stage.name not in shipped or own.intersection(run.needs):
            own.add(run.name)
        for name in declared[run.step]:
            is_path = run.job.stage.name in shipped and _PATH_PARAMETER.fullmatch(name)
            for text in _texts(run.job.parameters.get(name)):
                reads_text = name in ("labels", "test_labels", "queries") or run.job.stage.name in _ON_TEXT
                if text.startswith(inside) or (reads_text and is_hub_id(text)):
                    continue
                if not (_SURELY_A_PATH.fullmatch(text) or (is_path and not _OTHER_NAME.fullmatch(text))):
                    continue
                is_inside = os.path.abspath(locate(text)).startswith(inside)  # noqa: PTH100
                if not (named_by(text, starts) or is_inside or _is_for_people(run, name)):
                    message = f"The input {name} is missing: {not_found(text)}"
                    error = sweep.study.places.error(_place(sweep, run, name), message)
                    if not own.intersection(run.needs):
                        raise error
                    doubts.add(f"Warning: {error} An earlier step must write it.")
    for doubt in sorted(doubts):
        tell(doubt)


def declared_inputs(stage: Stage) -> list[str]:
    """The parameters that the notebook names in its call of start_run, directly or through a variable."""
    assigned: dict[str, ast.expr] = {}
    for node in _nodes(stage):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                assigned[name] = value
            case ast.Call(func=ast.Name(id="start_run") | ast.Attribute(attr="start_run")):
                given = [*node.args[1:], *(each.value for each in node.keywords if each.arg == "inputs")]
                parts = [part for argument in given for part in ast.walk(argument)]
                variables = [assigned[p.id] for p in parts if isinstance(p, ast.Name) and p.id in assigned]
                parts += [part for variable in variables for part in ast.walk(variable)]
                named = {part.value for part in parts if isinstance(part, ast.Constant)}
                return [name for name in stage.parameters if name in named]
    return []


def _nodes(stage: Stage) -> Iterator[ast.AST]:
    for cell in stage.notebook["cells"]:
        if cell["cell_type"] == "code":
            with suppress(SyntaxError):  # as in a cell with IPython's magics
                yield from ast.walk(ast.parse("".join(cell["source"])))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):  # such as a model on a server, whose name is no path here
        return
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and item:
            yield item


def _is_for_people(run: PlannedRun, name: str) -> bool:
    """The folder that people label into is made when they begin."""
    watches = any(isinstance(node, ast.Attribute) and node.attr == "watch" for node in _nodes(run.job.stage))
    return name == "labels" and run.job.parameters.get("teacher", "human" if watches else None) == "human"


def _place(sweep: Sweep, run: PlannedRun, name: str) -> tuple[str, ...]:
    step = sweep.study.content.stages[run.step]
    for axis, points in step.grid.items():
        variant = points.get(run.varied[axis]) if isinstance(points, Mapping) else None
        if isinstance(variant, Mapping) and name in variant:
            return ("stages", run.step, "grid", axis, run.varied[axis], name)
        if axis == name:
            return ("stages", run.step, "grid", axis)
    return ("stages", run.step, "parameters", name) if name in step.parameters else ("stages", run.step)

"""Reading a study file, with errors that name the place in it."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, PositiveInt, ValidationError

from preflab.errors import InputError, suggest
from preflab.files import check_version
from preflab.runner.catalog import STAGE_SUFFIX, Stage, find, known_stages, read_stage
from preflab.runs.folder import FIGURES
from preflab.runs.parameters import check_names
from preflab.runs.yaml_text import line_of, read_document

VERSION = 1
SMALLEST_SHARE = 0.01
ROUND = "round"  # the axis of a step that is repeated

_STEP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}")
_Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def _check_share(amount: float) -> float:
    if not (SMALLEST_SHARE <= amount < 1 or (amount >= 1 and float(amount).is_integer())):
        raise ValueError(f"This must be a whole number, or a share from {SMALLEST_SHARE} to 1")
    return amount


class Step(BaseModel, extra="forbid", strict=True):
    stage: str
    parameters: dict[str, Any] = {}
    grid: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    collect: dict[str, _Names] = {}
    cores: Annotated[float, AfterValidator(_check_share)] = 1
    gpus: Annotated[float, AfterValidator(lambda amount: amount and _check_share(amount))] | None = None
    batch: PositiveInt | None = None  # the most runs that train as one

    @property
    def collected(self) -> list[str]:
        return [name for names in self.collect.values() for name in names]


class Rounds(BaseModel, extra="forbid", strict=True):
    steps: _Names
    count: int | str  # or $name
    feed: dict[str, str]  # by step.parameter, the step whose run of the round before it gets

    def fed(self, step: str) -> dict[str, str]:
        targets = {tuple(target.partition(".")[::2]): source for target, source in self.feed.items()}
        return {parameter: source for (own, parameter), source in targets.items() if own == step}


class Content(BaseModel, extra="forbid", strict=True):
    version: int
    description: str = ""
    parameters: dict[str, Any] = {}
    stages: dict[str, Step]
    rounds: dict[str, Rounds] = {}
    report: str | None = None

    def group_of(self, step: str) -> str | None:
        return next((name for name, group in self.rounds.items() if step in group.steps), None)


@dataclass(frozen=True)
class Places:
    path: Path
    tree: yaml.Node | None

    def error(self, keys: tuple[str | int, ...], message: object) -> InputError:
        place = f"{self.path}, line {line_of(self.tree, keys)} ({'.'.join(map(str, keys))})"
        return InputError(f"{place}: {message}")

    @contextmanager
    def at(self, *keys: str) -> Iterator[None]:
        """Add the place to any InputError raised inside."""
        try:
            yield
        except InputError as error:
            raise self.error(keys, error) from error


@dataclass(frozen=True)
class Study:
    name: str
    content: Content
    stages: dict[str, Stage]  # by step, each after those that it needs, and a group's together
    notebooks: dict[str, Path]  # by step
    places: Places


def read_content(path: Path) -> tuple[Content, Places]:
    try:
        document, tree = read_document(path.read_bytes())
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}.") from error
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a study: it needs the keys version and stages.")
    if "version" in document:
        check_version(document["version"], VERSION, path)
    places = Places(path, tree)
    try:
        return Content.model_validate(document), places
    except ValidationError as error:
        # A mistyped key also leaves the right one missing, and is the more useful of the two to hear of.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        keys, message = problem["loc"], f"{problem['msg'].removeprefix('Value error, ')}."
        if problem["type"] == "extra_forbidden":
            owner = Content if len(keys) == 1 else Rounds if keys[0] == "rounds" else Step
            message = f"Unknown key. {suggest(str(keys[-1]), owner.model_fields)}"
        elif problem["type"] in ("model_type", "dict_type"):
            message = "This must be a mapping, as in {key: value}."
        raise places.error(keys, message) from error


def read_study(path: Path) -> Study:
    content, places = read_content(path)
    steps = content.stages
    if not steps:
        raise places.error(("stages",), "A study needs at least one step.")
    known, notebooks, stages, read = known_stages(), {}, {}, cache(read_stage)
    for name, step in steps.items():
        if not _STEP_NAME.fullmatch(name) or name.lower() == FIGURES:
            rule = f"A step's name has up to 50 letters, digits, '_' and '-', and is not {FIGURES!r}."
            raise places.error(("stages", name), rule)
        with places.at("stages", name, "stage"):
            file = find(step.stage, known, "stage", path.parent)
            if file.suffix.lower() != STAGE_SUFFIX:
                raise InputError(f"{file} is not a notebook.")
            stages[name], notebooks[name] = read(file), file.absolute()
        _check_wiring(name, content, stages[name], places)
    if content.report is not None:
        with places.at("report"):
            check_step(content.report, steps)
    for name in content.rounds:
        _check_group(name, content, stages, places)
    return Study(path.stem, content, {x: stages[x] for x in _in_order(content, places)}, notebooks, places)


def _in_order(content: Content, places: Places) -> list[str]:
    needs = {name: [*step.inputs.values(), *step.collected] for name, step in content.stages.items()}
    order = _sorted(needs, places, "The steps form a cycle")
    if not content.rounds:
        return order
    # A group stands in the order as its first step.
    head = {x: content.rounds[name].steps[0] if (name := content.group_of(x)) else x for x in order}
    between: dict[str, list[str]] = {x: [] for x in head.values()}
    for name in order:
        between[head[name]] += [head[x] for x in needs[name] if head[x] != head[name]]
    heads = _sorted(between, places, "A step between those of a group of rounds must be in that group")
    return sorted(order, key=lambda name: heads.index(head[name]))


def _sorted(needs: dict[str, list[str]], places: Places, fault: str) -> list[str]:
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1]
        raise places.error(("stages", cycle[0]), f"{fault}: {' -> '.join(cycle)}.") from error


def _check_group(name: str, content: Content, stages: dict[str, Stage], places: Places) -> None:
    group = content.rounds[name]
    with places.at("rounds", name, "steps"):
        if not group.steps:
            raise InputError("A group needs at least one step.")
        for step in group.steps:
            check_step(step, stages)
            if content.group_of(step) != name:
                raise InputError(f"{step} is in the group {content.group_of(step)} too.")
    for target, source in group.feed.items():
        with places.at("rounds", name, "feed", target):
            step, _, parameter = target.partition(".")
            if not parameter or not {step, source} <= set(group.steps):
                raise InputError("This must read step.parameter: step, with two of the group's steps.")
            check_names([parameter], stages[step].parameters, stages[step].name)


def check_step(name: str, steps: Collection[str]) -> None:
    if name not in steps:
        raise InputError(f"There is no step {name!r}. {suggest(name, steps)}")


def _check_wiring(name: str, content: Content, stage: Stage, places: Places) -> None:
    step = content.stages[name]
    inputs = {parameter: [source] for parameter, source in step.inputs.items()}
    for section, wires in (("inputs", inputs), ("collect", step.collect)):
        for parameter, sources in wires.items():
            with places.at("stages", name, section, parameter):
                check_names([parameter], stage.parameters, stage.name)
                for source in sources:
                    check_step(source, content.stages)
                if len(set(sources)) < len(sources):
                    raise InputError("A step is collected twice.")

"""What each step sets: its parameters and grid axes, after `$name` and the command line's `-p`."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from preflab.errors import InputError, suggest
from preflab.runner.catalog import Stage
from preflab.runner.study_file import ROUND, Study, check_step
from preflab.runs.parameters import Typed, check_names, check_values, to_json
from preflab.runs.results import as_label
from preflab.runs.yaml_text import read_value

MAX_RUNS = 10_000

_REFERENCE = re.compile(r"\$\$?[A-Za-z_]\w*")


@dataclass(frozen=True)
class Point:
    """One position on an axis."""

    value: Any  # the parameter's value, or the variant's name
    sets: dict[str, Any]


Axis = dict[str, Point]  # by label


@dataclass
class Settings:
    parameters: dict[str, Any] = field(default_factory=dict)
    axes: dict[str, Axis] = field(default_factory=dict)
    forced: dict[str, Any] = field(default_factory=dict)  # by -p, which wins over the file
    n_rounds: int | None = None  # of a step that is repeated


def resolve_settings(study: Study, overrides: Mapping[str, str]) -> dict[str, Settings]:
    shared = dict(study.content.parameters)
    shared.update({name: Typed(text) for name, text in overrides.items() if name in shared})
    settings = {name: _read_step(study, name, shared) for name in study.stages}
    # `step.name` is the more specific, so it comes last.
    for name in sorted(overrides.keys() - shared.keys(), key=lambda name: ("." in name, name)):
        try:
            _override(study, settings, name, Typed(overrides[name]))
        except InputError as error:
            raise InputError(f"-p {name}: {error}") from error
    return settings


def _read_step(study: Study, name: str, shared: Mapping[str, Any]) -> Settings:
    step, stage, settings = study.content.stages[name], study.stages[name], Settings()
    owners = dict.fromkeys(step.inputs, "inputs")

    def claim(parameters: Iterable[str], owner: str) -> None:
        for parameter in parameters:
            if owners.setdefault(parameter, owner) != owner:
                raise InputError(f"{parameter} is also set by {owners[parameter]}.")

    with study.places.at("stages", name, "collect"):
        claim(step.collect, "collect")
    for key, value in step.parameters.items():
        with study.places.at("stages", name, "parameters", key):
            settings.parameters |= _check({key: _substitute(value, shared)}, stage)
            # A variant may replace a plain parameter, but not an input or another axis.
            if key in owners or key in step.grid:
                claim([key], "parameters")
    for key, value in step.grid.items():
        with study.places.at("stages", name, "grid", key):
            given = _substitute(value, shared)
            picks_rounds = key == ROUND and study.content.rounds and not isinstance(given, dict)
            if picks_rounds and study.content.group_of(name):
                raise InputError("A repeated step runs in every round. Give variants, as {2: {beta: 0.1}}.")
            axis = settings.axes[key] = _read_axis(key, _as_variants(given) if picks_rounds else given, stage)
            claim((parameter for point in axis.values() for parameter in point.sets), f"the axis {key}")
    if group := study.content.group_of(name):
        with study.places.at("rounds", group, "count"):
            count = _as_read(_substitute(study.content.rounds[group].count, shared))
            if type(count) is not int or not 1 <= count <= MAX_RUNS:
                raise InputError(f"This must be a whole number from 1 to {MAX_RUNS:,}, not {count!r}.")
            settings.n_rounds = count
    return settings


def _as_read(value: Any) -> Any:
    return read_value(str(value)) if isinstance(value, Typed) else value


def _as_variants(rounds: Any) -> dict[str, None]:
    """The numbers of rounds are no parameter's values, and set nothing."""
    numbers = _as_read(rounds)
    return dict.fromkeys(map(str, numbers if isinstance(numbers, list) else [numbers]))


def _substitute(value: Any, shared: Mapping[str, Any], is_nested: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _substitute(item, shared, True) for key, item in value.items()}
    if isinstance(value, list):
        return [_substitute(item, shared, True) for item in value]
    if not (isinstance(value, str) and _REFERENCE.fullmatch(value)):
        return value
    name = value[1:]
    if name.startswith("$"):
        return name
    if name not in shared:
        advice = suggest(name, shared) if shared else "Declare it under parameters."
        raise InputError(f"The study has no parameter {name!r}. {advice}")
    return _as_read(shared[name]) if is_nested else shared[name]


def _check(values: Mapping[str, Any], stage: Stage) -> dict[str, Any]:
    if "output_dir" in values:
        raise InputError("A study chooses the output_dir of its runs. Use --out for the study's folder.")
    return check_values(values, stage.parameters, stage.name)


def _read_axis(name: str, given: Any, stage: Stage) -> Axis:
    content = _as_read(given)
    if isinstance(content, list | dict) and not 0 < len(content) <= MAX_RUNS:
        raise InputError(f"An axis needs from 1 to {MAX_RUNS:,} values, not {len(content):,}.")
    if isinstance(content, dict):
        if not name.isidentifier() or name == "seed":
            raise InputError("An axis of variants needs a name of letters, digits and '_', other than seed.")
        points = [_read_variant(str(label), sets, stage) for label, sets in content.items()]
    else:
        values = content if isinstance(content, list) else [given]
        checked = [_check({name: value}, stage) for value in values]
        points = [Point(to_json(sets[name]), sets) for sets in checked]
    axis: Axis = {}
    for point in points:
        if axis.setdefault(as_label(point.value), point) is not point:
            raise InputError(f"The value {as_label(point.value)} appears twice.")
    return axis


def _read_variant(label: str, sets: Any, stage: Stage) -> Point:
    if not isinstance(sets, dict | None):
        raise InputError(f"The variant {label!r} must map parameters to values.")
    return Point(label, _check({str(key): value for key, value in (sets or {}).items()}, stage))


def _override(study: Study, settings: Mapping[str, Settings], target: str, text: Typed) -> None:
    step, _, name = target.rpartition(".")
    if step:
        check_step(step, settings)
    candidates = [step] if step else list(settings)
    names = {key: [*study.stages[key].parameters, *settings[key].axes] for key in candidates}
    steps = [key for key in candidates if name in names[key]]
    if not steps:
        if step:
            check_names([name], study.stages[step].parameters, study.stages[step].name)
        known = dict.fromkeys([*study.content.parameters, *(key for keys in names.values() for key in keys)])
        raise InputError(f"Neither {study.name} nor its stages have this parameter. {suggest(name, known)}")
    varied = [key for key in steps if name in settings[key].axes]
    for key in varied:
        settings[key].axes[name] = _replace_axis(settings[key].axes[name], name, text, study.stages[key])
    # Several values, or a variant's name, are meant for the axes, and for steps that give it a list already.
    points = [point for key in varied for point in settings[key].axes[name].values()]
    is_for_all = not varied or all(name in point.sets and _is_whole(point, text) for point in points)
    for key in steps:
        if key not in varied and (is_for_all or isinstance(settings[key].parameters.get(name), list)):
            settings[key].forced |= _check({name: text}, study.stages[key])


def _is_whole(point: Point, text: Typed) -> bool:
    """Whether the point stands for all of `text`, and not for one item of a list."""
    content = read_value(str(text))
    return not isinstance(content, list) or point.value == content


def _replace_axis(axis: Axis, name: str, text: Typed, stage: Stage) -> Axis:
    content = read_value(str(text))
    if all(name in point.sets and to_json(point.sets[name]) == point.value for point in axis.values()):
        if isinstance(content, list | dict):
            with suppress(InputError):  # else it may be one value of a parameter that is itself a list
                return _read_axis(name, content if isinstance(content, list) else [content], stage)
        return _read_axis(name, [text], stage)
    if isinstance(content, dict):
        return _read_axis(name, content, stage)
    labels = [as_label(item) for item in content] if isinstance(content, list) and content else [str(text)]
    for label in labels:
        if label not in axis:
            raise InputError(f"There is no variant {label!r}. {suggest(label, axis)}")
    return {label: axis[label] for label in labels}

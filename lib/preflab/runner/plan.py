"""A study's runs: every grid point of every step, with its folder, its values and what it waits for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.runner.job import Job
from preflab.runner.saved_edits import saved_edits
from preflab.runner.settings import MAX_RUNS, Point, Settings, resolve_settings
from preflab.runner.study_file import ROUND, Study, read_study
from preflab.runs.folder import choose_folder, safe_name, short_hash
from preflab.runs.parameters import check_values
from preflab.runs.results import as_label

MAX_RUN_NAME_LENGTH = 150


@dataclass(frozen=True)
class PlannedRun:
    job: Job
    step: str
    varied: dict[str, Any]  # by axis, its own and those that it inherits
    needs: tuple[str, ...]  # names of runs
    cores: float = 1
    gpus: float | None = None  # None where the study leaves GPUs to its runs
    batch: int | None = None

    @property
    def name(self) -> str:
        return self.job.name


@dataclass(frozen=True)
class Sweep:
    """A study, with the command line's parameters, laid out in a folder."""

    study: Study
    overrides: Mapping[str, str]
    folder: Path
    runs: list[PlannedRun]

    @classmethod
    def of(cls, path: Path, overrides: Mapping[str, str], out: Path | None) -> "Sweep":
        study = read_study(path)
        folder = choose_folder(out, study.name, {"overrides": dict(overrides)} if overrides else {})
        return cls(study, overrides, folder, plan_study(study, overrides, folder))

    def redoing_other_code(self) -> "Sweep":
        return replace(self, runs=[replace(x, job=replace(x.job, redoes_other_code=True)) for x in self.runs])

    @cached_property
    def saved_edits(self) -> list[str]:
        return saved_edits(run.job for run in self.runs)


@dataclass(frozen=True)
class _Combination:
    varied: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    needs: tuple[str, ...] = ()

    def labels(self, axes: list[str]) -> tuple[str, ...]:
        return tuple(as_label(self.varied[axis]) for axis in axes)


def plan_study(study: Study, overrides: Mapping[str, str], folder: Path) -> list[PlannedRun]:
    """All runs, checked, each after those that it needs. Nothing is written."""
    settings = resolve_settings(study, overrides)
    planned: dict[str, list[PlannedRun]] = defaultdict(list)
    runs: list[PlannedRun] = []
    taken: set[str] = set()
    for step, round_ in _turns(study, settings):
        with study.places.at("stages", step):
            own = settings[step]
            combinations = _combine(study, step, round_, own, planned, MAX_RUNS - len(taken))
            made = _make_runs(
                study, step, _in_round(study, step, round_, own), combinations, planned, folder, taken
            )
        planned[step] += made
        runs += made
    report = study.content.report
    if report is not None and len(planned[report]) != 1:
        raise study.places.error(("report",), f"{report} must be one run, but is {len(planned[report])}.")
    return runs


def _turns(study: Study, settings: Mapping[str, Settings]) -> Iterator[tuple[str, int | None]]:
    """Each step, and those of a group once in each round."""
    for _, members in groupby(study.stages, study.content.group_of):
        steps = list(members)
        n_rounds = settings[steps[0]].n_rounds
        for round_ in range(1, n_rounds + 1) if n_rounds else [None]:
            yield from ((step, round_) for step in steps)


def _fed(study: Study, step: str, round_: int | None) -> dict[str, str]:
    group = study.content.group_of(step)
    return study.content.rounds[group].fed(step) if group and round_ != 1 else {}


def _in_round(study: Study, step: str, round_: int | None, settings: Settings) -> Settings:
    """`-p` sets where the first round starts, and does not cut the later ones off from it."""
    fed = _fed(study, step, round_)
    return replace(settings, forced={name: x for name, x in settings.forced.items() if name not in fed})


def _combine(
    study: Study,
    step: str,
    round_: int | None,
    settings: Settings,
    planned: Mapping[str, list[PlannedRun]],
    room: int,
) -> list[_Combination]:
    now = {} if round_ is None else {ROUND: round_}
    combinations = [_Combination(now)]

    def join(
        parameter: str, source: str, runs: list[PlannedRun], moved: dict[str, int]
    ) -> list[_Combination]:
        options = [_Combination(x.varied | moved, {parameter: str(x.job.folder)}, (x.name,)) for x in runs]
        if joined := _join(combinations, options, room):
            return joined
        raise InputError(f"No run of {source} agrees with the other inputs on the axes that they share.")

    for parameter, source in study.content.stages[step].inputs.items():
        runs, is_within = planned[source], study.content.group_of(source) == study.content.group_of(step)
        if now and not is_within:  # of an earlier group, the last round
            last = max(int(run.varied.get(ROUND, 0)) for run in runs)
            runs = [run for run in runs if int(run.varied.get(ROUND, 0)) == last]
        combinations = join(parameter, source, runs, {} if is_within else now)
    for name, axis in settings.axes.items():
        if name == ROUND and now:  # variants for some of the rounds
            if unmatched := [x for x in axis if x not in map(str, range(1, (settings.n_rounds or 0) + 1))]:
                raise InputError(f"The grid has {name}={unmatched[0]}, but there is no such round.")
            axis = {str(round_): axis.get(str(round_), Point(round_, {}))}
        combinations = _join(combinations, [_at(name, point) for point in axis.values()], room)
        reached = {as_label(combination.varied[name]) for combination in combinations}
        if unmatched := [label for label in axis if label not in reached]:
            raise InputError(f"The grid has {name}={unmatched[0]}, but no run of the inputs has.")
    for parameter, source in _fed(study, step, round_).items():
        before = [run for run in planned[source] if int(run.varied[ROUND]) + 1 == round_]
        combinations = join(parameter, source, before, now)
    _check_size(len(combinations), room)
    return combinations


def _at(axis: str, point: Point) -> _Combination:
    return _Combination({axis: point.value}, point.sets)


def _join(left: list[_Combination], right: list[_Combination], room: int) -> list[_Combination]:
    """Every pair that agrees on the axes that both have."""
    shared = [axis for axis in left[0].varied if axis in right[0].varied]
    partners = defaultdict(list)
    for option in right:
        partners[option.labels(shared)].append(option)
    _check_size(sum(len(partners[one.labels(shared)]) for one in left), room)
    return [
        _Combination(one.varied | other.varied, one.values | other.values, one.needs + other.needs)
        for one in left
        for other in partners[one.labels(shared)]
    ]


def _check_size(n_runs: int, room: int) -> None:
    if n_runs > room:
        raise InputError(f"With this step the study has more than {MAX_RUNS:,} runs, which is the limit.")


def _make_runs(
    study: Study,
    step: str,
    settings: Settings,
    combinations: list[_Combination],
    planned: Mapping[str, list[PlannedRun]],
    folder: Path,
    taken: set[str],
) -> list[PlannedRun]:
    wiring, stage = study.content.stages[step], study.stages[step]
    lists = {
        parameter: [str(run.job.folder) for source in sources for run in planned[source]]
        for parameter, sources in wiring.collect.items()
    }
    collected = check_values(lists, stage.parameters, stage.name)
    waits_for = tuple(run.name for source in wiring.collected for run in planned[source])
    shares_gpus = any(other.gpus is not None for other in study.content.stages.values())
    gpus = (wiring.gpus or 0) if shares_gpus else None
    runs = []
    for combination in combinations:
        varied = combination.varied
        implied = {"method": as_label(varied.get("method", step))}
        if "seed" in varied:
            implied["seed"] = varied["seed"]
        values = implied | settings.parameters | combination.values
        values = check_values(values, stage.parameters, stage.name) | collected | settings.forced
        name = _name_run(step, varied, taken)
        needs = tuple(dict.fromkeys(combination.needs + waits_for)) if combination.needs else waits_for
        job = Job(name, stage, values, folder / name)
        runs.append(PlannedRun(job, step, varied, needs, wiring.cores, gpus, wiring.batch))
    return runs


def _name_run(step: str, varied: Mapping[str, Any], taken: set[str]) -> str:
    parts = [step, *(f"{axis}={as_label(value)}" for axis, value in varied.items())]
    name = safe_name("-".join(parts), MAX_RUN_NAME_LENGTH)
    if name.lower() in taken:  # some file systems ignore case
        name = f"{name}-{short_hash(parts)}"
    taken.add(name.lower())
    return name

"""What `preflab run`, `status`, `combine` and `list` do."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from preflab.errors import InputError, first_few
from preflab.paths import locate
from preflab.runner import study_folder
from preflab.runner.catalog import STAGE_SUFFIX, find, known_stages, known_studies, read_stage
from preflab.runner.console import tell, tell_failure
from preflab.runner.inputs import check_inputs
from preflab.runner.job import Job, Outcome
from preflab.runner.lifeline import kernel_pool
from preflab.runner.local_executor import local_executor
from preflab.runner.plan import PlannedRun, Sweep, plan_study
from preflab.runner.ray_executor import ray_executor
from preflab.runner.saved_edits import overrides_in, saved_edits
from preflab.runner.schedule import Executor, run_all
from preflab.runner.script import write_script
from preflab.runner.status_table import (
    folder_statuses,
    live_status,
    other_code_notice,
    run_statuses,
    tabulate,
    tally,
    with_other_code,
)
from preflab.runner.study_file import read_content, read_study
from preflab.runner.update import keep
from preflab.runs.curves import WANDB_VARIABLE, check_wandb
from preflab.runs.folder import RECORD, REPORT_HTML, SIDECAR, choose_folder, read_record
from preflab.runs.lock import locked
from preflab.runs.parameters import Typed, check_values, to_json

MAX_FAILURES_SHOWN = 3
MAX_WARNINGS_SHOWN = 5

_ENDINGS = {
    "unchanged": "skipped as unchanged",
    "shared": "finished by another runner",
    "blocked": "blocked by a failure",
}


def run(
    target: str,
    overrides: Mapping[str, str],
    out: Path | None,
    jobs: int | None,
    ray: str | None = None,
    wandb: str | None = None,
    redo_other_code: bool = False,
) -> Path | None:
    """Run a stage or a study. Returns its report or, having said what failed, None."""
    path, environment = _find(target, ray is not None), _environment(wandb)
    if _is_stage(path) and ray is None:
        return _run_stage(_plan_stage(path, overrides, out, redo_other_code), environment)
    sweep = _plan_sweep(path, overrides, out, redo_other_code)
    opener = local_executor if ray is None else partial(ray_executor, ray)
    with opener(sweep.runs, jobs, environment) as executor:
        _check_needs(sweep, executor)
        with study_folder.claim_study(sweep) as launch_id:
            outcomes = run_all(sweep.runs, executor, launch_id, partial(study_folder.withdraw_summary, sweep))
            return _close(sweep, outcomes)


def dry_run(
    target: str, overrides: Mapping[str, str], out: Path | None, redo_other_code: bool = False
) -> str:
    """The runs that `run` would not skip, and why."""
    path = _find(target)
    if _is_stage(path):
        job = _plan_stage(path, overrides, out, redo_other_code)
        statuses, folder = {job.name: live_status(job.folder, job.examine)}, job.folder
    else:
        sweep = _plan_sweep(path, overrides, out, redo_other_code)
        statuses, folder = run_statuses(sweep.runs), sweep.folder
    due = {name: run_status for name, run_status in statuses.items() if not run_status.is_current}
    return "\n".join(
        [
            *tabulate(due),
            *other_code_notice(with_other_code(statuses)),
            f"{len(due):,} of {len(statuses):,} would run in {folder}",
        ]
    )


def emit(
    target: str,
    overrides: Mapping[str, str],
    out: Path | None,
    wandb: str | None = None,
    redo_other_code: bool = False,
    for_slurm: bool = False,
) -> str:
    """Make the study's folder ready, and return the commands that fill it."""
    environment, sweep = (
        _environment(wandb),
        _plan_sweep(_find(target, needs_study=True), overrides, out, redo_other_code),
    )
    with study_folder.claim_study(sweep):
        return write_script(sweep, environment, for_slurm)


def status(folder: Path) -> str:
    """Every run in the folder of a study or a run, with its state and the reason."""
    folder = locate(folder).resolve()
    record = study_folder.read_study_record(folder)
    if record is None:
        if not (folder / RECORD).is_file():
            raise InputError(f"{folder} is not the folder of a study or a run.")
        return "\n".join(tabulate(folder_statuses([folder])))
    try:
        with _replanned(folder, record) as sweep:
            statuses = run_statuses(sweep.runs)
    except InputError as error:
        tell(f"Changes of code and parameters are not shown. {error}")
        names = [row["run"] for row in record["runs"]]
        names = names or sorted(path.parent.name for path in folder.glob(f"*/{SIDECAR}"))
        statuses = folder_statuses([folder / name for name in names])
    advice = other_code_notice(with_other_code(statuses))[-1:]
    return "\n".join([*tabulate(statuses), *advice, f"{record['study']}: {tally(statuses)}"])


def combine(folder: Path) -> Path | None:
    """Write a study's results and report from its runs as they are. Returns the report if all finished."""
    folder = locate(folder).resolve()
    record = study_folder.read_study_record(folder)
    if record is None:
        raise InputError(f"{folder} is not the folder of a study.")
    with _replanned(folder, record) as sweep, study_folder.claim_study(sweep):
        outcomes: dict[str, Outcome] = {}
        statuses = run_statuses(sweep.runs)
        if name := next((name for name, run_status in statuses.items() if run_status.is_outdated), None):
            raise InputError(f"{name} is stale: {statuses[name].reason}. Run or emit the study again first.")
        for run in sweep.runs:
            state, reason = statuses[run.name].state, statuses[run.name].reason
            if state == "finished":
                keep(run)
                outcomes[run.name] = Outcome("finished")
            elif any(outcomes[need].status in ("failed", "blocked") for need in run.needs):
                outcomes[run.name] = Outcome("blocked")
            else:
                outcomes[run.name] = Outcome("failed" if state == "failed" else "missing", reason)
        return _close(sweep, outcomes)


def describe(target: str | None) -> str:
    """All stages and studies or, for one of them, its parameters."""
    if target is None:
        stages = _listing(known_stages(), lambda path: read_stage(path).summary)
        studies = _listing(known_studies(), lambda path: read_content(path)[0].description)
        return f"Stages\n{stages}\n\nStudies\n{studies}"
    path = _find(target)
    if _is_stage(path):
        stage = read_stage(path)
        lines = [f"{path.stem}: {stage.summary}", ""]
        for parameter in stage.parameters.values():
            lines.append(f"  {parameter.name}: {parameter.annotation} = {parameter.default_source}")
            lines += [f"      {parameter.meaning}"] if parameter.meaning else []
        return "\n".join(lines)
    study = read_study(path)
    counts = Counter(run.step for run in plan_study(study, {}, Path(study.name)))
    parameters = {name: json.dumps(to_json(value)) for name, value in study.content.parameters.items()}
    steps = {
        name: f"{step.stage}, {counts[name]} run{'s' * (counts[name] > 1)}"
        for name, step in study.content.stages.items()
    }
    heading = f"{study.name}: {study.content.description.strip()}"
    return f"{heading}\n\nParameters\n{_columns(parameters)}\n\nSteps\n{_columns(steps)}"


def _find(target: str, needs_study: bool = False) -> Path:
    """A stage hides a study of the same name, which its file's name still reaches."""
    stages, studies = known_stages(), known_studies()
    by_file = {path.name: path for path in (*stages.values(), *studies.values())}
    if target in by_file and not Path(target).exists():
        return by_file[target]
    if target in stages and target in studies:
        if needs_study:
            return studies[target]
        tell(f"This is the stage {target}. For the study of that name, say {studies[target].name}.")
    return find(target, studies | stages, "stage or study")


def _is_stage(path: Path) -> bool:
    return path.suffix.lower() == STAGE_SUFFIX


def _environment(wandb: str | None) -> dict[str, str]:
    if wandb is None:
        return {}
    check_wandb()
    # Other machines do not inherit these, and must not go online where this one would not.
    passed_on = {name: os.environ[name] for name in ("WANDB_MODE", "WANDB_ENTITY") if name in os.environ}
    return {WANDB_VARIABLE: wandb, **passed_on}


def _plan_stage(path: Path, overrides: Mapping[str, str], out: Path | None, redo_other_code: bool) -> Job:
    stage = read_stage(path)
    typed = {name: Typed(text) for name, text in overrides.items()}
    values = check_values(typed, stage.parameters, path.stem)
    if "output_dir" in values and out is not None:
        raise InputError("--out and -p output_dir mean the same. Give one of them.")
    parameters = to_json(stage.defaults | values)
    variant = {"code": stage.code_hash} if overrides_in(stage) else {}  # only the kernel knows what it sets
    folder = choose_folder(out or parameters.get("output_dir"), stage.name, parameters | variant)
    job = Job(path.stem, stage, values, folder, redo_other_code)
    job.check_folder()
    _warn(saved_edits([job]))
    return job


def _run_stage(job: Job, environment: Mapping[str, str]) -> Path | None:
    with locked(job.folder):
        job.check_folder()  # again, now it is ours
        if (found := job.examine()).is_current:
            notice = other_code_notice(with_other_code({job.name: found}))
            tell("\n".join([f"{job.name}: finished and unchanged, so skipped", *notice]))
        else:
            with kernel_pool(1) as (pool, lifeline):
                outcome = pool.submit(job.execute, lifeline, environment, shows_bars=True).result()
            outcome.announce(job.name)
            if not outcome.succeeded:
                tell_failure(job.name, outcome.cause, job.folder)
                return None
    warnings = (read_record(job.folder) or {}).get("warnings", [])
    _warn(warnings[:MAX_WARNINGS_SHOWN])
    if len(warnings) > MAX_WARNINGS_SHOWN:
        tell(f"The report has all {len(warnings)} warnings.")
    return job.folder / REPORT_HTML


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}")


def _plan_sweep(path: Path, overrides: Mapping[str, str], out: Path | None, redo_other_code: bool) -> Sweep:
    if _is_stage(path):
        raise InputError(f"--ray and --emit take a study, and {path.stem} is a stage. Put it in a study.")
    sweep = Sweep.of(path, overrides, out)
    study_folder.check_study_folder(sweep)
    check_inputs(sweep)
    _warn(sweep.saved_edits)
    return sweep.redoing_other_code() if redo_other_code else sweep


@contextmanager
def _replanned(folder: Path, record: Mapping[str, Any]) -> Iterator[Sweep]:
    """The study as its file now has it, from the directory and with the parameters of its last start."""
    command = record.get("command")
    if command is None:
        raise InputError(f"{folder} does not name its study's file. It will after the next preflab run.")
    paths = [Path(command["file"]), Path(command["directory"])]
    # The project may have been moved or copied, with the study in it.
    moved = [(folder / os.path.relpath(path, command.get("folder", folder))).resolve() for path in paths]
    is_moved = all(path.exists() for path in moved)
    file, directory = (
        new if is_moved or not old.exists() else old for old, new in zip(paths, moved, strict=True)
    )
    if not directory.is_dir():
        raise InputError(f"The study was started in {command['directory']}, which does not exist.")
    with chdir(directory):
        yield Sweep.of(file, command["parameters"], folder)


def _check_needs(sweep: Sweep, executor: Executor) -> None:
    """A step may ask for more than there is only if its runs are finished."""
    too_large = [run for run in sweep.runs if executor.shortfall(run)]
    statuses = run_statuses(sweep.runs) if too_large else {}
    for run in too_large:
        if not statuses[run.name].is_current:
            place = ("stages", run.step, "gpus" if run.gpus else "cores")
            raise sweep.study.places.error(place, executor.shortfall(run))


def _close(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> Path | None:
    study_folder.close_study(sweep, outcomes)
    counts = Counter(outcomes[run.name].status for run in sweep.runs)
    endings = ", ".join(f"{n} {_ENDINGS.get(status, status)}" for status, n in counts.items())
    skipped = {name: own.cause for name, own in outcomes.items() if own.status == "unchanged" and own.cause}
    tell("\n".join([*other_code_notice(skipped), f"{sweep.study.name}: {endings}"]))
    if all(outcome.succeeded for outcome in outcomes.values()):
        return sweep.folder / REPORT_HTML
    _tell_failures(sweep.runs, outcomes)
    tell(f"All runs are listed in {sweep.folder / REPORT_HTML}")
    return None


def _tell_failures(planned: list[PlannedRun], outcomes: Mapping[str, Outcome]) -> None:
    by_cause: dict[str, list[PlannedRun]] = {}
    for run in planned:
        if outcomes[run.name].status == "failed":
            by_cause.setdefault(outcomes[run.name].cause, []).append(run)
    for cause, runs in list(by_cause.items())[:MAX_FAILURES_SHOWN]:
        tell_failure(first_few((run.name for run in runs), 1), cause, runs[0].job.folder)


def _listing(files: Mapping[str, Path], summarise: Callable[[Path], str]) -> str:
    lines = {}
    for name, path in sorted(files.items()):
        try:
            lines[name] = " ".join(summarise(path).split())
        except InputError as error:  # one draft must not hide the rest
            lines[name] = f"(cannot run: {error})"
    return _columns(lines)


def _columns(lines: Mapping[str, str]) -> str:
    width = max(map(len, lines), default=0)
    return "\n".join(f"  {name:<{width}}  {text}".rstrip() for name, text in lines.items()) or "  (none)"

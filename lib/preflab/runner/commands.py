"""What `preflab run` and `preflab list` do."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from preflab.errors import InputError
from preflab.runner.catalog import STAGE_SUFFIX, find, known_stages, known_studies, read_stage
from preflab.runner.console import tell, tell_failure
from preflab.runner.job import Job, Outcome, locked
from preflab.runner.lifeline import kernel_pool
from preflab.runner.plan import PlannedRun, plan_study
from preflab.runner.schedule import run_all
from preflab.runner.study_file import read_content, read_study
from preflab.runner.summary import check_study_folder, close_study, open_study
from preflab.runs.folder import REPORT_HTML, check_folder, choose_folder, read_record
from preflab.runs.parameters import Typed, check_values, to_json

MAX_FAILURES_SHOWN = 3
MAX_WARNINGS_SHOWN = 5


def run(target: str, overrides: Mapping[str, str], out: Path | None, jobs: int | None) -> Path | None:
    """Run a stage or a study. Returns its report or, having said what failed, None."""
    path = _find(target)
    if path.suffix.lower() == STAGE_SUFFIX:
        return _run_stage(path, overrides, out)
    return _run_study(path, overrides, out, jobs)


def describe(target: str | None) -> str:
    """All stages and studies or, for one of them, its parameters."""
    if target is None:
        stages = _listing(known_stages(), lambda path: read_stage(path).summary)
        studies = _listing(known_studies(), lambda path: read_content(path)[0].description)
        return f"Stages\n{stages}\n\nStudies\n{studies}"
    path = _find(target)
    if path.suffix.lower() == STAGE_SUFFIX:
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


def _find(target: str) -> Path:
    return find(target, known_studies() | known_stages(), "stage or study")


def _run_stage(path: Path, overrides: Mapping[str, str], out: Path | None) -> Path | None:
    stage = read_stage(path)
    values = check_values(
        {name: Typed(text) for name, text in overrides.items()}, stage.parameters, path.stem
    )
    if "output_dir" in values and out is not None:
        raise InputError("--out and -p output_dir mean the same. Give one of them.")
    parameters = to_json(stage.defaults | values)
    folder = choose_folder(out or parameters.get("output_dir"), stage.name, parameters)
    job = Job(path.stem, stage, values, folder)
    check_folder(
        folder, stage.name, job.parameters, stage.defaults
    )  # before the lock, which would leave a file
    with locked(folder):
        check_folder(folder, stage.name, job.parameters, stage.defaults)
        if job.state() == "current":
            tell(f"{job.name}: finished and unchanged, so skipped")
        else:
            with kernel_pool(1) as (pool, lifeline):
                outcome = pool.submit(job.execute, lifeline, {}, shows_bars=True).result()
            if not outcome.succeeded:
                tell_failure(job.name, outcome.cause, folder)
                return None
    warnings = (read_record(folder) or {}).get("warnings", [])
    for warning in warnings[:MAX_WARNINGS_SHOWN]:
        tell(f"Warning: {warning}")
    if len(warnings) > MAX_WARNINGS_SHOWN:
        tell(f"The report has all {len(warnings)} warnings.")
    return folder / REPORT_HTML


def _run_study(path: Path, overrides: Mapping[str, str], out: Path | None, jobs: int | None) -> Path | None:
    study = read_study(path)
    folder = choose_folder(out, study.name, {"overrides": dict(overrides)} if overrides else {})
    planned = plan_study(study, overrides, folder)
    check_study_folder(folder, study)
    with locked(folder):
        open_study(folder, study)
        outcomes = run_all(planned, jobs)
        close_study(folder, study, planned, outcomes)
    counts = Counter(outcomes[run.name].status for run in planned)
    words = {"unchanged": "skipped as unchanged", "blocked": "blocked by a failure"}
    tell(f"{study.name}: " + ", ".join(f"{n} {words.get(status, status)}" for status, n in counts.items()))
    if not counts["failed"]:
        return folder / REPORT_HTML
    _tell_failures(planned, outcomes)
    tell(f"All runs are listed in {folder / REPORT_HTML}")
    return None


def _tell_failures(planned: list[PlannedRun], outcomes: Mapping[str, Outcome]) -> None:
    by_cause: dict[str, list[PlannedRun]] = {}
    for run in planned:
        if outcomes[run.name].status == "failed":
            by_cause.setdefault(outcomes[run.name].cause, []).append(run)
    for cause, (first, *others) in list(by_cause.items())[:MAX_FAILURES_SHOWN]:
        tell_failure(
            f"{first.name} and {len(others)} more" if others else first.name, cause, first.job.folder
        )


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

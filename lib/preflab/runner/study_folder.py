"""A study's own folder: the runners that share it, its record, its combined results and its report."""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from preflab.errors import InputError
from preflab.files import atomic, check_version, read_json, write_json
from preflab.runner.job import Outcome
from preflab.runner.plan import PlannedRun, Sweep
from preflab.runner.study_file import Study
from preflab.runs import folder as runs
from preflab.runs.lock import is_held, locked
from preflab.runs.markup import escape, table, to_page
from preflab.runs.provenance import processor_name
from preflab.runs.results import RESULT_COLUMNS, read_results, write_results

RUNNERS = ".runners"  # a lock for each, named <plan>-<launch_id>-<runner>


def read_study_record(folder: Path) -> dict[str, Any] | None:
    path = folder / runs.STUDY_RECORD
    if not path.is_file():
        return None
    record = read_json(path)
    if not isinstance(record, dict) or "study" not in record:
        raise InputError(f"{path} is not the record of a study. Choose another output folder.")
    check_version(record.get("version"), runs.VERSION, path)
    return record


def check_study_folder(sweep: Sweep) -> None:
    try:
        runs.check_unused(sweep.folder)
    except InputError:
        record = read_study_record(sweep.folder)
        if record is None:
            raise
        if record["study"] != sweep.study.name:
            message = f"{sweep.folder} holds the study {record['study']}. Choose another output folder."
            raise InputError(message) from None


@contextmanager
def claim_study(sweep: Sweep) -> Iterator[str]:
    """Claim the folder, note how the study was started, and yield the launch id.

    Runners at work at the same time share that id until the last leaves. Under it, each run is tried once.
    """
    plan = runs.short_hash([[run.name, run.job.stage.code_hash, run.job.parameters] for run in sweep.runs])
    runner = uuid.uuid4().hex[:12]
    check_study_folder(sweep)  # before the lock, which would leave a file
    with locked(sweep.folder, timeout=-1):
        check_study_folder(sweep)
        others = [path.name.split("-") for path in _living_runners(sweep.folder)]
        if others and others[0][0] != plan:
            raise InputError(
                f"Another preflab run is using {sweep.folder} with other parameters or code. "
                "Wait for it, or stop it."
            )
        launch_id = others[0][1] if others else runner
        _write_record(sweep, read_study_record(sweep.folder) or {})
        presence = FileLock(sweep.folder / RUNNERS / f"{plan}-{launch_id}-{runner}").acquire()
    with presence:
        yield launch_id


def withdraw_summary(sweep: Sweep) -> None:
    """For runs are about to change."""
    with locked(sweep.folder, timeout=-1):
        _withdraw(sweep)


def close_study(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> None:
    """Write the combined results and the report, unless those in the folder are of these very runs."""
    with locked(sweep.folder, timeout=-1):
        if (read_study_record(sweep.folder) or {}).get("summary") != _fingerprint(sweep, outcomes):
            _withdraw(sweep)
            _summarise(sweep, outcomes)


def _living_runners(folder: Path) -> Iterator[Path]:
    for path in (folder / RUNNERS).glob("*-*-*"):
        if is_held(path):
            yield path
        else:
            path.unlink(missing_ok=True)


def _withdraw(sweep: Sweep) -> None:
    _write_record(sweep, {})
    runs.clear_outputs(sweep.folder)


def _summarise(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> None:
    import pandas as pd

    folder, study = sweep.folder, sweep.study
    finished = [run for run in sweep.runs if outcomes[run.name].succeeded]
    folders = [run.job.folder for run in finished]
    results = read_results(folders) if folders else pd.DataFrame(columns=[*RESULT_COLUMNS, "run"])
    write_results(results, folder / runs.RESULTS)
    rows = [_describe_run(run, outcomes[run.name]) for run in sweep.runs]
    opening = _opening(folder, study, finished, len(sweep.runs))
    runs.write_text(folder / runs.REPORT_MARKDOWN, opening + _runs_section(folder, rows, linked=False))
    page = opening + _runs_section(folder, rows, linked=True)
    runs.write_text(folder / runs.REPORT_HTML, to_page(study.name, page, folder))
    status = "finished" if len(finished) == len(sweep.runs) else "failed"
    _write_record(sweep, {"status": status, "runs": rows, "summary": _fingerprint(sweep, outcomes)})


def _write_record(sweep: Sweep, known: dict[str, Any]) -> None:
    """The record of a running study, or what is `known` in its place; always with the latest command."""
    file = str(sweep.study.places.path.absolute())
    command = {"file": file, "parameters": dict(sweep.overrides), "directory": str(Path.cwd())}
    blank = {"version": runs.VERSION, "study": sweep.study.name, "status": "running", "runs": []}
    write_json(sweep.folder / runs.STUDY_RECORD, blank | known | {"command": command})


def _fingerprint(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> str:
    """Of the summary's files and of all that they are made from."""

    def versions(folder: Path, *names: str) -> list[Any]:
        found = [path.stat() for name in names if (path := folder / name).exists()]
        return [(status.st_size, status.st_mtime_ns) for status in found]

    content = sweep.study.content
    parts = [content.description, content.report, versions(sweep.folder, *runs.OUTPUTS)]
    for run in sweep.runs:
        ending = outcomes[run.name].succeeded or outcomes[run.name].status
        files = versions(run.job.folder, runs.RESULTS, runs.REPORT_MARKDOWN)
        parts.append([run.name, run.varied, ending, files])
    return runs.short_hash(parts)


def _describe_run(run: PlannedRun, outcome: Outcome) -> dict[str, Any]:
    record = (runs.read_record(run.job.folder) if outcome.succeeded else None) or {}
    return {
        "run": run.name,
        "step": run.step,
        "status": "finished" if outcome.succeeded else outcome.status,
        "seconds": record.get("seconds"),
        "processor": record.get("hardware", {}).get("processor"),
    }


def _opening(folder: Path, study: Study, finished: list[PlannedRun], n_runs: int) -> str:
    """The report step's report, whose figures are copied here; or else the study's name."""
    source = next((run.job.folder for run in finished if run.step == study.content.report), None)
    if source is None:
        text = f"# {escape(study.name)}\n\n{escape(study.content.description)}\n"
    else:
        text = (source / runs.REPORT_MARKDOWN).read_text(encoding="utf-8")
        if (source / runs.FIGURES).is_dir():
            with atomic(folder / runs.FIGURES) as partial:
                shutil.copytree(source / runs.FIGURES, partial)
    if len(finished) < n_runs:
        text += f"\n> **Warning:** {n_runs - len(finished)} of {n_runs} runs did not finish.\n"
    return text


def _runs_section(folder: Path, rows: list[dict[str, Any]], linked: bool) -> str:
    cells = []
    for row in rows:
        name = escape(row["run"])
        page = {"finished": runs.REPORT_HTML, "failed": runs.TRACEBACK}.get(row["status"])
        if linked and page and (folder / row["run"] / page).exists():
            name = f"[{name}]({quote(row['run'])}/{page})"
        cells.append([name, row["status"], "" if row["seconds"] is None else f"{row['seconds']:.1f}"])
    processors = sorted({row["processor"] for row in rows if row["processor"]}) or [processor_name()]
    return (
        f"\n## Runs\n\n{table(['run', 'status', 'seconds'], cells, [False, False, True])}\n\n"
        f"Processor: {escape(', '.join(processors))}.\n"
    )

"""The files of a study's own folder: its record, its combined results and its report."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from preflab.errors import InputError
from preflab.files import atomic, check_version, read_json, write_json
from preflab.runner.job import Outcome
from preflab.runner.plan import PlannedRun, Sweep
from preflab.runner.study_file import Study
from preflab.runs import folder as runs
from preflab.runs.lock import locked
from preflab.runs.markup import escape, table, to_page
from preflab.runs.provenance import processor_name
from preflab.runs.results import RESULT_COLUMNS, read_results, write_results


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


def open_study(sweep: Sweep) -> None:
    """Claim the folder, and note how the study was started. The caller holds the folder's lock."""
    record = read_study_record(sweep.folder) or _blank_record(sweep)
    write_json(sweep.folder / runs.STUDY_RECORD, record | {"command": _command(sweep)})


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


def _withdraw(sweep: Sweep) -> None:
    write_json(sweep.folder / runs.STUDY_RECORD, _blank_record(sweep))
    runs.clear_outputs(sweep.folder)


def _summarise(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> None:
    import pandas as pd

    folder, study = sweep.folder, sweep.study
    finished = [run for run in sweep.runs if outcomes[run.name].succeeded]
    empty = pd.DataFrame(columns=[*RESULT_COLUMNS, "run"])
    write_results(
        read_results([run.job.folder for run in finished]) if finished else empty, folder / runs.RESULTS
    )
    rows = [_describe_run(run, outcomes[run.name]) for run in sweep.runs]
    opening = _opening(folder, study, finished, len(sweep.runs))
    runs.write_text(folder / runs.REPORT_MARKDOWN, opening + _runs_section(folder, rows, linked=False))
    page = opening + _runs_section(folder, rows, linked=True)
    runs.write_text(folder / runs.REPORT_HTML, to_page(study.name, page, folder))
    status = "finished" if len(finished) == len(sweep.runs) else "failed"
    ending = {"status": status, "runs": rows, "summary": _fingerprint(sweep, outcomes)}
    write_json(folder / runs.STUDY_RECORD, _blank_record(sweep) | ending)


def _blank_record(sweep: Sweep) -> dict[str, Any]:
    record = {"version": runs.VERSION, "study": sweep.study.name, "status": "running"}
    return record | {"command": _command(sweep), "runs": []}


def _command(sweep: Sweep) -> dict[str, Any]:
    file = str(sweep.study.places.path.absolute())
    return {"file": file, "parameters": dict(sweep.overrides), "directory": str(Path.cwd())}


def _fingerprint(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> str:
    """Of the summary's files and of all that they are made from."""

    def versions(folder: Path, *names: str) -> list[Any]:
        found = [path.stat() for name in names if (path := folder / name).exists()]
        return [(status.st_size, status.st_mtime_ns) for status in found]

    parts = [
        sweep.study.content.description,
        sweep.study.content.report,
        versions(sweep.folder, *runs.OUTPUTS),
    ]
    for run in sweep.runs:
        ending = outcomes[run.name].succeeded or outcomes[run.name].status
        parts.append(
            [run.name, run.varied, ending, versions(run.job.folder, runs.RESULTS, runs.REPORT_MARKDOWN)]
        )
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

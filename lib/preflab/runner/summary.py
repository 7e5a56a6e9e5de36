"""The files of a study's own folder: its record, its combined results and its report."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from preflab.errors import InputError
from preflab.files import atomic, check_version, read_json, write_json
from preflab.runner.job import Outcome
from preflab.runner.plan import PlannedRun
from preflab.runner.study_file import Study
from preflab.runs import folder as runs
from preflab.runs.markup import escape, table, to_page
from preflab.runs.provenance import processor_name
from preflab.runs.results import RESULT_COLUMNS, read_results, write_results


def check_study_folder(folder: Path, study: Study) -> None:
    path = folder / runs.STUDY_RECORD
    if not path.is_file():
        runs.check_unused(folder)
        return
    record = read_json(path)
    if not isinstance(record, dict) or "study" not in record:
        raise InputError(f"{path} is not the record of a study. Choose another output folder.")
    check_version(record.get("version"), runs.VERSION, path)
    if record["study"] != study.name:
        raise InputError(f"{folder} holds the study {record['study']}. Choose another output folder.")


def open_study(folder: Path, study: Study) -> None:
    """Claim the folder, and withdraw the summaries of runs that may be about to change."""
    _write_record(folder, study, "running", [])
    runs.clear_outputs(folder)


def close_study(
    folder: Path, study: Study, planned: list[PlannedRun], outcomes: Mapping[str, Outcome]
) -> None:
    import pandas as pd

    finished = [run for run in planned if outcomes[run.name].succeeded]
    empty = pd.DataFrame(columns=[*RESULT_COLUMNS, "run"])
    write_results(
        read_results([run.job.folder for run in finished]) if finished else empty, folder / runs.RESULTS
    )
    rows = [_describe_run(run, outcomes[run.name]) for run in planned]
    opening = _opening(folder, study, finished, len(planned))
    runs.write_text(folder / runs.REPORT_MARKDOWN, opening + _runs_section(folder, rows, linked=False))
    page = opening + _runs_section(folder, rows, linked=True)
    runs.write_text(folder / runs.REPORT_HTML, to_page(study.name, page, folder))
    _write_record(folder, study, "finished" if len(finished) == len(planned) else "failed", rows)


def _write_record(folder: Path, study: Study, status: str, rows: list[dict[str, Any]]) -> None:
    record = {"version": runs.VERSION, "study": study.name, "status": status, "runs": rows}
    write_json(folder / runs.STUDY_RECORD, record)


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

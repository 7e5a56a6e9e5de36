"""A study's own folder: the runners that share it, its record, its combined results and its report."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from preflab.errors import InputError
from preflab.files import check_version, read_json, remove, write_json
from preflab.runner.job import Outcome
from preflab.runner.plan import PlannedRun, Sweep
from preflab.runs import folder as runs
from preflab.runs.lock import is_held, locked
from preflab.runs.markup import escape, table, to_page
from preflab.runs.provenance import processor_name
from preflab.runs.publishing import own_figures, own_outputs, retire
from preflab.runs.report import write_figures
from preflab.runs.results import RESULT_COLUMNS, read_results, write_results

RUNNERS = ".runners"  # a lock for each, named <plan>-<launch_id>-<runner>
LAST_SUMMARY = f"{runs.REPLACED}/summary"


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
    kept = sweep.folder / LAST_SUMMARY  # until every run has finished again
    retire(sweep.folder, own_outputs(sweep.folder), None if kept.exists() else kept)


def _summarise(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> None:
    import pandas as pd

    folder, study = sweep.folder, sweep.study
    finished = [run for run in sweep.runs if outcomes[run.name].succeeded]
    folders = [run.job.folder for run in finished]
    results = read_results(folders) if folders else pd.DataFrame(columns=[*RESULT_COLUMNS, "run"])
    write_results(results, folder / runs.RESULTS)
    rows = [_describe_run(run, outcomes[run.name]) for run in sweep.runs]
    opening, figures = _opening(sweep, finished)
    markdown = opening + _runs_section(rows, {})
    runs.write_text(folder / runs.REPORT_MARKDOWN, markdown)  # first, since it marks the figures as ours
    write_figures(folder, figures)
    # No links to the runs, since the page is sent on alone.
    causes = {name: own.cause for name, own in outcomes.items() if own.status == "failed"}
    page = _byline(study.name, rows) + opening + _runs_section(rows, causes)
    runs.write_text(folder / runs.REPORT_HTML, to_page(study.name, page, figures))
    status = "finished" if len(finished) == len(sweep.runs) else "failed"
    _write_record(sweep, {"status": status, "runs": rows, "summary": _fingerprint(sweep, outcomes)})
    if status == "finished":
        remove(folder / LAST_SUMMARY)
        with suppress(OSError):
            (folder / runs.REPLACED).rmdir()


def _write_record(sweep: Sweep, known: dict[str, Any]) -> None:
    """The record of a running study, or what is `known` in its place; always with the latest command."""
    file = str(sweep.study.places.path.absolute())
    command = {
        "file": file,
        "parameters": dict(sweep.overrides),
        "directory": str(Path.cwd()),
        "folder": str(sweep.folder),
    }
    blank = {"version": runs.VERSION, "study": sweep.study.name, "status": "running", "runs": []}
    write_json(sweep.folder / runs.STUDY_RECORD, blank | known | {"command": command})


def _fingerprint(sweep: Sweep, outcomes: Mapping[str, Outcome]) -> str:
    """Of the summary's files and of all that they are made from."""

    def versions(folder: Path, *names: str) -> list[Any]:
        found = [path.stat() for name in names if (path := folder / name).exists()]
        return [(status.st_size, status.st_mtime_ns) for status in found]

    content = sweep.study.content
    parts = [
        content.description,
        content.report,
        sweep.saved_edits,
        versions(sweep.folder, *own_outputs(sweep.folder)),
    ]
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
        "ended": record.get("ended"),
        "commit": record.get("commit"),
    }


def _opening(sweep: Sweep, finished: list[PlannedRun]) -> tuple[str, dict[str, bytes]]:
    """The report step's report and its figures; or else the study's name."""
    study, n_runs = sweep.study, len(sweep.runs)
    text, figures = f"# {escape(study.name)}\n\n{escape(study.content.description)}\n", {}
    if source := next((run.job.folder for run in finished if run.step == study.content.report), None):
        text = (source / runs.REPORT_MARKDOWN).read_text(encoding="utf-8")
        figures = {link: (source / link).read_bytes() for link in own_figures(source)}
    unfinished = [f"{n_runs - len(finished)} of {n_runs} runs did not finish."] * (len(finished) < n_runs)
    return text + "".join(f"\n> **Warning:** {escape(x)}\n" for x in unfinished + sweep.saved_edits), figures


def _byline(name: str, rows: list[dict[str, Any]]) -> str:
    date = max((row["ended"] for row in rows if row["ended"]), default=runs.now())[:10]
    commits = sorted({row["commit"][:10] + row["commit"][40:] for row in rows if row["commit"]})
    commit = f"commit {', '.join(commits)}" if commits else "no commit"
    return f"*{escape(f'Study {name} · {date} · {commit}')}*\n\n"


def _runs_section(rows: list[dict[str, Any]], causes: Mapping[str, str]) -> str:
    cells = []
    for row in rows:
        cause = causes.get(row["run"], "").strip().partition("\n")[0][:200]
        seconds = "" if row["seconds"] is None else f"{row['seconds']:.1f}"
        cells.append([escape(row["run"]), escape(row["status"] + (cause and f": {cause}")), seconds])
    processors = sorted({row["processor"] for row in rows if row["processor"]}) or [processor_name()]
    return (
        f"\n## Runs\n\n{table(['run', 'status', 'seconds'], cells, [False, False, True])}\n\n"
        f"Processor: {escape(', '.join(processors))}.\n"
    )

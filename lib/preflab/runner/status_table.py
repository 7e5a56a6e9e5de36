"""Where each run of a study stands, for `preflab status` and `--dry-run`. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import get_args

from preflab.errors import InputError, first_few
from preflab.runner.plan import PlannedRun
from preflab.runner.run_state import RunStatus, State, examine
from preflab.runs.folder import read_attempt
from preflab.runs.lock import LOCK, is_held

MAX_REASON_LENGTH = 200


def run_statuses(runs: list[PlannedRun]) -> dict[str, RunStatus]:
    statuses: dict[str, RunStatus] = {}
    for run in runs:
        status = live_status(run.job.folder, run.job.examine)
        unfinished = next((need for need in run.needs if statuses[need].state != "finished"), None)
        repeating = next((need for need in run.needs if statuses[need].repeats), None)
        if unfinished and status.state == "pending":
            status = RunStatus("pending", f"it waits for {unfinished} ({statuses[unfinished].state})")
        elif unfinished and status.state == "finished":
            status = RunStatus("stale", f"{unfinished} ({statuses[unfinished].state}) may change its input")
        elif repeating and status.is_current:
            status = RunStatus("finished", f"{repeating} may change its input", repeats=True)
        statuses[run.name] = status
    return statuses


def folder_statuses(folders: list[Path]) -> dict[str, RunStatus]:
    """Without a plan to hold them to."""
    return {folder.name: live_status(folder, partial(examine, folder)) for folder in folders}


def live_status(folder: Path, examination: Callable[[], RunStatus]) -> RunStatus:
    try:
        status = examination()
    except (InputError, OSError) as error:
        status = RunStatus("failed", str(error))
    if status.state == "finished" or not is_held(folder / LOCK):
        return status
    attempt = read_attempt(folder)
    is_known = attempt and "status" not in attempt
    return RunStatus(
        "running", f"on {attempt['host']} since {attempt['started'][:19]} UTC" if is_known else ""
    )


def tabulate(statuses: Mapping[str, RunStatus]) -> list[str]:
    width = max(map(len, statuses), default=0)
    return [
        f"{name:<{width}}  {status.state:<11}  {_one_line(status.reason)}".rstrip()
        for name, status in statuses.items()
    ]


def tally(statuses: Mapping[str, RunStatus]) -> str:
    counts = Counter(status.state for status in statuses.values())
    return ", ".join(f"{counts[state]:,} {state}" for state in get_args(State) if counts[state]) or "no runs"


def other_code_notice(reasons: Mapping[str, str]) -> list[str]:
    """From the reason of each finished run that other code made."""
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    lines = [f"{first_few(names)}: {reason}." for reason, names in by_reason.items()]
    return [*lines, "To redo such runs, add --redo-other-code to preflab run."] if lines else []


def with_other_code(statuses: Mapping[str, RunStatus]) -> dict[str, str]:
    return {name: status.reason for name, status in statuses.items() if status.has_other_code}


def _one_line(text: str) -> str:
    line = "".join(filter(str.isprintable, text.strip().partition("\n")[0]))
    return line if len(line) <= MAX_REASON_LENGTH else f"{line[:MAX_REASON_LENGTH]}..."

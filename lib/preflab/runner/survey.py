"""Where each run of a study stands, for `preflab status` and `--dry-run`. Nothing here writes."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import get_args

from preflab.errors import InputError
from preflab.runner.plan import PlannedRun
from preflab.runner.verdict import State, Verdict, examine, read_attempt
from preflab.runs.lock import LOCK, is_held

MAX_REASON_LENGTH = 200


def survey(runs: list[PlannedRun]) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for run in runs:
        verdict = look_at(run.job.folder, run.job.examine)
        unfinished = next((need for need in run.needs if verdicts[need].state != "finished"), None)
        repeating = next((need for need in run.needs if verdicts[need].repeats), None)
        if unfinished and verdict.state == "pending":
            verdict = Verdict("pending", f"it waits for {unfinished} ({verdicts[unfinished].state})")
        elif unfinished and verdict.state == "finished":
            verdict = Verdict("stale", f"{unfinished} ({verdicts[unfinished].state}) may change its input")
        elif repeating and verdict.is_current:
            verdict = Verdict("finished", f"{repeating} may change its input", repeats=True)
        verdicts[run.name] = verdict
    return verdicts


def survey_folders(folders: list[Path]) -> dict[str, Verdict]:
    """Without a plan to hold them to."""
    return {folder.name: look_at(folder, partial(examine, folder)) for folder in folders}


def look_at(folder: Path, examination: Callable[[], Verdict]) -> Verdict:
    try:
        verdict = examination()
    except (InputError, OSError) as error:
        verdict = Verdict("failed", str(error))
    if verdict.state == "finished" or not is_held(folder / LOCK):
        return verdict
    attempt = read_attempt(folder)
    is_known = attempt and "status" not in attempt
    return Verdict("running", f"on {attempt['host']} since {attempt['started'][:19]} UTC" if is_known else "")


def tabulate(verdicts: Mapping[str, Verdict]) -> list[str]:
    width = max(map(len, verdicts), default=0)
    return [
        f"{name:<{width}}  {verdict.state:<11}  {_one_line(verdict.reason)}".rstrip()
        for name, verdict in verdicts.items()
    ]


def tally(verdicts: Mapping[str, Verdict]) -> str:
    counts = Counter(verdict.state for verdict in verdicts.values())
    return ", ".join(f"{counts[state]:,} {state}" for state in get_args(State) if counts[state]) or "no runs"


def _one_line(text: str) -> str:
    line = "".join(filter(str.isprintable, text.strip().partition("\n")[0]))
    return line if len(line) <= MAX_REASON_LENGTH else f"{line[:MAX_REASON_LENGTH]}..."

"""Grouping the runs that can train as one batch, and carrying a batch out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from preflab.files import remove
from preflab.runner.job import Outcome
from preflab.runner.launcher import hidden_folder
from preflab.runner.lifeline import Lifeline
from preflab.runner.plan import PlannedRun
from preflab.runner.update import bring_up_to_date
from preflab.runs.batch import AWAITED, LEADING, PLACE_VARIABLE, POLL_SECONDS
from preflab.runs.folder import ATTEMPT, canonical

# The seed and the reward, with the data and the names that follow from them.
MAY_DIFFER = {"seed", "reward", "reward_model_path", "uncertainty_penalty", "dataset", "method", "output_dir"}


class Batches:
    """Holds a run that is ready until its batch is full, or until no more of its like are to come."""

    def __init__(self, runs: Iterable[PlannedRun], size_of: Callable[[PlannedRun], int]) -> None:
        self._kinds = {run.name: _kind(run, size_of(run)) for run in runs}
        self._to_come = Counter(self._kinds.values())
        self._held: dict[tuple[int, str], list[PlannedRun]] = defaultdict(list)

    def arrive(self, run: PlannedRun, is_due: bool) -> list[list[PlannedRun]]:
        """The batch that can start now, if any. A run that is not due is no longer waited for."""
        size, _ = kind = self._kinds[run.name]
        self._to_come[kind] -= 1
        self._held[kind] += [run] * is_due
        if len(self._held[kind]) < size and self._to_come[kind] > 0:
            return []
        return [batch] if (batch := self._held.pop(kind)) else []

    def release(self) -> list[list[PlannedRun]]:
        """All that are held, for when the runs that they wait for need them first."""
        return [batch for kind in list(self._held) if (batch := self._held.pop(kind))]


def _kind(run: PlannedRun, size: int) -> tuple[int, str]:
    if size == 1 or not run.job.stage.can_batch:
        return 1, ""
    shared = {name: value for name, value in run.job.parameters.items() if name not in MAY_DIFFER}
    return size, canonical([run.job.stage.code_hash, run.cores, run.gpus, shared])


def bring_all_up_to_date(
    runs: Sequence[PlannedRun], launch_id: str, lifeline: Lifeline, environment: Mapping[str, str]
) -> dict[str, Outcome]:
    """Each kernel starts when the one before has taken its place in the batch, or has ended."""
    if len(runs) == 1:
        return {runs[0].name: bring_up_to_date(runs[0], launch_id, lifeline, environment)}
    futures = {}
    with hidden_folder() as folder, ThreadPoolExecutor(len(runs)) as pool:
        places = [Path(folder, f"{index}{AWAITED}") for index in range(len(runs))]
        for place in places:
            place.touch()
        for run, place in zip(runs, places, strict=True):
            if not lifeline.cut.is_set():
                own = {**environment, PLACE_VARIABLE: str(place)}
                futures[run.name] = future = pool.submit(bring_up_to_date, run, launch_id, lifeline, own)
                while place.exists() and not future.done():
                    wait([future], POLL_SECONDS)
            place.unlink(missing_ok=True)
        outcomes = {name: future.result() for name, future in futures.items()}
        for run, place in zip(runs, places, strict=True):
            if place.with_suffix(LEADING).exists() and not lifeline.cut.is_set():  # perhaps another's fault
                remove(run.job.folder / ATTEMPT)
                outcomes[run.name] = bring_up_to_date(run, launch_id, lifeline, environment)
    return outcomes

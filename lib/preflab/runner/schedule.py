"""The order in which a study's runs go to an executor, side by side where they are independent."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import Protocol

from preflab.runner.batching import Batches
from preflab.runner.console import tell
from preflab.runner.job import Outcome
from preflab.runner.plan import PlannedRun
from preflab.runner.update import known_outcome
from preflab.runs.lock import LOCK, is_held

POLL_SECONDS = 0.25


class Executor(Protocol):
    def shortfall(self, run: PlannedRun) -> str | None:
        """Why there will never be room for this run, if so."""

    def batch_size(self, run: PlannedRun) -> int:
        """The most runs that it would train as one with this."""

    def start(self, batch: list[PlannedRun], launch_id: str) -> bool:
        """Start the runs, in the room of one, unless there is none now."""

    def collect(self, timeout: float) -> dict[str, Outcome]:
        """The outcomes that came since the last call, after waiting for one up to `timeout`."""


def run_all(
    runs: list[PlannedRun], executor: Executor, launch_id: str, before_work: Callable[[], None]
) -> dict[str, Outcome]:
    """The outcome of every run. A failure stops only the runs that need it.

    `before_work` is called once, when the first run turns out to need a kernel.
    """
    positions = {run.name: position for position, run in enumerate(runs)}
    chains = chain_lengths(runs)
    sorter = TopologicalSorter({run.name: run.needs for run in runs})
    sorter.prepare()
    outcomes: dict[str, Outcome] = {}
    # A queue for each size of run, so that those which wait for a GPU hold up no others.
    queues: dict[tuple[float, float | None], list[tuple[int, int, list[PlannedRun]]]] = defaultdict(list)
    batches = Batches(runs, executor.batch_size)
    busy: list[str] = []  # in another runner's hands
    n_active = 0

    def conclude(name: str, outcome: Outcome) -> None:
        outcomes[name] = outcome
        sorter.done(name)

    def enqueue(ready: list[list[PlannedRun]]) -> None:
        for batch in ready:
            if not queues:
                before_work()
            rank = min((-chains[run.name], positions[run.name]) for run in batch)
            heapq.heappush(queues[batch[0].cores, batch[0].gpus], (*rank, batch))

    def consider(name: str) -> None:
        run = runs[positions[name]]
        if not all(outcomes[need].succeeded for need in run.needs):
            conclude(name, Outcome("blocked"))
        elif outcome := known_outcome(run, launch_id):
            conclude(name, outcome)
        enqueue(batches.arrive(run, is_due=name not in outcomes))

    while True:
        for name in [name for name in busy if not is_held(runs[positions[name]].job.folder / LOCK)]:
            busy.remove(name)
            consider(name)
        while ready := sorter.get_ready():
            for name in ready:
                consider(name)
        if not sorter.is_active():
            return outcomes
        if not n_active and not any(queues.values()):
            enqueue(batches.release())
        candidates = [queue for queue in queues.values() if queue]
        while candidates:
            queue = min(candidates, key=lambda queue: queue[0])
            if has_started := executor.start(queue[0][2], launch_id):
                n_active += len(heapq.heappop(queue)[2])
            candidates = [other for other in candidates if other and (has_started or other is not queue)]
        if not n_active:
            time.sleep(POLL_SECONDS)
            continue
        for name, outcome in executor.collect(POLL_SECONDS).items():
            n_active -= 1
            outcome.announce(name)
            if outcome.status == "busy":
                tell(f"{name}: in the hands of another runner")
                busy.append(name)
            else:
                conclude(name, outcome)


def chain_lengths(runs: list[PlannedRun]) -> dict[str, int]:
    """For each run, how many must follow it one after another."""
    lengths = dict.fromkeys((run.name for run in runs), 0)
    for run in reversed(runs):
        for need in run.needs:
            lengths[need] = max(lengths[need], lengths[run.name] + 1)
    return lengths

"""Carrying out a study's runs, side by side where they are independent."""

import heapq
import itertools
from concurrent.futures import FIRST_COMPLETED, Future, wait
from graphlib import TopologicalSorter
from pathlib import Path

from preflab.errors import InputError
from preflab.files import read_json, write_json
from preflab.runner.console import tell
from preflab.runner.job import Outcome, locked
from preflab.runner.lifeline import Lifeline, kernel_pool
from preflab.runner.plan import PlannedRun
from preflab.runs.folder import SIDECAR, VERSION, canonical, check_unused
from preflab.runs.provenance import usable_cores

REPLACED = ".replaced"

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def run_all(runs: list[PlannedRun], jobs: int | None) -> dict[str, Outcome]:
    """The outcome of every run. A failure stops only the runs that need it."""
    cores = usable_cores()
    jobs = jobs or cores
    positions = {run.name: position for position, run in enumerate(runs)}
    chains = chain_lengths(runs)
    sorter = TopologicalSorter({run.name: run.needs for run in runs})
    sorter.prepare()
    outcomes: dict[str, Outcome] = {}
    ready: list[tuple[int, int]] = []
    active: dict[Future[Outcome], str] = {}
    slots: dict[str, int] = {}  # of `jobs`, that each active run takes
    with kernel_pool(jobs) as (pool, lifeline):
        while sorter.is_active():
            for name in sorter.get_ready():
                if all(outcomes[need].succeeded for need in runs[positions[name]].needs):
                    heapq.heappush(ready, (-chains[name], positions[name]))
                else:
                    outcomes[name] = Outcome("blocked")
                    sorter.done(name)
            while ready and sum(slots.values()) + min(runs[ready[0][1]].cores, jobs) <= jobs:
                run = runs[heapq.heappop(ready)[1]]
                # Threads change rounding, so their number depends neither on --jobs nor on what is left.
                threads = max(min(run.cores, cores), cores // len(runs))
                environment = dict.fromkeys(_THREAD_VARIABLES, str(threads))
                active[pool.submit(_bring_up_to_date, run, lifeline, environment)] = run.name
                slots[run.name] = min(run.cores, jobs)
            for future in wait(active, return_when=FIRST_COMPLETED).done:
                name = active.pop(future)
                del slots[name]
                outcomes[name] = future.result()
                sorter.done(name)
    return outcomes


def chain_lengths(runs: list[PlannedRun]) -> dict[str, int]:
    """For each run, how many must follow it one after another."""
    lengths = dict.fromkeys((run.name for run in runs), 0)
    for run in reversed(runs):
        for need in run.needs:
            lengths[need] = max(lengths[need], lengths[run.name] + 1)
    return lengths


def _bring_up_to_date(run: PlannedRun, lifeline: Lifeline, environment: dict[str, str]) -> Outcome:
    job = run.job
    try:
        with locked(job.folder):
            state = job.state()
            if state == "current":
                _write_sidecar(run)
                return Outcome("unchanged")
        if state == "changed":
            _set_aside(job.folder)  # outside the lock, because Windows cannot move an open file
        with locked(job.folder):
            if state == "new":
                check_unused(job.folder)
            _write_sidecar(run)
            return job.execute(lifeline, environment)
    except (InputError, OSError) as error:
        tell(f"{run.name}: failed")
        return Outcome("failed", str(error))


def _write_sidecar(run: PlannedRun) -> None:
    path = run.job.folder / SIDECAR
    sidecar = {"version": VERSION, "run": run.name, "step": run.step, "varied": run.varied}
    if not path.is_file() or canonical(read_json(path)) != canonical(sidecar):
        write_json(path, sidecar)


def _set_aside(folder: Path) -> None:
    shelf = folder.parent / REPLACED
    shelf.mkdir(exist_ok=True)
    places = (shelf / f"{folder.name}.{number}" for number in itertools.count(1))
    folder.rename(next(place for place in places if not place.exists()))

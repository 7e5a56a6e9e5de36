"""The executor that runs kernels on this machine."""

from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

from preflab.runner.batching import bring_all_up_to_date
from preflab.runner.console import tell
from preflab.runner.fork_server import ForkServers
from preflab.runner.job import Outcome
from preflab.runner.lifeline import Lifeline, kernel_pool
from preflab.runner.plan import PlannedRun
from preflab.runner.resources import GPU_VARIABLE, Machine, Share, thread_limits, visible_gpus
from preflab.runs.provenance import usable_cores

GPU_BATCH_SIZE = 5  # each run's kernel holds about a gigabyte, and half of one on the GPU


@contextmanager
def local_executor(
    runs: list[PlannedRun], jobs: int | None, environment: Mapping[str, str]
) -> Iterator["LocalExecutor"]:
    cores = usable_cores()
    machine = Machine(jobs or cores, cores, visible_gpus())
    if machine.jobs * min(1, *(run.cores for run in runs)) > cores:
        tell(f"There are {cores} cores to share, so fewer than {machine.jobs} runs go side by side.")
    for step in dict.fromkeys(run.step for run in runs if run.cores > cores):
        tell(f"{step} gets the {cores} cores that there are, so it may round otherwise than elsewhere.")
    with kernel_pool(machine.jobs) as (pool, lifeline), closing(ForkServers(lifeline)) as servers:
        yield LocalExecutor(machine, pool, lifeline, environment, servers)


class LocalExecutor:
    def __init__(
        self,
        machine: Machine,
        pool: ThreadPoolExecutor,
        lifeline: Lifeline,
        environment: Mapping[str, str],
        servers: ForkServers,
    ) -> None:
        self._machine, self._pool, self._lifeline, self._environment = machine, pool, lifeline, environment
        self._servers = servers
        self._active: dict[Future[dict[str, Outcome]], Share] = {}

    def shortfall(self, run: PlannedRun) -> str | None:
        if (run.gpus or 0) > self._machine.n_gpus:
            return f"It asks for gpus: {run.gpus:g}, but this machine shows {self._machine.n_gpus}."
        return None

    def batch_size(self, run: PlannedRun) -> int:
        """A core is full with one run, so there a batch is no faster. Of several GPUs it would use one."""
        shares_gpu = self._machine.n_gpus == 1 and run.gpus is None
        return run.batch or (
            GPU_BATCH_SIZE if shares_gpu and run.job.parameters.get("device") != "cpu" else 1
        )

    def start(self, batch: list[PlannedRun], launch_id: str) -> bool:
        future: Future[dict[str, Outcome]]
        if cause := self.shortfall(run := batch[0]):  # it was finished when the study began, and is not now
            future, share = Future(), Share(0, 0, (), 0)
            future.set_result({own.name: Outcome("failed", cause) for own in batch})
        elif taken := self._take(run):
            share = taken
            environment = {**self._environment, **thread_limits(min(run.cores, self._machine.cores))}
            if share.gpus or run.gpus is not None:
                environment[GPU_VARIABLE] = ",".join(share.gpus)
            # CUDA does not survive a fork, and an import may start it.
            if not self._machine.n_gpus and not run.job.stage.sets_variables:
                environment |= self._servers.variables_for(environment)
            future = self._pool.submit(bring_all_up_to_date, batch, launch_id, self._lifeline, environment)
        else:
            return False
        self._active[future] = share
        return True

    def collect(self, timeout: float) -> dict[str, Outcome]:
        outcomes: dict[str, Outcome] = {}
        for future in wait(self._active, timeout, FIRST_COMPLETED).done:
            self._machine.give_back(self._active.pop(future))
            outcomes |= future.result()
        return outcomes

    def _take(self, run: PlannedRun) -> Share | None:
        # Left alone, all runs side by side would pick the first GPU.
        is_free_to_move = run.gpus is None and run.job.parameters.get("device", "auto") in ("auto", "cuda")
        if is_free_to_move and min(self._machine.jobs, self._machine.n_gpus) > 1:
            return self._machine.take_with_spare_gpu(run.cores)
        return self._machine.take(run.cores, run.gpus or 0)

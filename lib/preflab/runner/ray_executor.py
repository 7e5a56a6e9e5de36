"""The executor that sends runs to a Ray cluster whose nodes share the study's folder."""

import logging
import os
import platform
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import psutil

from preflab.errors import InputError
from preflab.runner.console import tell
from preflab.runner.job import Outcome
from preflab.runner.lifeline import kernel_pool
from preflab.runner.plan import PlannedRun
from preflab.runner.resources import GPU_VARIABLE, thread_limits
from preflab.runner.update import bring_up_to_date
from preflab.runs.folder import STUDY_RECORD

CONNECT_SECONDS = 3
MAX_RETRIES = 3  # of a run that was lost with its worker or node. One that fails is not tried again
NODES_INTERVAL_SECONDS = 5

# Left alone, Ray would wait for minutes on a port that is open and silent.
_RAY_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_py_gcs_connect_timeout_s": str(CONNECT_SECONDS),
    "RAY_gcs_server_port_wait_time_s": "1",
    "RAY_gcs_rpc_server_connect_timeout_s": "2",
}
# Else Ray swaps a loopback address for the machine's outer one, where such a cluster may not listen.
_LOOPBACK_SETTINGS = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def ray_executor(
    address: str, runs: list[PlannedRun], jobs: int | None, environment: Mapping[str, str]
) -> Iterator["RayExecutor"]:
    if find_spec("ray") is None:
        raise InputError("--ray needs the extra preflab[ray]. `preflab doctor` prints the pip command.")
    _connect(address)
    import ray

    try:
        if runs[0].gpus is None and ray.cluster_resources().get("GPU"):
            tell("No step asks for gpus, so no run will see the cluster's.")
        yield RayExecutor(jobs, environment)
    finally:
        ray.shutdown()  # which ends our workers, and their kernels with them


class RayExecutor:
    def __init__(self, jobs: int | None, environment: Mapping[str, str]) -> None:
        import ray

        self._ray, self._jobs, self._environment = ray, jobs, dict(environment)
        self._task = ray.remote(max_retries=MAX_RETRIES, max_calls=0)(_work)
        self._active: dict[Any, PlannedRun] = {}
        self._look_at_nodes()

    def shortfall(self, run: PlannedRun) -> str | None:
        if self._capacity(run):
            return None
        sizes = ", ".join(f"{cores:g} and {gpus:g}" for cores, gpus in sorted(set(self._nodes)))
        return (
            f"It asks for cores: {run.cores:g} and gpus: {run.gpus or 0:g}, which no node of the cluster "
            f"has. The nodes have {sizes}."
        )

    def batch_size(self, run: PlannedRun) -> int:
        return 1

    def start(self, batch: list[PlannedRun], launch_id: str) -> bool:
        (run,) = batch
        # Runs wait here and not in Ray's queue, where the longest chain could not go first.
        n_alike = sum((other.cores, other.gpus) == (run.cores, run.gpus) for other in self._active.values())
        if n_alike >= max(self._capacity(run), 1) or len(self._active) == self._jobs:
            return False
        task = self._task.options(name=run.name, num_cpus=run.cores, num_gpus=run.gpus or 0)
        self._active[task.remote(run, launch_id, self._environment, Path.cwd())] = run
        tell(f"{run.name}: sent to the cluster")
        return True

    def collect(self, timeout: float) -> dict[str, Outcome]:
        outcomes = {}
        for task in self._ray.wait(list(self._active), timeout=timeout)[0]:
            name = self._active.pop(task).name
            try:
                outcomes[name] = self._ray.get(task)
            except self._ray.exceptions.RayError as error:
                outcomes[name] = Outcome("failed", f"Ray gave it up: {getattr(error, 'cause', error)!r}")
        if time.monotonic() - self._looked > NODES_INTERVAL_SECONDS:
            self._look_at_nodes()
        for task, run in list(self._active.items()):
            if cause := self.shortfall(run):  # Ray would wait for ever for a lost node's like
                self._ray.cancel(task, force=True)
                outcomes[self._active.pop(task).name] = Outcome("failed", cause)
        return outcomes

    def _look_at_nodes(self) -> None:
        resources = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        self._nodes = [(node.get("CPU", 0), node.get("GPU", 0)) for node in resources]
        self._looked = time.monotonic()

    def _capacity(self, run: PlannedRun) -> int:
        """How many such runs the nodes could hold at once."""
        return sum(
            int(min(cores / run.cores, gpus / run.gpus if run.gpus else float("inf")))
            for cores, gpus in self._nodes
        )


def _connect(address: str) -> None:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    is_loopback = address != "auto" and _check_reachable(address)
    refusal = f"The Ray cluster at {address} cannot be joined"
    # Ray would wait for a minute for a node to appear here.
    if not any(process.info["name"] in ("raylet", "raylet.exe") for process in psutil.process_iter(["name"])):
        raise InputError(
            f"{refusal}: no Ray node runs on this machine. "
            f"Start one with: ray start --address {address} --num-cpus 0"
        )
    settings = _RAY_SETTINGS | (_LOOPBACK_SETTINGS if is_loopback else {})
    os.environ.update(settings | dict(os.environ))
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"{refusal}: {str(error).strip().splitlines()[0][:300]}\n"
            "Run preflab on one of its nodes, with the cluster's versions of Ray and Python."
        ) from error


def _check_reachable(address: str) -> bool:
    """Refuse an address where nothing listens. Returns whether it is this machine's loopback."""
    host, _, port = address.rpartition(":")
    if not (host and "/" not in host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"--ray takes HOST:PORT, as `ray start --head` prints it, or auto; not {address!r}.")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS) as connection:
            return ip_address(connection.getpeername()[0]).is_loopback
    except (OSError, UnicodeError) as error:
        raise InputError(f"The Ray cluster at {address} cannot be reached: {error}.") from error


def _work(run: PlannedRun, launch_id: str, environment: dict[str, str], directory: Path) -> Outcome:
    for path in (run.job.folder.parent / STUDY_RECORD, directory):
        if not path.exists():
            return Outcome("failed", f"{platform.node()} cannot see {path}. The nodes need a shared folder.")
    os.chdir(directory)
    # Ray names the GPUs of a task that asked for some.
    environment = environment | thread_limits(run.cores) | ({} if run.gpus else {GPU_VARIABLE: ""})
    with kernel_pool(1) as (pool, lifeline):
        return pool.submit(bring_up_to_date, run, launch_id, lifeline, environment).result()

"""Sharing one machine's cores and GPUs among runs, and telling a kernel what it got."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from preflab.runs.provenance import output_of

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"

_WHOLE = 10_000  # shares are counted in these parts, as Ray does, so that no rounding builds up


@dataclass(frozen=True)
class Share:
    slots: int
    core_parts: int
    gpus: tuple[str, ...]
    gpu_parts: int  # of each


class Machine:
    """What is free. A run takes a slot of `jobs` for each core, or for its part of one."""

    def __init__(self, jobs: int, cores: int, gpus: Sequence[str]) -> None:
        self.jobs, self.cores, self.n_gpus = jobs, cores, len(gpus)
        self._slots, self._core_parts = jobs, cores * _WHOLE
        self._gpu_parts = dict.fromkeys(gpus, _WHOLE)

    def take(self, cores: float, gpus: float) -> Share | None:
        slots = min(math.ceil(cores), self.cores, self.jobs)
        core_parts, gpu_parts = round(min(cores, self.cores) * _WHOLE), round(min(gpus, 1) * _WHOLE)
        # The fullest GPU that has room comes first, which keeps whole ones free.
        roomy = sorted(
            (gpu for gpu, free in self._gpu_parts.items() if free >= gpu_parts),
            key=self._gpu_parts.__getitem__,
        )
        if slots > self._slots or core_parts > self._core_parts or len(roomy) < gpus:
            return None
        share = Share(slots, core_parts, tuple(roomy[: math.ceil(gpus)]), gpu_parts)
        self._add(share, -1)
        return share

    def take_with_spare_gpu(self, cores: float) -> Share | None:
        """For a run that does not say how much of a GPU it needs: the one that has the fewest runs."""
        share = self.take(cores, 0)
        if share is None:
            return None
        gpu = max(self._gpu_parts, key=self._gpu_parts.__getitem__)
        self._gpu_parts[gpu] -= 1
        return replace(share, gpus=(gpu,), gpu_parts=1)

    def give_back(self, share: Share) -> None:
        self._add(share, 1)

    def _add(self, share: Share, sign: int) -> None:
        self._slots += sign * share.slots
        self._core_parts += sign * share.core_parts
        for gpu in share.gpus:
            self._gpu_parts[gpu] += sign * share.gpu_parts


def visible_gpus() -> list[str]:
    """Those that this process was given or else all, as names that CUDA_VISIBLE_DEVICES accepts."""
    if GPU_VARIABLE not in os.environ:
        return output_of("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").split()
    names = [name.strip() for name in os.environ[GPU_VARIABLE].split(",")]
    return [name for name in dict.fromkeys(names) if name.isdigit() or name.startswith(("GPU-", "MIG-"))]


def thread_limits(cores: float) -> dict[str, str]:
    """Threads change rounding, so their number depends on the step alone."""
    return dict.fromkeys(THREAD_VARIABLES, str(math.ceil(cores)))

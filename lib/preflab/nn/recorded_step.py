"""A training step that is recorded once, and then repeated without Python, autograd or allocation.

On small networks those cost as much as the arithmetic. An NVIDIA GPU has CUDA graphs for this.
"""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from preflab.nn.operations import Observer, record, reuse_memory

Step = Callable[[], object]
WARM_UP_STEPS = 3  # CUDA's libraries set themselves up in these, which a graph must not record


class RecordedStep:
    """Each call has the effect of one call of each of `steps`, which work on tensors that outlive them.

    Only torch's operations are repeated. So a step must take all that changes from tensors, leave its
    results in tensors that it did not make, and never read a number back. Several steps are those of runs
    that share no tensor and no generator. Each gets the bits that it would get alone.
    """

    def __init__(self, device: torch.device, *steps: Step) -> None:
        self._steps, self._device, self._n_calls = steps, device, 0
        self._repeat: Step | None = None
        self._streams = [torch.cuda.Stream(device) for _ in steps] if device.type == "cuda" else []

    def __call__(self) -> None:
        self._n_calls += 1
        if self._repeat:
            self._repeat()
        elif self._device.type == "cuda":
            self._capture()
        elif self._device.type == "cpu":
            operations = [x for step in self._steps for x in record(step)]
            reuse_memory(operations)
            self._repeat = partial(_call_all, [x.call for x in operations])
        else:
            for step in self._steps:
                step()

    def __reduce__(self) -> tuple[Any, ...]:
        return RecordedStep, (self._device, *self._steps)  # a copy records its own tensors

    def _capture(self) -> None:
        with torch.cuda.device(self._device):
            if self._n_calls <= WARM_UP_STEPS:
                self._generators = generators_of(self._branch)
                return
            graph = torch.cuda.CUDAGraph()
            for generator in self._generators - {None}:
                graph.register_generator_state(generator)
            gc.collect()  # freeing an old graph would spoil the capture
            with torch.cuda.graph(graph):
                self._branch()
        graph.replay()  # capturing runs nothing
        self._repeat = graph.replay

    def _branch(self) -> None:
        """A stream for each step, so that their small kernels fill the GPU side by side."""
        main = torch.cuda.current_stream()
        for stream in self._streams:
            stream.wait_stream(main)
        try:
            for stream, step in zip(self._streams, self._steps, strict=True):
                with torch.cuda.stream(stream):
                    step()
        finally:  # a capture cannot end while a stream is apart
            for stream in self._streams:
                main.wait_stream(stream)


def generators_of(step: Step) -> set[Any]:
    """Call `step`. Returns the generators that it drew from, with None for torch's global one."""
    generators = set()

    class Noting(Observer):
        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if torch.Tag.nondeterministic_seeded in op.tags:
                generators.add((kwargs or {}).get("generator"))
            return op(*args, **(kwargs or {}))

    with Noting():
        step()
    return generators


@torch.inference_mode()
def _call_all(calls: Sequence[Step]) -> None:
    for call in calls:
        call()

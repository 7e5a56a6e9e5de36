"""A model that is too large for one GPU: accelerate spreads its layers, and moves what they are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import convert_file_size_to_int

from preflab.errors import InputError
from preflab.lm.spec import ModelSpec
from preflab.nn.devices import free_memory

WEIGHTS_SHARE = 0.9  # of a device's free memory; the rest is for the batches


def memory_limits(spec: ModelSpec, device: torch.device) -> dict[torch.device, int]:
    """The devices that the weights may take, best first, and the bytes that each has for them."""
    if not spec.device_map:
        if spec.max_memory:
            raise InputError("The model's max_memory is for device_map: give device_map: auto too.")
        return {device: free_memory(device)}
    places = [torch.device(device.type)]
    if device.type == "cuda":
        indices = range(torch.cuda.device_count()) if device.index is None else [device.index]
        places = [*(torch.device("cuda", index) for index in indices), torch.device("cpu")]
    limits = {str(place): int(WEIGHTS_SHARE * free_memory(place)) for place in places}
    for name, size in (spec.max_memory or {}).items():
        if name not in limits:
            raise InputError(f"The model's max_memory names {name!r}, but it can use {', '.join(limits)}.")
        try:
            limits[name] = min(limits[name], convert_file_size_to_int(size))
        except ValueError:
            raise InputError(f"The model's max_memory needs sizes such as 20GB, not {size!r}.") from None
    return {torch.device(name): size for name, size in limits.items()}


def map_options(limits: dict[torch.device, int]) -> dict[str, Any]:
    """For `from_pretrained`, which knows a GPU by its number."""
    sizes = {place.index if place.type == "cuda" else place.type: size for place, size in limits.items()}
    return {"device_map": "auto", "max_memory": sizes}


def offloaded_share(network: Any, device: torch.device) -> float:
    """Of the weights, those that are not on that kind of device, but wait in memory or on disk."""
    sizes = [(weight.numel(), weight.device.type != device.type) for weight in network.parameters()]
    return sum(size for size, is_away in sizes if is_away) / sum(size for size, _ in sizes)


def adapts_offloaded_experts(network: Any, adapter: str) -> bool:
    """PEFT adds to a stack of experts itself, before accelerate has fetched it."""
    stacks = (module for module in network.modules() if type(module).__name__ == "ParamWrapper")
    return any(adapter in stack.lora_A and stack.get_param().is_meta for stack in stacks)


def input_device(network: Any) -> torch.device:
    """Where it takes tokens and gives logits. Its own `device` is "meta" if its first layer is offloaded."""
    return torch.device(network._hf_hook.execution_device) if hasattr(network, "_hf_hook") else network.device


@contextmanager
def loading_where_layers_run(network: Any) -> Iterator[None]:
    """An adapter would follow its layers to memory or disk, from where nothing would fetch it."""
    if not (places := getattr(network, "hf_device_map", None)):
        yield
        return
    main = input_device(network)
    network.hf_device_map = {name: main if x in ("cpu", "disk") else x for name, x in places.items()}
    try:
        yield
    finally:
        network.hf_device_map = places

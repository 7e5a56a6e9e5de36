"""Where, in what precision and from what seed networks run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import psutil
import torch

from preflab.errors import InputError, check_choice

Precision = Literal["auto", "fp32", "bf16", "fp16"]  # fp16 is for language models


def pick_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" a GPU where there is one."""
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if name == "auto":
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"device {name!r} is unknown. Use auto, cpu, cuda, cuda:N or mps.") from None
    is_present = accelerator is not None and accelerator.type == device.type
    if device.type != "cpu" and not (is_present and (device.index or 0) < torch.accelerator.device_count()):
        raise InputError(f"device {name!r} is not available on this machine. Use auto or cpu.")
    return device


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def pick_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """The type for matrix products. Emulated bf16 is slower than fp32, so "auto" asks the hardware."""
    if precision not in ("auto", "fp32", "bf16"):
        raise InputError(f"precision must be auto, fp32 or bf16, not {precision!r}.")
    use_bf16 = has_native_bf16(device) if precision == "auto" else precision == "bf16"
    return torch.bfloat16 if use_bf16 else torch.float32


def pick_language_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """As `pick_dtype`, with fp16 for a GPU without bf16. Training in it needs a `LossScaler`."""
    check_choice("precision", precision, get_args(Precision))
    lacks_bf16 = device.type == "cuda" and not has_native_bf16(device)
    if precision == "fp16" or (precision == "auto" and lacks_bf16):
        return torch.float16
    return pick_dtype(precision, device)


def free_memory(device: torch.device) -> int:
    """In bytes."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def release_memory() -> None:
    """A dropped model lingers in reference cycles, and after that in torch's cache of GPU memory."""
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's own random numbers follow `seed` in the block. Those of the CPU then go on as before."""
    with torch.random.fork_rng(devices=[]):
        # Without an accelerator, manual_seed still takes a millisecond, to note down a stack trace for one.
        (torch if torch.accelerator.is_available() else torch.default_generator).manual_seed(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For small networks, where further threads only spin."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)

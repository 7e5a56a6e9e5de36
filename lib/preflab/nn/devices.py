"""Where, in what precision and from what seed networks run."""

import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Literal, get_args

import psutil
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from preflab.errors import InputError, check_choice

Precision = Literal["auto", "fp32", "bf16", "fp16"]  # fp16 is for language models
MAX_NARROW_MATRIX = 128 * 128
MAX_WORK_FOR_ONE_THREAD = 5e8  # a narrow network's weights, times the rows of a batch

# glibc hands freed memory back above twice the largest block that it has seen freed, up to 32 MB. Mapping
# that memory again at every update would take a fifth of a reward's fit.
torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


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


def pick_dtype(precision: Precision, device: torch.device, network: nn.Module | None = None) -> torch.dtype:
    """The type for matrix products. "auto" is fp32 where bf16 is emulated, or the network is narrow."""
    if precision not in ("auto", "fp32", "bf16"):
        raise InputError(f"precision must be auto, fp32 or bf16, not {precision!r}.")
    is_faster = has_native_bf16(device) and not (network and _is_narrow(network))
    return torch.bfloat16 if precision == "bf16" or (precision == "auto" and is_faster) else torch.float32


def _is_narrow(network: nn.Module) -> bool:
    """It has no convolution, and no product that is worth converting its inputs for."""
    return all(x.ndim < 4 and x.shape[-2:].numel() <= MAX_NARROW_MATRIX for x in network.parameters())


def pick_language_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """As `pick_dtype`, with fp16 for a GPU without bf16. Training in it needs a `LossScaler`."""
    check_choice("precision", precision, get_args(Precision))
    lacks_bf16 = device.type == "cuda" and not has_native_bf16(device)
    if precision == "fp16" or (precision == "auto" and lacks_bf16):
        return torch.float16
    return pick_dtype(precision, device)


def upload(values: ArrayLike | Tensor, device: torch.device) -> Tensor:
    """Without waiting for the device's earlier work. Apple's could read the values after they are freed."""
    return torch.as_tensor(values).to(device, non_blocking=device.type != "mps")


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


def threads_for(network: nn.Module, n_rows: int) -> AbstractContextManager[None]:
    """Threads change rounding, so their number follows from the work, and not from the machine's load."""
    work = n_rows * sum(x.numel() for x in network.parameters())
    return one_thread() if _is_narrow(network) and work <= MAX_WORK_FOR_ONE_THREAD else nullcontext()

"""Loading a Hugging Face model and its tokenizer, with short errors, and keeping one copy in memory."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakValueDictionary, finalize

import torch
import transformers
from safetensors import SafetensorError

from preflab.errors import InputError, warn
from preflab.lm.answer_cache import request_key
from preflab.lm.device_maps import (
    adapts_offloaded_experts,
    loading_where_layers_run,
    map_options,
    memory_limits,
    offloaded_share,
)
from preflab.lm.end_token import patch_trained_rows
from preflab.lm.spec import ModelSpec
from preflab.nn.devices import free_memory, release_memory
from preflab.progress import is_headless

_SMALLER = "Use load_in_8bit or load_in_4bit, a smaller model, or a server."
_loaded: WeakValueDictionary[str, "Weights"] = WeakValueDictionary()


# On a CPU, 8-bit products log this thousands of times for each reply.
logging.getLogger("bitsandbytes.autograd._functions").addFilter(
    lambda x: "will be cast" not in x.getMessage()
)
# An optional faster kernel for 4-bit products.
logging.getLogger("bitsandbytes.backends.cpu.ops").addFilter(lambda x: "gemm_4bit" not in x.getMessage())


def load_config(name: str) -> Any:
    with reading(name):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_tokenizer(name: str) -> Any:
    """With a pad token. It may be the end token too, so mask by length and never by id."""
    with reading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"model {name!r} has no tokenizer. Save one into its folder.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def load_network(
    spec: ModelSpec,
    device: torch.device,
    dtype: torch.dtype,
    kind: Any = None,
    *,
    may_offload: bool = False,
    **options: Any,
) -> Any:
    """A new copy of the model, without its adapter. `kind` is an auto class; by default one that writes.

    With `may_offload`, a device map may leave layers in memory or on disk, where they cannot be trained.
    """
    config = load_config(spec.name)
    config.update(options)
    if getattr(config.get_text_config(), "output_router_logits", False):
        config.get_text_config().output_router_logits = False  # it breaks the KV cache; training asks itself
    if kind is None:
        is_seq2seq = config.is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    quantization = None
    if spec.load_in_8bit or spec.load_in_4bit:
        quantization = transformers.BitsAndBytesConfig(
            load_in_8bit=spec.load_in_8bit,
            load_in_4bit=spec.load_in_4bit,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=dtype,
        )
    if is_headless():
        transformers.logging.disable_progress_bar()
    with reading(spec.name), fitting_in_memory(f"model {spec.name!r} does not fit in memory. {_SMALLER}"):
        limits = _find_room(spec, _bytes_needed(spec, kind, config, dtype), device, may_offload)
        extra = map_options(limits) if spec.device_map else {"device_map": {"": device}}
        extra |= {"quantization_config": quantization} if quantization else {}
        # Weights are read from the model's own files, but for those that loading converts.
        spill = TemporaryDirectory(prefix="preflab-offload-") if spec.device_map else None
        extra |= {"offload_folder": spill.name} if spill else {}
        network = kind.from_pretrained(spec.name, config=config, dtype=dtype, **extra)
    if spill:
        finalize(network, spill.cleanup)
        if share := offloaded_share(network, device):
            misfit = f"{share:.0%} of model {spec.name!r} does not fit on {device}"
            if not may_offload:
                raise InputError(f"{misfit}, and only what fits can be trained or be a reward. {_SMALLER}")
            warn(f"{misfit}, and is fetched from memory or disk for every token, which is slow.")
    if (head := network.get_output_embeddings()) is not None:
        head.register_forward_pre_hook(_contiguous)
    return network


def _contiguous(_: Any, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """Given the last position as a slice, torch multiplies a frozen head row by row: far slower in bf16."""
    return tuple(x.contiguous() for x in states)


def _bytes_needed(spec: ModelSpec, kind: Any, config: Any, dtype: torch.dtype) -> float:
    with torch.device("meta"):
        weights = list(kind.from_config(config).parameters())
    if hasattr(config, "quantization_config"):
        return sum(weight.numel() for weight in weights) / 2
    size = 0.5 if spec.load_in_4bit else 1 if spec.load_in_8bit else dtype.itemsize
    # bitsandbytes leaves a layer's stack of experts as it is.
    return sum(weight.numel() * (size if weight.ndim < 3 else dtype.itemsize) for weight in weights)


def _find_room(spec: ModelSpec, needed: float, device: torch.device, may_offload: bool) -> dict[Any, int]:
    """Before any weights are fetched, and because a CPU that runs out is killed without a word."""
    if device.type != "cpu" or spec.device_map or needed > free_memory(device):
        release_memory()
    limits = memory_limits(spec, device)
    free = sum(size for place, size in limits.items() if place.type == device.type)
    if needed > free and not (spec.device_map and may_offload):
        spread = "" if spec.device_map else " Or spread it over several devices: {name, device_map: auto}."
        raise InputError(
            f"model {spec.name!r} needs {needed / 1e9:,.1f} GB, and {device} has {free / 1e9:,.1f} GB free. "
            f"{_SMALLER}{spread}"
        )
    return limits


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        raise InputError(
            f"model {name!r} cannot be loaded. Check its name or folder; a gated model needs HF_TOKEN set, "
            f"and one on a server needs base_url. The cause: {cause}"
        ) from error


@contextmanager
def fitting_in_memory(message: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error):
            raise InputError(message) from error
        raise


def edition(name: str, file: str = "config.json") -> Any:
    """What changes when the files behind a name do: a folder's sizes and times, or the hub's commit."""
    if Path(name).is_dir():
        files = sorted(path for path in Path(name).iterdir() if path.is_file())
        return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    from transformers.utils import cached_file

    with reading(name):
        return Path(str(cached_file(name, file))).parent.name


class Weights:
    def __init__(self, spec: ModelSpec, device: torch.device, dtype: torch.dtype, key: str) -> None:
        self.key = key
        self.network = load_network(spec, device, dtype, may_offload=True).eval()
        self.tokenizer = load_tokenizer(spec.name)
        self._adapters: set[str] = set()
        self._active: str | None = None

    @staticmethod
    def shared(spec: ModelSpec, device: torch.device, dtype: torch.dtype) -> "Weights":
        load_config(spec.name)
        form = (str(device), str(dtype), spec.load_in_8bit, spec.load_in_4bit)
        spread = [spec.device_map, spec.max_memory] if spec.device_map or spec.max_memory else []
        key = request_key(spec.name, edition(spec.name), (*form, *spread))
        if (weights := _loaded.get(key)) is None:
            weights = _loaded[key] = Weights(spec, device, dtype, key)
        return weights

    def add_adapter(self, source: str) -> str:
        """Returns its key for `use`."""
        key = request_key(source, edition(source, "adapter_config.json"))
        if key not in self._adapters:
            self._active = "unknown"  # loading switches to the new one, even if it then fails
            with reading(source), loading_where_layers_run(self.network), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Already found a `peft_config`")
                self.network.load_adapter(source, adapter_name=key)
            patch_trained_rows(self.network)
            self._adapters.add(key)
            self.network.eval()
        if adapts_offloaded_experts(self.network, key):
            raise InputError(f"The adapter {source!r} changes experts that are offloaded. Merge it first.")
        return key

    def use(self, adapter: str | None) -> None:
        if adapter == self._active:
            return
        if adapter is not None:
            self.network.enable_adapters()
            self.network.set_adapter(adapter)
        elif getattr(self.network, "peft_config", None):
            self.network.disable_adapters()
        self._active = adapter

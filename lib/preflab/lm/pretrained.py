"""Loading a Hugging Face model and its tokenizer, with short errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
import transformers
from safetensors import SafetensorError

from preflab.errors import InputError
from preflab.lm.spec import ModelSpec
from preflab.progress import is_headless

_SMALLER = "Use load_in_8bit or load_in_4bit, a smaller model, or a server."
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
    spec: ModelSpec, device: torch.device, dtype: torch.dtype, kind: Any = None, **options: Any
) -> Any:
    """A new copy of the model, without its adapter. `kind` is an auto class; by default one that writes."""
    config = load_config(spec.name)
    config.update(options)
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
        _check_room(spec, kind, config, device, dtype)
        extra = {"quantization_config": quantization} if quantization else {}
        return kind.from_pretrained(spec.name, config=config, dtype=dtype, device_map={"": device}, **extra)


def _check_room(spec: ModelSpec, kind: Any, config: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Before any weights are fetched, and because a CPU that runs out is killed without a word."""
    with torch.device("meta"):
        n_weights = kind.from_config(config).num_parameters()
    is_4bit = spec.load_in_4bit or hasattr(config, "quantization_config")
    needed = n_weights * (0.5 if is_4bit else 1 if spec.load_in_8bit else dtype.itemsize)
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"model {spec.name!r} needs {needed / 1e9:,.1f} GB, and {device} has {free / 1e9:,.1f} GB free. "
            + _SMALLER
        )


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

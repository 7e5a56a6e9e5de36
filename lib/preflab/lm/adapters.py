"""Making a language model trainable, with LoRA or in full, and saving what it learned."""

from pathlib import Path
from typing import Any

import peft
import torch

from preflab.errors import InputError
from preflab.lm.end_token import patch_trained_rows, save_end_tokens, trainable_row
from preflab.lm.pretrained import load_config, load_tokenizer, reading
from preflab.lm.spec import ModelSpec

# On a CPU plain attention has the faster backward pass, but its memory grows with the square of this.
MAX_EAGER_TOKENS = 256


def read_trainable(model: Any, lora_rank: int, **options: Any) -> tuple[ModelSpec, Any, Any]:
    """The spec, configuration and tokenizer of a model that can be trained here. No weights load."""
    spec = ModelSpec.read(model, **options)
    if spec.is_server:
        raise InputError("model must be a local model: one on a server cannot be trained.")
    if lora_rank == 0 and (spec.load_in_8bit or spec.load_in_4bit):
        raise InputError("Quantized weights cannot be trained. Set lora_rank above 0.")
    config = load_config(spec.name)
    if config.is_encoder_decoder:
        raise InputError(f"model {spec.name!r} is an encoder-decoder. Only causal models can be trained.")
    return spec, config, load_tokenizer(spec.name)


def load_adapter(network: Any, adapter: str, *, is_trainable: bool = False) -> Any:
    with reading(adapter):
        if Path(adapter).is_dir() and not Path(adapter, "adapter_model.safetensors").is_file():
            raise InputError(f"{adapter} has no adapter_model.safetensors.")
        # Left to choose, PEFT reads the file onto a GPU, wherever the model is.
        return peft.PeftModel.from_pretrained(network, adapter, is_trainable=is_trainable, torch_device="cpu")


def add_lora(network: Any, rank: int, alpha: float, task_type: str | None, token: int | None = None) -> Any:
    """A new adapter on every linear layer but the head, of which it has only the row of `token`.

    Its weights are fp32, and it changes nothing yet.
    """
    is_transposed = any(type(module).__name__ == "Conv1D" for module in network.modules())  # as in GPT-2
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=alpha,  # type: ignore[arg-type]
        target_modules="all-linear",
        task_type=task_type,
        fan_in_fan_out=is_transposed,
        trainable_token_indices=None if token is None else trainable_row(network, token),
    )
    return peft.get_peft_model(network, config)


def prepare_layers(network: Any, device: torch.device, longest: int) -> None:
    """For a network that runs in fp32 or under autocast, on up to `longest` tokens."""
    for module in network.modules():
        # PEFT casts each input to the adapter's fp32, which autocast then casts back.
        if hasattr(module, "cast_input_dtype_enabled"):
            module.cast_input_dtype_enabled = False
        # Or scoring would repack 4-bit weights for a kernel that passes no gradient.
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    patch_trained_rows(network)
    if device.type == "cpu" and longest <= MAX_EAGER_TOKENS:
        network.set_attn_implementation("eager")


def save_trained(network: Any, tokenizer: Any, folder: Path) -> None:
    if isinstance(network, peft.PeftModel):
        for config in network.peft_config.values():
            # PEFT keeps a set, whose order would give equal models different files.
            if isinstance(targets := getattr(config, "target_modules", None), set):
                vars(config)["target_modules"] = sorted(targets)
        # Left to decide about the embeddings, PEFT asks the model hub.
        network.save_pretrained(str(folder), selected_adapters=["default"], save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # an empty form
        save_end_tokens(network, tokenizer, folder)
    else:
        network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)

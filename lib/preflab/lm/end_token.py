"""Teaching a base model the token with which its chat template ends a reply.

Pretraining never saw that token, so its row of the head is all but equal to those of other unused tokens,
and no adapter below the head can tell them apart. The adapter then trains that row too, as one of PEFT's
"trainable tokens".
"""

from contextlib import nullcontext
from pathlib import Path
from types import MethodType
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from preflab.errors import InputError
from preflab.files import read_json, write_json

# The cosine of rows that are too alike. SmolLM2-135M has 0.9999, and 0.991 once it has learned to chat.
TWIN_SIMILARITY = 0.999
_FILE = "generation_config.json"


def end_tokens(network: Any) -> list[int]:
    tokens = network.generation_config.eos_token_id
    return [tokens] if isinstance(tokens, int) else list(tokens or [])


@torch.no_grad()
def is_untrained(network: Any, token: int) -> bool:
    """Whether the model does not end with that token, or its row is empty or has a twin."""
    head = network.get_output_embeddings().weight
    row = head[token].float()
    if token not in end_tokens(network) or not row.any():
        return True
    cosines = torch.cat([torch.cosine_similarity(rows.float(), row[None]) for rows in head.split(4096)])
    return int((cosines > TWIN_SIMILARITY).sum()) > 1


def trainable_row(network: Any, token: int) -> list[int] | dict[str, list[int]]:
    """For `trainable_token_indices`. A list means the embedding, and the head if that is tied to it."""
    head = network.get_output_embeddings()
    if head.weight is network.get_input_embeddings().weight:
        return [token]
    return {name: [token] for name, module in network.named_modules() if module is head}


def trains_head(network: Any) -> bool:
    return any(weight.requires_grad for weight in network.get_output_embeddings().parameters())


def save_end_tokens(network: Any, tokenizer: Any, folder: Path) -> None:
    """Beside an adapter, since its base model may stop at others."""
    tokens = {*end_tokens(network), tokenizer.eos_token_id} - {None}
    write_json(folder / _FILE, {"eos_token_id": sorted(tokens)})


def saved_end_tokens(adapter: str | None) -> list[int]:
    if adapter is None or not (path := Path(adapter, _FILE)).is_file():
        return []
    match read_json(path):
        case {"eos_token_id": int(token)}:
            return [token]
        case {"eos_token_id": list(tokens)} if all(isinstance(token, int) for token in tokens):
            return tokens
        case dict(settings) if settings.get("eos_token_id") is None:
            return []
    raise InputError(f"{path} must give eos_token_id as a token's number, or a list of them.")


def patch_trained_rows(network: Any) -> None:
    """PEFT copies the whole matrix at each call, which is slow, and goes around a device map's hooks."""
    for module in network.modules():
        if hasattr(module, "trainable_tokens_delta"):
            module.forward = MethodType(_with_trained_rows, module)


def _with_trained_rows(layer: Any, inputs: Tensor) -> Tensor:
    base, outputs = layer.base_layer, layer.base_layer(inputs)
    for name in () if layer.disable_adapters or layer.merged else layer.active_adapters:
        if name not in layer.trainable_tokens_delta:
            continue
        rows = layer.trainable_tokens_delta[name].to(outputs)
        tokens = torch.tensor(layer.token_indices[name], device=outputs.device)
        if isinstance(base, nn.Embedding):
            scale = layer._get_embed_scale()
            rows = rows if scale is None else rows * scale.to(rows)
            is_trained, place = (inputs.to(tokens)[..., None] == tokens).max(dim=-1)
            outputs = torch.where(is_trained[..., None], rows[place], outputs)
        else:
            with align_module_device(base) if base.bias is not None else nullcontext():
                bias = None if base.bias is None else base.bias[tokens].to(outputs)
            outputs[..., tokens] = nn.functional.linear(inputs.to(outputs), rows, bias)
    return outputs

"""The forward pass that TRL's trainers ask for, without the work that they do not use.

On a CPU, TRL scores the whole vocabulary at every position, prompts included. Everywhere, it reads
a pair's prompt twice, and a system prompt once for each row. benchmarks/plumbing.py measures the difference.
"""

from collections.abc import Callable
from functools import wraps
from types import MethodType
from typing import Any

import torch
from torch import Tensor
from transformers.models.mixtral.modeling_mixtral import load_balancing_loss_func
from trl.trainer.utils import FusedCausalLMOutput

IGNORED = -100
# These take any mask and any positions. With a sliding window or a recurrent state, others may not.
_SHARING_MODELS = ("llama", "gpt2")
MIN_TOKENS_SAVED = 128  # by reading a batch's common start once, which costs a pass of its own


def score_replies_only(network: Any, *, are_pairs: bool = False, temperature: float = 1.0) -> None:
    """Replace the head that TRL has put on `network`. With `are_pairs`, row i and row i + n/2 are a pair."""
    theirs = network.forward
    can_share = network.config.model_type in _SHARING_MODELS

    @wraps(type(network).forward)  # `generate` reads the signature
    def forward(_: Any, *args: Any, fused_lm_head: bool = False, **inputs: Any) -> Any:
        if not fused_lm_head:
            return theirs(*args, **inputs)
        ids, mask, labels = inputs["input_ids"], inputs.get("attention_mask"), inputs["labels"][:, 1:]
        mask = torch.ones_like(ids) if mask is None else mask
        is_reply = labels != IGNORED
        if are_pairs and can_share:
            packed, wanted = _share_prompts(ids, mask, is_reply, network.dtype)
        else:
            # TRL gives no positions for left-padded rows, which misleads models with absolute ones.
            positions = (mask.cumsum(1) - 1).clamp(min=0)
            packed = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
            wanted = is_reply.nonzero(as_tuple=True)
        if can_share and not network.is_activation_checkpointing:  # which does without a KV cache
            is_common = ((ids == ids[0]) & mask.bool())[:, :-1] & ~is_reply
            packed, wanted = _share_start(network, packed, wanted, int(is_common.all(0).cumprod(0).sum()))
        routing = {"output_router_logits": True} if inputs.get("output_router_logits") else {}
        output = _output_at(wanted, network, lambda: theirs(**packed, **routing, use_cache=False))
        aux_loss = _balancing_loss(output, network.config, mask) if routing else None
        return _summarize(output.logits[0].float() / temperature, labels, is_reply, aux_loss)

    network.forward = MethodType(forward, network)


def _share_prompts(
    ids: Tensor, mask: Tensor, is_reply: Tensor, dtype: torch.dtype
) -> tuple[dict[str, Tensor], tuple[Tensor, ...]]:
    """A row for each right-padded pair: the prompt, then both replies, which cannot see each other.

    Also returns where in those rows each reply token is predicted, in the order of `is_reply`.
    """
    n_pairs, width = len(ids) // 2, ids.shape[1] - 1
    # Each pair's rows side by side, less what predicts nothing and less the second copy of the prompt.
    is_kept = torch.cat([mask[:n_pairs, 1:].bool(), is_reply[n_pairs:]], dim=1)
    source = (~is_kept).to(torch.uint8).argsort(dim=1, stable=True)[:, : int(is_kept.sum(1).max())]
    is_chosen = torch.cat([is_reply[:n_pairs], torch.zeros_like(is_reply[n_pairs:])], dim=1).gather(1, source)
    is_hidden = (source >= width)[:, :, None] & is_chosen[:, None, :]
    is_hidden |= torch.ones_like(is_hidden[0]).triu(1)
    packed = {
        "input_ids": torch.cat(ids[:, :-1].chunk(2), dim=1).gather(1, source),
        "position_ids": source % width,
        "attention_mask": is_hidden[:, None].to(dtype) * torch.finfo(dtype).min,
    }
    places = torch.cat((is_kept.cumsum(1) - 1).chunk(2, dim=1))
    return packed, (is_reply.nonzero()[:, 0] % n_pairs, places[is_reply])


def _share_start(
    network: Any, packed: dict[str, Any], wanted: tuple[Tensor, ...], n_tokens: int
) -> tuple[dict[str, Any], tuple[Tensor, ...]]:
    """The first `n_tokens`, which all rows have, go into a KV cache through which gradients flow."""
    ids, mask = packed["input_ids"], packed["attention_mask"]
    if n_tokens * (len(ids) - 1) < MIN_TOKENS_SAVED:
        return packed, wanted
    cache = network.base_model(input_ids=ids[:1, :n_tokens], use_cache=True).cache
    cache.batch_repeat_interleave(len(ids))
    rest = {name: packed[name][:, n_tokens:] for name in ("input_ids", "position_ids")}
    rest |= {"attention_mask": mask if mask.ndim == 2 else mask[:, :, n_tokens:], "cache": cache}
    return rest, (wanted[0], wanted[1] - n_tokens)


def _output_at(wanted: tuple[Tensor, ...], network: Any, run: Callable[[], Any]) -> Any:
    """Through a hook, so that what the model does after its head, such as capping, still happens."""

    def pick(_: Any, inputs: tuple[Tensor, ...]) -> Tensor:
        return inputs[0][tuple(x.to(inputs[0].device) for x in wanted)][None]  # the last layer's device

    with network.get_output_embeddings().register_forward_pre_hook(pick):
        return run()


def _balancing_loss(output: Any, config: Any, mask: Tensor) -> Tensor:
    """Of a mixture of experts, over all tokens but padding. As in TRL, every family gets Mixtral's."""
    if not (routers := output.get("router_logits")):
        return torch.zeros((), device=mask.device)
    n_experts, n_chosen = routers[0].shape[-1], config.get_text_config().num_experts_per_tok
    return torch.as_tensor(load_balancing_loss_func(routers, n_experts, n_chosen, mask), device=mask.device)


def _summarize(
    logits: Tensor, labels: Tensor, is_reply: Tensor, aux_loss: Tensor | None
) -> FusedCausalLMOutput:
    log_probs = logits.new_zeros(is_reply.shape)
    log_probs[is_reply] = -torch.nn.functional.cross_entropy(logits, labels[is_reply], reduction="none")
    unused = torch.zeros_like(log_probs)  # TRL only logs these, and we do not report them
    return FusedCausalLMOutput(
        loss=-log_probs.sum() / is_reply.sum(),
        log_probs=log_probs,
        entropy=unused,
        mean_logits=unused,
        is_top1=unused.bool(),
        label_mask=is_reply,
        aux_loss=aux_loss,
    )

"""Sampling many attempts at each prompt."""

from collections.abc import Sequence
from typing import Any

import torch

TOP_K, TOP_P = 50, 0.95


@torch.no_grad()
def sample_attempts(
    network: Any,
    prompts: Sequence[list[int]],
    uniforms: torch.Tensor,
    end_id: int,
    temperature: float,
) -> list[list[int]]:
    """The tokens of each attempt, with its end token if it got that far.

    `uniforms` has a random number for each prompt, attempt and new token. Attempts that have so far written
    the same share one row of the batch, and finished ones leave it, which `generate` does not do.
    """
    device, (n_prompts, n_attempts, n_new) = network.device, uniforms.shape
    uniforms = uniforms.flatten(0, 1).to(device)
    width = max(map(len, prompts))
    tokens = torch.tensor([[end_id] * (width - len(prompt)) + prompt for prompt in prompts], device=device)
    mask = torch.tensor(
        [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts], device=device
    )
    written = torch.full((n_prompts * n_attempts, n_new), -1, device=device)
    active = torch.arange(n_prompts * n_attempts, device=device)
    rows, cache = active // n_attempts, None
    for position in range(n_new):
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        output = network(
            input_ids=tokens,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        chosen = _pick(output.logits[:, -1].float() / temperature, rows, uniforms[active, position])
        written[active, position] = chosen
        going = chosen != end_id
        if not going.any():
            break
        n_words = output.logits.shape[-1]
        branches, rows = torch.unique((rows * n_words + chosen)[going], return_inverse=True)
        active, parents, tokens = active[going], branches // n_words, (branches % n_words)[:, None]
        cache = output.past_key_values
        cache.reorder_cache(parents)
        mask = torch.nn.functional.pad(mask[parents], (0, 1), value=1)
    return [[token for token in attempt if token >= 0] for attempt in written.tolist()]


def _pick(logits: torch.Tensor, rows: torch.Tensor, uniforms: torch.Tensor) -> torch.Tensor:
    best, words = logits.topk(min(TOP_K, logits.shape[1]))
    chances = best.softmax(1)
    totals = (chances * (chances.cumsum(1) - chances < TOP_P)).cumsum(1)[rows]
    return words[rows, (totals < uniforms[:, None] * totals[:, -1:]).sum(1)]

"""Sampling many attempts at each prompt."""

from collections.abc import Sequence
from typing import Any

import torch

from preflab.lm.kv_cache import Reader
from preflab.lm.token_sampler import sample_tokens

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
    written = torch.full((n_prompts * n_attempts, n_new), -1, device=device)
    active = torch.arange(n_prompts * n_attempts, device=device)
    row_of = active // n_attempts
    rows, logits = Reader(network, end_id).read(list(prompts))
    n_words = logits.shape[1]
    for position in range(n_new):
        chosen = sample_tokens(logits, uniforms[active, position], temperature, TOP_P, TOP_K, row_of)
        written[active, position] = chosen
        going = chosen != end_id
        if not going.any() or position == n_new - 1:
            break
        branches, row_of = torch.unique((row_of * n_words + chosen)[going], return_inverse=True)
        rows, order = rows.branch((branches // n_words).tolist())
        active, row_of = active[going], torch.tensor(order, device=device).argsort()[row_of]
        logits = rows.feed((branches[order] % n_words)[:, None], 1)[:, 0]
    return [[token for token in attempt if token >= 0] for attempt in written.tolist()]

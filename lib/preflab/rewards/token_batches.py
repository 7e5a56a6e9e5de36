"""Running a frozen Hugging Face model over many tokenized texts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from preflab.progress import progress

TOKENS_PER_BATCH = 4096


def context_of(tokenizer: Any, config: Any) -> int:
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    return min(tokenizer.model_max_length, positions or tokenizer.model_max_length)


def like_lengths(lengths: Sequence[int], description: str) -> Iterator[list[int]]:
    """Batches of indices that need little padding, with a progress bar."""
    waiting = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    with progress(None, description, total=len(lengths)) as bar:
        while waiting:
            size = max(TOKENS_PER_BATCH // max(lengths[waiting[0]], 1), 1)
            batch, waiting = waiting[:size], waiting[size:]
            yield batch
            bar.update(len(batch))


@torch.no_grad()
def in_batches(
    tokenizer: Any, rows: Sequence[Any], device: torch.device, read: Callable[[Any], Tensor]
) -> Tensor:
    """What `read` gives for each of the tokenizer's `rows`, in fp32 on the CPU."""
    found: dict[int, Tensor] = {}
    for batch in like_lengths([len(row["input_ids"]) for row in rows], "Reading texts"):
        padded = tokenizer.pad([rows[x] for x in batch], padding_side="right", return_tensors="pt")
        found |= zip(batch, read(padded.to(device)).float().cpu(), strict=True)
    return torch.stack([found[index] for index in range(len(rows))])

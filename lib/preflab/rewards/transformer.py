"""An ensemble of Uni-RLHF's one-layer transformers, after Kim et al. (2023, arXiv 2303.00957).

States and actions are tokens in turn. Each action's token gives a value, and the variants weigh it:

1. by the attention that the steps pay to it, where tokens see only the past;
2. by a softmax over the steps;
3. not at all.

The original scores whole chunks, so a step's reward depends on where its chunk starts and on what comes
after it. Here each step is the last of a window of its own, for the layer and again for the weights. With
one layer that takes one query for each step. `chunk_length` brings the original's chunks back.
"""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.nn.functional import pad

from preflab.errors import InputError
from preflab.nn.devices import seeded
from preflab.rewards.step_reward import StepReward, Steps

N_ATTENTION_HEADS = 4


class TransformerReward(StepReward):
    kind = "transformer reward model"
    options = ("hidden_sizes", "variant", "context", "chunk_length", "dropout")
    learning_rate = 3e-3

    def __init__(self, *spaces: Space, hidden_sizes: Sequence[int], seed: int = 0, **settings: Any) -> None:
        super().__init__(*spaces, hidden_sizes=list(hidden_sizes), **settings)
        if not hidden_sizes or hidden_sizes[0] < 1 or hidden_sizes[0] % N_ATTENTION_HEADS:
            raise InputError(
                f"hidden_sizes must start with a transformer's width, a multiple of 4, not {hidden_sizes}."
            )
        variant, context = settings["variant"], settings["context"]
        self.history = None if settings["chunk_length"] else (context - 1) * (1 if variant == 3 else 2)
        widths = [self.n_observed, self.n_inputs - self.n_observed]
        with seeded(seed):
            self.members = nn.ModuleList(
                Member(widths, hidden_sizes[0], len(self.heads), variant, settings["dropout"])
                for _ in range(settings["ensemble_size"])
            )

    def network(self, steps: Steps) -> Tensor:
        members: Any = self.members
        if length := self.settings["chunk_length"]:
            return torch.stack([own.in_chunks(steps.vectors, steps.ages % length) for own in members])
        return torch.stack(
            [own.in_windows(steps.vectors, steps.ages, self.settings["context"]) for own in members]
        )


class Member(nn.Module):
    def __init__(
        self, input_widths: list[int], width: int, n_heads: int, variant: int, dropout: float
    ) -> None:
        super().__init__()
        self.input_widths, self.width, self.variant = input_widths, width, variant
        self.embeddings = nn.ModuleList(
            nn.Sequential(nn.Linear(n, width), nn.LayerNorm(width)) for n in input_widths
        )
        self.layer = nn.TransformerEncoderLayer(
            width, N_ATTENTION_HEADS, 4 * width, dropout, batch_first=True
        )
        self.value = nn.Linear(width, n_heads)
        nn.init.normal_(self.value.weight, std=0.1 / width**0.5)  # a segment sums many values
        self.hints = None if variant == 3 else nn.Linear(width, 2 * width if variant == 1 else 1)

    def in_windows(self, vectors: Tensor, ages: Tensor, size: int) -> Tensor:
        """Steps come in order, each right after those of its episode that it reads."""
        is_real = torch.arange(size - 1, -1, -1, device=ages.device) <= ages[:, None]
        embedded, positions, layer = self._embed(vectors), self._positions(size), self.layer
        tokens = (_windows(embedded, size) + positions).flatten(1, 2)
        last = embedded[:, -1] + positions[-1]
        attended = _attend(layer.self_attn, last, tokens, is_real.repeat_interleave(2, dim=1))
        states = layer.norm1(last + layer.dropout1(attended))
        fed = layer.linear2(layer.dropout(layer.linear1(states).relu()))
        states = layer.norm2(states + layer.dropout2(fed))
        if self.hints is None:
            return self.value(states)
        return self.value(states) * self._weights(_windows(self.hints(states), size), is_real)[:, -1:]

    def in_chunks(self, vectors: Tensor, places: Tensor) -> Tensor:
        """A chunk starts wherever `places` is 0."""
        chunks, length = (places == 0).cumsum(dim=0) - 1, int(places.max()) + 1
        embedded = self._embed(vectors)
        grid = embedded.new_zeros(int(chunks[-1]) + 1, length, *embedded.shape[1:]).index_put(
            (chunks, places), embedded
        )
        is_real = torch.arange(length, device=places.device) < chunks.bincount()[:, None]
        future = is_real.new_ones(2 * length, 2 * length).triu(1) if self.variant == 1 else None
        tokens = (grid + self._positions(length)).flatten(1, 2)
        states = self.layer(tokens, future, ~is_real.repeat_interleave(2, dim=1))[:, 1::2]
        weights = 1 if self.hints is None else self._weights(self.hints(states), is_real)[..., None]
        return (self.value(states) * weights)[chunks, places]

    def _embed(self, vectors: Tensor) -> Tensor:
        parts = zip(self.embeddings, vectors.split(self.input_widths, dim=1), strict=True)
        return torch.stack([embed(part) for embed, part in parts], dim=1)

    def _positions(self, n_steps: int) -> Tensor:
        """As (steps, 1, width), since a state and its action share a position."""
        device = self.value.weight.device
        exponents = torch.arange(0, self.width, 2, device=device) / self.width
        angles = torch.arange(n_steps, device=device)[:, None] / 10_000**exponents
        return torch.cat([angles.sin(), angles.cos()], dim=1)[:, None]

    def _weights(self, hints: Tensor, is_real: Tensor) -> Tensor:
        """For each step of each group. They average 1, so that a group's length does not scale rewards."""
        if self.variant == 2:
            shares = hints[..., 0].masked_fill(~is_real, -torch.inf).softmax(dim=1)
            return shares * is_real.sum(1, keepdim=True)
        queries, keys = hints.chunk(2, dim=2)
        scores = (queries @ keys.mT / self.width**0.5).masked_fill(~is_real[:, None], -torch.inf)
        return (scores.softmax(dim=2) * is_real[..., None]).sum(dim=1)


def _attend(attention: nn.MultiheadAttention, last: Tensor, tokens: Tensor, is_real: Tensor) -> Tensor:
    """`attention` for one query in each row of `tokens`.

    The keys' weights are applied to the query and the values' to the mixture, so no token is projected.
    """
    to_query, to_key, to_value = attention.in_proj_weight.view(3, attention.num_heads, attention.head_dim, -1)
    query_bias, _, value_bias = attention.in_proj_bias.view(3, attention.num_heads, -1)
    queries = (torch.einsum("rw,hdw->rhd", last, to_query) + query_bias) / attention.head_dim**0.5
    scores = torch.einsum("rhd,hdw->rhw", queries, to_key).contiguous() @ tokens.mT
    shares = scores.masked_fill(~is_real[:, None], -torch.inf).softmax(dim=2)
    shares = nn.functional.dropout(shares, attention.dropout, attention.training)
    values = torch.einsum("rhw,hdw->rhd", shares @ tokens, to_value) + shares.sum(2, True) * value_bias
    return attention.out_proj(values.flatten(1))


def _windows(rows: Tensor, size: int) -> Tensor:
    """For each row, the `size` rows that end with it, as (rows, size, ...)."""
    padded = pad(rows, [0, 0] * (rows.ndim - 1) + [size - 1, 0])
    places = torch.arange(len(rows), device=rows.device)[:, None] + torch.arange(size, device=rows.device)
    return padded.index_select(0, places.flatten()).unflatten(0, places.shape)

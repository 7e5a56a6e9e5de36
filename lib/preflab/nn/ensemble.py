"""Several MLPs of one shape as a single network: an ensemble, or twin critics."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from preflab.errors import InputError

MAX_NARROW_OUTPUTS = 8


class _NarrowLayer(torch.autograd.Function):
    """`baddbmm` for few outputs. On a CPU its products are several times faster when transposed."""

    generate_vmap_rule = True

    @staticmethod
    def forward(bias: Tensor, inputs: Tensor, weight: Tensor) -> Tensor:
        return torch.baddbmm(bias.mT, weight.mT, inputs.mT).mT.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def setup_context(context: Any, given: tuple[Tensor, ...], _: Tensor) -> None:
        context.save_for_backward(*given[1:])

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, ...]:
        inputs, weight = context.saved_tensors
        by_inputs = slope * weight.mT if weight.shape[2] == 1 else slope.bmm(weight.mT)
        return slope.sum(dim=1, keepdim=True), by_inputs, slope.mT.bmm(inputs).mT


class StackedMLP(nn.Module):
    """`n_members` independent MLPs, run as one batched matrix product for each layer."""

    def __init__(
        self, n_members: int, sizes: Sequence[int], generator: torch.Generator, leak: float = 0.0
    ) -> None:
        super().__init__()
        if min(sizes) < 1:
            raise InputError(f"hidden_sizes must all be at least 1, not {list(sizes[1:-1])}.")
        self.leak = leak
        self.compute_dtype = torch.float32
        self.layers: list[tuple[nn.Parameter, nn.Parameter]] = []
        for index, (n_in, n_out) in enumerate(pairwise(sizes)):
            # Initialised as nn.Linear is.
            weight, bias = (
                nn.Parameter(torch.empty(shape).uniform_(-(n_in**-0.5), n_in**-0.5, generator=generator))
                for shape in [(n_members, n_in, n_out), (n_members, 1, n_out)]
            )
            self.register_parameter(f"weight{index}", weight)
            self.register_parameter(f"bias{index}", bias)
            self.layers.append((weight, bias))

    def forward(self, inputs: Tensor, dropout: float = 0.0) -> Tensor:
        """(batch, in) for all members, or (members, batch, in), to (members, batch, out)."""
        return self._run(inputs, self.layers, dropout)

    def frozen(self, inputs: Tensor, n_members: int | None = None) -> Tensor:
        """The first members' outputs, whose gradients reach the inputs but not the weights."""
        return self._run(inputs, [(w.detach()[:n_members], b.detach()[:n_members]) for w, b in self.layers])

    def _run(self, inputs: Tensor, layers: Sequence[tuple[Tensor, Tensor]], dropout: float = 0.0) -> Tensor:
        dtype = self.compute_dtype
        *hidden_layers, (last_weight, last_bias) = layers
        hidden = inputs.to(dtype).expand(len(last_weight), -1, -1)
        for weight, bias in hidden_layers:
            hidden = torch.baddbmm(bias.to(dtype), hidden, weight.to(dtype))
            hidden = nn.functional.leaky_relu_(hidden, self.leak) if self.leak else hidden.relu_()
            hidden = nn.functional.dropout(hidden, dropout) if dropout else hidden
        # Always fp32: in bf16 a value near 100 moves in steps of 0.5, which would drown an advantage.
        last_layer = _NarrowLayer.apply if last_weight.shape[2] <= MAX_NARROW_OUTPUTS else torch.baddbmm
        return last_layer(last_bias, hidden.float(), last_weight)

    @torch.no_grad()
    def follow(self, source: "StackedMLP", rate: float | Tensor) -> None:
        """Move that share of the way to `source`, as a target network does."""
        for own_layer, layer in zip(self.layers, source.layers, strict=True):
            for own, other in zip(own_layer, layer, strict=True):
                own.lerp_(other, rate)

    @torch.no_grad()
    def orthogonalize(self, generator: torch.Generator) -> None:
        """Orthogonal first weights, with small ones in the last layer."""
        for index, (weight, bias) in enumerate(self.layers, 1):
            for member in weight:
                nn.init.orthogonal_(member, 0.01 if index == len(self.layers) else 2**0.5, generator)
            bias.zero_()

"""Several MLPs of one shape as a single network: an ensemble, or twin critics."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from preflab.errors import InputError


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

    def forward(self, inputs: Tensor) -> Tensor:
        """(batch, in) for all members, or (members, batch, in), to (members, batch, out)."""
        stacked = inputs.to(self.compute_dtype).expand(len(self.layers[0][0]), -1, -1)
        return _Pass.apply(stacked, self.leak, *chain.from_iterable(self.layers))


class _Pass(torch.autograd.Function):
    """The whole network as one node, with a backward pass that reuses its buffers.

    Autograd's own allocates twice as much, and takes a slow path through a layer with one output.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, leak: float, *parameters: Tensor) -> Tensor:
        weights, biases = [weight.to(inputs.dtype) for weight in parameters[::2]], parameters[1::2]
        activations = [inputs]
        for weight, bias in zip(weights[:-1], biases, strict=False):
            hidden = torch.bmm(activations[-1], weight).add_(bias.to(inputs.dtype))
            activations.append(nn.functional.leaky_relu_(hidden, leak) if leak else hidden.relu_())
        ctx.leak = leak
        ctx.save_for_backward(*activations, *weights)
        # Always fp32: in bf16 a value near 100 moves in steps of 0.5, which would drown an advantage.
        return torch.bmm(parameters[-2].mT, activations[-1].float().mT).mT + biases[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        activations, weights = saved[: len(saved) // 2], saved[len(saved) // 2 :]
        gradient, found = gradient.to(weights[0].dtype), []
        for layer in reversed(range(len(weights))):
            below, weight = activations[layer], weights[layer]
            is_scalar = weight.shape[2] == 1
            for_weight = torch.bmm(gradient.mT, below).mT if is_scalar else torch.bmm(below.mT, gradient)
            found += [gradient.sum(dim=1, keepdim=True).float(), for_weight.float()]
            if layer or ctx.needs_input_grad[0]:
                gradient = gradient * weight.mT if is_scalar else torch.bmm(gradient, weight.mT)
            if layer and ctx.leak:
                torch.ops.aten.leaky_relu_backward(gradient, below, ctx.leak, True, grad_input=gradient)
            elif layer:
                torch.ops.aten.threshold_backward(gradient, below, 0, grad_input=gradient)
        return gradient if ctx.needs_input_grad[0] else None, None, *reversed(found)

"""Adam as one call to torch's fused kernel.

torch.optim's wrapper costs as much as a small network's forward pass, and seconds to import.
"""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


class Adam(nn.Module):
    """AdamW with torch's defaults. Its moments are buffers, so `state_dict` saves them."""

    count: Tensor

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0) -> None:
        super().__init__()
        self.trained = [parameter for parameter in parameters if parameter.requires_grad]
        self.weight_decay = weight_decay
        self.means = [torch.zeros_like(parameter) for parameter in self.trained]
        self.squares = [torch.zeros_like(parameter) for parameter in self.trained]
        for index, moment in enumerate(self.means + self.squares):
            self.register_buffer(f"moment{index}", moment)
        self.register_buffer("count", torch.zeros((), device=self.trained[0].device))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None], learning_rate: float | Tensor) -> None:
        """`gradients` are those of `self.trained`, in order. Without any, nothing moves."""
        if all(gradient is None for gradient in gradients):
            return
        self.count.add_(1)
        pairs = zip(self.trained, gradients, strict=True)
        torch._fused_adamw_(
            self.trained,
            [torch.zeros_like(weight) if own is None else own.contiguous() for weight, own in pairs],
            self.means,
            self.squares,
            [],
            [self.count] * len(self.trained),
            lr=learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


def cosine_decay(step: int, n_steps: int) -> float:
    return (1 + math.cos(math.pi * step / n_steps)) / 2

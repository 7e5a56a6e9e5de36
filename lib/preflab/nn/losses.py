"""Preference losses, for rewards, for fine-tuning and for policies alike.

`left` and `right` are scores, with the pairs along the last axis. `preference` has their shape, and is the
probability that left is better. A loss gives one value for each pair.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from preflab.errors import InputError
from preflab.protocols import Part, check_call, find_part, name_of

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
LOSSES = {name: f"preflab.nn:{name}" for name in ("bradley_terry", "ipo", "hinge")}


def bradley_terry(left: Tensor, right: Tensor, preference: Tensor) -> Tensor:
    """Left wins with probability sigmoid(left - right) (Bradley and Terry, 1952)."""
    return binary_cross_entropy_with_logits(left - right, preference, reduction="none")


def ipo(left: Tensor, right: Tensor, preference: Tensor) -> Tensor:
    """The winner should lead by one half, and by no more (Azar et al., 2023)."""
    lead = left - right
    return preference * (lead - 0.5).square() + (1 - preference) * (lead + 0.5).square()


def hinge(left: Tensor, right: Tensor, preference: Tensor) -> Tensor:
    """The winner should lead by one or more (Zhao et al., 2023)."""
    lead = left - right
    return preference * (1 - lead).relu() + (1 - preference) * (1 + lead).relu()


def pick_loss(loss: Part, *leading_axes: int) -> Loss:
    """The function, after a trial on seven made-up pairs."""
    function, what, shape = find_part("loss", loss, LOSSES), f"loss {name_of(loss)}", (*leading_axes, 7)
    if isinstance(function, type):
        raise InputError(f"{what} is a class. Give a function, or an instance of that class.")
    check_call(what, function, "left", "right", "preference")
    left, preference = torch.linspace(-2, 3, 7).expand(shape).clone(), torch.ones(shape)
    wanted = f"From left, right and preference of shape {shape}, {what} must give a tensor of that shape"
    try:
        with torch.enable_grad():
            values = function(left.requires_grad_(), torch.full(shape, 0.25, requires_grad=True), preference)
    except Exception as error:
        raise InputError(f"{wanted}. It raised {type(error).__name__}: {error}") from error
    if not torch.is_tensor(values) or values.shape != shape:
        found = f"shape {tuple(values.shape)}" if torch.is_tensor(values) else type(values).__name__
        raise InputError(f"{wanted}, with one value for each pair. It gave {found}.")
    if not values.requires_grad:
        raise InputError(f"{what} has no gradient. Compute it from left and right with torch's operations.")
    return function

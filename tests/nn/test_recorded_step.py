"""A recorded step against the same step called each time."""

import numpy as np
import pytest
import torch

from preflab import InputError
from preflab.nn.recorded_step import RecordedStep

CPU = torch.device("cpu")


def descent(state):
    """It has views, noise, constants, plain numbers, a buffer filled in place, and a result nobody reads."""
    weights, inputs = state["weights"], state["inputs"]
    hidden = torch.nn.functional.dropout((inputs @ weights).tanh(), 0.2) + torch.ones(3)
    total = torch.tensor([0.0, 1.0, 2.0])
    total[1:] += hidden.max(dim=0).values[:2]
    loss = (hidden.T.reshape(-1).square().mean() + total.sum()) * torch.tensor(0.5)
    (gradient,) = torch.autograd.grad(loss, weights)
    torch.rand(2)
    with torch.no_grad():
        weights -= 0.1 * gradient.to(torch.bfloat16)
        state["seen"].copy_(total * 0.1 + (total.bfloat16() * 0.1).float() + total.long() * 0.1 - 0.3)
        state["seen"].add_(0.7, alpha=3).mul_(1.1)


def test_it_has_the_effect_of_the_step_to_the_last_bit_and_calls_it_once():
    def after_ten(wrap):
        torch.manual_seed(0)
        state = {"weights": torch.randn(4, 3).requires_grad_(), "inputs": torch.zeros(5, 4)}
        state["seen"], calls = torch.zeros(3), []
        step = wrap(lambda: calls.append(descent(state)))
        for _ in range(10):
            state["inputs"].normal_()
            step()
        return state, len(calls)

    (plain, _), (recorded, n_calls) = after_ten(lambda step: step), after_ten(lambda x: RecordedStep(CPU, x))
    torch.testing.assert_close(recorded, plain, atol=0, rtol=0)
    assert n_calls == 1


@pytest.mark.parametrize(
    "read",
    [lambda x: x.sum().item(), lambda x: bool(x[0] > 0), torch.nonzero, torch.Tensor.tolist, np.asarray],
)
def test_a_step_that_reads_its_values_is_refused(read):
    with pytest.raises(InputError, match="must not depend on its tensors' values"):
        RecordedStep(CPU, lambda: read(torch.ones(2)))()

import math

import pytest
import torch

from preflab import InputError
from preflab.nn import bradley_terry, hinge, ipo
from preflab.nn.losses import pick_loss

LEFT, RIGHT, PREFERENCE = torch.tensor([[2.0, 0.0, 1.0], [0.0, 0.5, 1.0], [1.0, 1.0, 0.5]])


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (bradley_terry, [math.log(1 + math.exp(-2)), math.log(1 + math.exp(0.5)), math.log(2)]),
        (ipo, [2.25, 1.0, 0.25]),
        (hinge, [0.0, 1.5, 1.0]),
    ],
)
def test_known_values_whichever_side_is_left(loss, expected):
    assert pick_loss(loss.__name__, 3) is loss
    assert loss(LEFT, RIGHT, PREFERENCE).tolist() == pytest.approx(expected)
    assert loss(RIGHT, LEFT, 1 - PREFERENCE).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("hing", "Did you mean 'hinge'"),
        ("own_parts:nothing", "Cannot load"),
        (lambda left, right: left, r"must take \(left, right, preference\)"),
        (lambda left, right, p: (left - right).mean(), r"shape \(3, 7\).*It gave shape \(\)"),
        (lambda left, right, p: left @ right, "It raised RuntimeError"),
        (lambda left, right, p: (left > right).float(), "no gradient"),
        (3, "must take"),
    ],
)
def test_a_wrong_loss_is_told_what_was_expected(loss, message):
    with pytest.raises(InputError, match=message):
        pick_loss(loss, 3)

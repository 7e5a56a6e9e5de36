import os
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import settings

from preflab.data import Episode, Episodes

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def make_episodes():
    """Random episodes whose reward is the first observation minus the first action. Odd ones time out."""

    def make(n_episodes=20, length=30, seed=0):
        rng = np.random.default_rng(seed)
        is_last = np.arange(length) == length - 1
        episodes = []
        for index in range(n_episodes):
            observations = rng.normal(size=(length + 1, 3)).astype(np.float32)
            actions = rng.uniform(-1, 1, size=(length, 2)).astype(np.float32)
            episodes.append(
                Episode(
                    observations=observations,
                    actions=actions,
                    rewards=(observations[:-1, 0] - actions[:, 0]).astype(np.float64),
                    terminations=is_last & (index % 2 == 0),
                    truncations=is_last & (index % 2 == 1),
                    seed=index,
                )
            )
        return Episodes(episodes, spaces.Box(-np.inf, np.inf, (3,)), spaces.Box(-1, 1, (2,)))

    return make


def _member_pairs(stack, index, network, part):
    """The matching `data` or `grad` of one member of a StackedMLP and of a plain network."""
    linears = [layer for layer in network if hasattr(layer, "weight")]
    for (weight, bias), linear in zip(stack.layers, linears, strict=True):
        # IQL's V is stacked with the critics, and has unused rows for the action.
        yield getattr(weight, part)[index, : linear.in_features].T, getattr(linear.weight, part)
        yield getattr(bias, part)[index, 0], getattr(linear.bias, part)


@pytest.fixture
def copy_member():
    def copy(stack, index, network):
        for ours, theirs in _member_pairs(stack, index, network, "data"):
            theirs.copy_(ours)

    return copy


@pytest.fixture
def assert_same_member():
    def check(stack, index, network, part):
        for ours, theirs in _member_pairs(stack, index, network, part):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)

    return check

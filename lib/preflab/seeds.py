"""Independent random streams from one seed."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, such as `("reset", 3)`, that is unrelated to those for others."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def stream(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))

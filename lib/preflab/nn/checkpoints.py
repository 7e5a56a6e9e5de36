"""The loop that every learner resumes by: rounds of training, with checkpoints between them."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from preflab import compat
from preflab.data.episodes.trees import leaves
from preflab.errors import InputError
from preflab.files import atomic, check_version
from preflab.nn.devices import seeded
from preflab.progress import progress
from preflab.seeds import derive_seed

VERSION = 2
CHECKPOINT_SECONDS = 30.0


class ResumableLoop:
    """Making one restores the `parts`, which have `state_dict`, and the `history` that the caller fills."""

    def __init__(self, checkpoint: Path | None, **parts: Any) -> None:
        self._checkpoint, self._parts = checkpoint, parts
        self.done = 0
        self.history: list[Any] = []
        if checkpoint and checkpoint.exists():
            saved = compat.upgrade_checkpoint(torch.load(checkpoint, weights_only=True, map_location="cpu"))
            check_version(saved["version"], VERSION, checkpoint)
            self.done, self.history = saved["done"], saved["history"]
            for name, part in parts.items():
                part.load_state_dict(saved[name])

    def rounds(
        self, stops: Sequence[int], unit: str, seed: int, purpose: str = "noise", every: float = math.inf
    ) -> Iterator[tuple[int, int]]:
        """The start and stop, counted in `unit`, of each round that is left.

        torch is seeded anew for each round, so a checkpoint needs no random state. One is saved after
        `every` units or half a minute, and at the end.
        """
        saved_done, saved_at = self.done, time.monotonic()
        with progress(None, unit, total=stops[-1], initial=self.done, leave=False) as self._bar:
            for start, stop in pairwise([self.done, *(stop for stop in stops if stop > self.done)]):
                self._shown = start
                with seeded(derive_seed(seed, purpose, start)):
                    yield start, stop
                self.done = stop
                self.advance(stop - self._shown)
                is_due = stop - saved_done >= every or time.monotonic() - saved_at >= CHECKPOINT_SECONDS
                if self._checkpoint and (is_due or stop == stops[-1]):
                    self._save(self._checkpoint)
                    saved_done, saved_at = stop, time.monotonic()

    def advance(self, count: int = 1) -> None:
        """Move the progress bar within a long round."""
        self._shown += count
        self._bar.update(count)

    def _save(self, path: Path) -> None:
        """Unless the weights are not finite, so that the last good checkpoint survives."""
        state = {name: part.state_dict() for name, part in self._parts.items()}
        check_finite(sum(x.sum().item() for x in leaves(state) if torch.is_tensor(x)), "in the weights")
        with atomic(path) as partial, partial.open("wb") as file:
            torch.save({"version": VERSION, "done": self.done, "history": self.history, **state}, file)


def check_finite(loss: float, where: str) -> None:
    if not math.isfinite(loss):
        raise InputError(f"The loss became {loss} {where}. Lower learning_rate, or rescale the data.")

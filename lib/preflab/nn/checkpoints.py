"""The loop that every learner resumes by: rounds of training, with checkpoints between them."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from preflab import compat
from preflab.data.episodes.trees import leaves
from preflab.errors import InputError, first_few
from preflab.files import atomic, check_version
from preflab.nn.devices import seeded
from preflab.progress import LiveCurves, progress, tell_start
from preflab.runs.folder import canonical
from preflab.runs.parameters import to_json
from preflab.seeds import derive_seed

VERSION = 2
CHECKPOINT_SECONDS = 30.0


class ResumableLoop:
    """Making one restores the `parts`, which have `state_dict`, and the `history` that the caller fills.

    `made_of` names the configuration and the arrays that are learned from. Another's checkpoint is not used.
    """

    def __init__(
        self, checkpoint: Path | None, made_of: Mapping[str, Any] | None = None, **parts: Any
    ) -> None:
        self._checkpoint, self._parts = checkpoint, parts
        self._made_of = _outline(made_of or {}) if checkpoint else {}
        self.done, self._changed = 0, []
        self.history: list[Any] = []
        if checkpoint and checkpoint.exists():
            saved = compat.upgrade_checkpoint(torch.load(checkpoint, weights_only=True, map_location="cpu"))
            check_version(saved["version"], VERSION, checkpoint)
            earlier = saved.get("made_of", {})
            self._changed = [x for x, now in self._made_of.items() if not _is_same(earlier.get(x, now), now)]
            if not self._changed:
                self.done, self.history = saved["done"], saved["history"]
                for name, part in parts.items():
                    if name != "scaler" or name in saved:  # older checkpoints have none
                        part.load_state_dict(saved[name])

    def rounds(
        self, stops: Sequence[int], unit: str, seed: int, purpose: str = "noise", every: float = math.inf
    ) -> Iterator[tuple[int, int]]:
        """The start and stop, counted in `unit`, of each round that is left.

        torch is seeded anew for each round, so a checkpoint needs no random state. One is saved after
        `every` units or half a minute, and at the end.
        """
        saved_done, saved_at = self.done, time.monotonic()
        if self._checkpoint:
            why = f"the checkpoint was made with other {first_few(self._changed)}" if self._changed else ""
            tell_start(self.done, stops[-1], unit, why)
        with (
            progress(None, unit, total=stops[-1], initial=self.done, leave=False) as self._bar,
            closing(LiveCurves(unit)) as self._curves,
        ):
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

    def draw(self, done: int, values: Mapping[str, float]) -> None:
        """Add to the curves that a notebook shows while it trains."""
        self._curves.add(done, values)

    def _save(self, path: Path) -> None:
        """Unless the weights are not finite, so that the last good checkpoint survives."""
        state = {name: part.state_dict() for name, part in self._parts.items()}
        check_finite(sum(x.sum().item() for x in leaves(state) if torch.is_tensor(x)), "in the weights")
        with atomic(path) as partial, partial.open("wb") as file:
            torch.save(
                {
                    "version": VERSION,
                    "done": self.done,
                    "history": self.history,
                    "made_of": self._made_of,
                    **state,
                },
                file,
            )


def _outline(made_of: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting but the counts and the hardware, which may change on the way; of an array, a sample."""
    outline: dict[str, Any] = {}
    for name, value in made_of.items():
        if is_dataclass(value):
            own = {
                x: y for x, y in vars(value).items() if not x.startswith(("n_", "_", "device", "precision"))
            }
            outline |= {key: canonical(to_json(setting)) for key, setting in own.items()}
        else:
            flat = np.ravel(value)
            sample = flat[:: len(flat) // 64 + 1].astype(float)
            outline[name] = [len(flat), float(np.abs(flat.astype(float)).sum()), *sample.tolist()]
    return outline


def _is_same(old: Any, new: Any) -> bool:
    """Numbers may differ in their last digits, as a learned reward does on another machine."""
    if isinstance(new, str) or old[:1] != new[:1]:
        return bool(old == new)
    return bool(np.allclose(old, new, rtol=1e-3, atol=1e-3 * new[1] / (new[0] or 1)))


def check_finite(loss: float, where: str, is_fp16: bool = False) -> None:
    if not math.isfinite(loss):
        remedy = "use precision fp32, since some models overflow fp16" if is_fp16 else "rescale the data"
        raise InputError(f"The loss became {loss} {where}. Lower learning_rate, or {remedy}.")

"""What happens between updates: progress, a check of the loss, and checkpoints."""

import shutil
from pathlib import Path
from typing import Any

from tqdm import tqdm
from transformers import TrainerCallback, set_seed

from preflab.files import atomic, remove
from preflab.nn.checkpoints import check_finite
from preflab.seeds import derive_seed

_WHOLE = "whole"  # marks a checkpoint that was written to its end
_TRAINER_FILES = shutil.ignore_patterns("*.pt", "*.pth", "trainer_state.json")


def last_checkpoint(scratch: Path) -> Path | None:
    folders = [mark.parent for mark in scratch.glob(f"checkpoint-*/{_WHOLE}")]
    return max(folders, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)


class ProgressCallback(TrainerCallback):
    def __init__(self, bar: tqdm, scratch: Path, checkpoints: Path, has_heldout: bool) -> None:
        self._bar, self._scratch, self._checkpoints, self._has_heldout = (
            bar,
            scratch,
            checkpoints,
            has_heldout,
        )

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Samples and dropout then depend on nothing that a resumed run could lack.
        set_seed(derive_seed(args.seed, state.global_step))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.update(state.global_step - self._bar.n)
        control.should_evaluate = control.should_save and self._has_heldout

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # A gradient that is not finite spoils the weights, and so the next loss.
        for name in ("loss", "grad_norm", "eval_loss"):
            check_finite(given["logs"].get(name, 0.0), f"at update {state.global_step}")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        saved = self._scratch / f"checkpoint-{state.global_step}"
        with atomic(self._checkpoints / saved.name) as partial:
            shutil.copytree(saved, partial, ignore=_TRAINER_FILES)
        (saved / _WHOLE).touch()
        for folder in set(self._scratch.glob("checkpoint-*")) - {saved}:
            remove(folder)

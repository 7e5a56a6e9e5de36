"""Loss scaling, without which small gradients vanish in fp16."""

from typing import Any

import torch

from preflab.errors import InputError, warn

# torch starts at 2**16 and works its way down, which would cost a short run many of its updates.
FIRST_SCALE = 2.0**10


class LossScaler(torch.amp.GradScaler):
    """It does nothing but in fp16, and takes up a checkpoint that was made in any precision."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device.type, FIRST_SCALE, enabled=dtype == torch.float16)
        self.n_skipped = 0

    def update(self, new_scale: Any = None) -> None:
        before = self.get_scale()
        super().update(new_scale)
        self.n_skipped += self.get_scale() < before
        if self.get_scale() < 1:
            raise InputError(
                "The gradients overflow fp16 at any loss scale. Lower learning_rate, or use precision fp32."
            )

    def report(self, n_updates: int) -> None:
        if self.n_skipped:
            warn(
                f"{self.n_skipped:,} of {n_updates:,} updates were skipped: their gradients overflowed fp16."
            )

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"n_skipped": self.n_skipped}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.n_skipped = state_dict.get("n_skipped", 0)
        if "scale" in state_dict:
            super().load_state_dict(state_dict)

"""The rows that a search or a course leaves, one for each step."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from preflab.synthesis.language import KINDS

Recorder = Callable[..., None]  # as `Run.record`
_RECORDED = ("reward", "score", "solved", "fits_prompt", "loss", *KINDS)


class Log:
    """Passes each row on to `record`, as metrics that start with `name`. `rows` are those of a checkpoint."""

    def __init__(self, name: str, record: Recorder | None, rows: list[dict[str, Any]]) -> None:
        self.rows, self._name, self._record = rows, name, record
        self._clock = time.monotonic()
        for row in rows:
            self._pass_on(row)

    def add(self, step: int, **values: Any) -> None:
        seconds, self._clock = time.monotonic() - self._clock, time.monotonic()
        plain = {key: x.tolist() if isinstance(x, np.ndarray) else x for key, x in values.items()}
        self.rows.append({"step": step, **plain, "seconds": seconds})
        self._pass_on(self.rows[-1])

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def _pass_on(self, row: dict[str, Any]) -> None:
        for key in _RECORDED:
            if self._record and key in row:
                self._record(f"{self._name}_{key.lower()}", row[key], step=row["step"])

"""Progress bars and live curves, which neither flood a notebook's saved output nor stay in it."""

import base64
import io
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tqdm import tqdm

# Frequent enough for someone watching; a batch notebook keeps every update, so there it is rare.
INTERVAL_SECONDS = 1.0
BATCH_INTERVAL_SECONDS = 30.0
CURVE_SECONDS = 2.0
MAX_DRAWING_SHARE = 0.05  # of the time that training takes
MAX_CURVES = 8


def _kernel() -> Any:
    ipython = sys.modules.get("IPython")
    return getattr(ipython.get_ipython(), "kernel", None) if ipython else None


def is_headless() -> bool:
    """Whether nobody can see or answer this process: papermill's kernels take no input."""
    if (kernel := _kernel()) is None:
        return not sys.stderr.isatty()
    parent = kernel.get_parent().get("content", {})
    return "PREFLAB_HEADLESS" in os.environ or not parent.get("allow_stdin", True)


def _is_in_watched_cell() -> bool:
    """Another thread's output would land in whichever cell ran last."""
    return (
        _kernel() is not None and threading.current_thread() is threading.main_thread() and not is_headless()
    )


class _Output:
    """One output of a cell, drawn again in place. As a file, it takes a bar off the pink of stderr."""

    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, content: Mapping[str, str]) -> None:
        from IPython.display import display

        if self._handle is None:
            self._handle = display(content, raw=True, display_id=True)
        else:
            self._handle.update(content, raw=True)

    def clear(self) -> None:
        if self._handle is not None:
            self.show({"text/html": "", "text/plain": ""})

    def write(self, text: str) -> None:
        if text.strip():
            self.show({"text/plain": text.strip()})

    def flush(self) -> None:
        pass


class LiveCurves:
    """Curves that a cell draws while it trains, for as long as it does. In a batch they cost nothing."""

    def __init__(self, unit: str = "step") -> None:
        self._unit, self._output, self._is_watched = unit, _Output(), _is_in_watched_cell()
        self._points: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._due: float | None = None

    def add(self, step: float, values: Mapping[str, float]) -> None:
        if not self._is_watched:
            return
        for name, value in values.items():
            self._points[name].append((step, value))
        self._due = self._due or time.monotonic() + CURVE_SECONDS
        if (start := time.monotonic()) >= self._due:
            picture = base64.b64encode(draw_curves(self._points, self._unit)).decode()
            self._output.show({"image/png": picture, "text/plain": "Training curves"})
            self._due = start + max(CURVE_SECONDS, (time.monotonic() - start) / MAX_DRAWING_SHARE)

    def close(self) -> None:
        self._output.clear()


def draw_curves(points_by_name: Mapping[str, Sequence[tuple[float, float]]], unit: str) -> bytes:
    """A PNG with a small panel for each curve. It may be drawn in any thread."""
    from matplotlib.figure import Figure

    curves = list(points_by_name.items())[:MAX_CURVES]
    n_rows, n_columns = -(-len(curves) // 4), min(len(curves), 4)
    figure = Figure((2.9 * n_columns, 2.2 * n_rows), dpi=80, layout="tight")
    for place, (name, points) in enumerate(curves, 1):
        axes = figure.add_subplot(n_rows, n_columns, place, xlabel=unit)
        axes.set_title(name, parse_math=False)
        axes.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else "")
        axes.locator_params(nbins=4)
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()


class _CellBar(tqdm):
    def close(self) -> None:
        is_cleared = not self.disable and not self.leave
        super().close()
        if is_cleared:
            self.output.clear()


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    interval = BATCH_INTERVAL_SECONDS if is_headless() else INTERVAL_SECONDS
    options |= {"mininterval": interval, "maxinterval": interval, "delay": interval}
    if _is_in_watched_cell():
        bar = _CellBar(items, description, file=(output := _Output()), ascii=False, position=0, **options)
        bar.output = output
        return bar
    if _kernel() is not None:  # an erased bar would leave an empty pink box
        options |= {"leave": True, "disable": not is_headless()}
    return tqdm(items, description, **options)


_last_told: tuple[int, str] | None = None


def tell_start(done: int, total: int, unit: str, why_not_resumed: str = "") -> None:
    """Say whether resumable work resumes; once, where a cell does several alike."""
    global _last_told
    text = f"Started afresh: {total:,} {unit}."
    if done:
        text = f"Resumed: {done:,} of {total:,} {unit} were done before."
    elif why_not_resumed:
        text = f"Restarted, since {why_not_resumed}: {total:,} {unit}."
    told = (kernel.shell.execution_count, text) if (kernel := _kernel()) else None
    if told is None or told != _last_told:
        print(text)
    _last_told = told

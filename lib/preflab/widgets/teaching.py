"""Teaching an agent live: the labeling widget, beside the learning curve and a clip of the policy."""

from __future__ import annotations

import html
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

import ipywidgets as ui

from preflab.actors import roll_out
from preflab.errors import InputError
from preflab.feedback.annotation import LabelingTask
from preflab.progress import draw_curves
from preflab.widgets.base import explain
from preflab.widgets.labeling import LabelingWidget

if TYPE_CHECKING:
    from preflab.online.live_loop import LiveLoop, Taught


class TeachingWidget(ui.Box):
    """Runs `loop` in the background, until it is finished, or this is closed, or another takes its place."""

    _latest: ClassVar[TeachingWidget | None] = None

    def __init__(self, loop: LiveLoop, *, annotator: str, instructions: str = "") -> None:
        self.stop_training()
        if loop.folder is None:
            raise InputError("TeachingWidget needs a loop whose teacher is a folder for people's answers.")
        self._loop, self._shown, self._stop = loop, loop.taught, threading.Event()
        task = LabelingTask(instructions=instructions)
        self._labeling = LabelingWidget(loop.folder, annotator=annotator, task=task)
        self._status = ui.HTML("Exploring, to have something to ask about.")
        self._curve, self._clip = (ui.Image(format=x, layout={"display": "none"}) for x in ("png", "gif"))
        left = ui.Box([self._labeling], layout={"flex": "1 1 560px", "display": "block"})
        right = ui.VBox([self._status, self._curve, self._clip], layout={"width": "250px"})
        super().__init__([left, right], layout={"flex_flow": "row wrap", "align_items": "flex-start"})
        self._thread = threading.Thread(target=self._train, name="preflab-live", daemon=True)
        TeachingWidget._latest = self
        self._thread.start()

    @staticmethod
    def stop_training() -> None:
        """Two loops in one kernel would share their checkpoints and torch's random numbers."""
        if latest := TeachingWidget._latest:
            latest._stop.set()
            latest._thread.join()
            TeachingWidget._latest = None

    def close(self) -> None:
        if TeachingWidget._latest is self:
            self.stop_training()
        super().close()

    def _train(self) -> None:
        try:
            if not self._loop.run(self._stop, self._show).is_finished:
                self._status.value = "<b>Stopped.</b> Run all cells to carry on."
        except Exception as error:  # otherwise it would go to a log that nobody has open
            self._status.value = f"<b>Training failed.</b> {html.escape(explain(error))}"

    def _show(self) -> None:
        loop, taught = self._loop, self._loop.taught
        doing = "Waiting for answers." if loop.is_waiting else "Learning."
        doing = "Finished. Run the cells below." if taught.is_finished else doing
        steps = f"Step {taught.n_steps:,} of {loop.config.n_steps:,}"
        self._status.value = f"<b>{doing}</b><br>{steps}. Answers used: {len(taught.labels):,}."
        if len(taught.history) > len(self._shown.history):
            self._shown = taught
            self._draw(taught)

    def _draw(self, taught: Taught) -> None:
        from preflab.plots.clips import clip  # slow to import, and the other widgets need none of it

        means = taught.history.groupby("step")["return"].mean()
        self._curve.value = draw_curves({"return": list(means.items())}, "step")
        self._curve.layout.display = None
        with suppress(InputError):  # an environment that cannot draw
            played = roll_out(self._loop.env, taught.policy, 1, seed=self._loop.config.seed, purpose="curve")
            self._clip.value, self._clip.layout.display = clip(played), None

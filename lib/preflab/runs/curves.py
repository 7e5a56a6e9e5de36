"""A run's curves, sent to TensorBoard and, on request, to Weights & Biases."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.files import read_json
from preflab.runs.folder import SIDECAR

WANDB_VARIABLE = "PREFLAB_WANDB"  # holds the project's name
WANDB_FOLDER = ".wandb"
WANDB_STEP = "global_step"  # its own step may never fall, and our curves come one after another


class Curves:
    """A point that was recorded for several units, such as episodes, is their mean."""

    def __init__(self, directory: Path, record: Mapping[str, Any], place: Path) -> None:
        self.place = place.absolute()  # of the event file
        self._points: dict[tuple[int, str], dict[str, float]] = defaultdict(dict)
        self._unsent: set[tuple[int, str]] = set()
        self._events: Any = None
        project = os.environ.get(WANDB_VARIABLE)
        self._wandb = _start_wandb(project, directory, record) if project else None

    def add(self, name: str, step: int, unit: str, value: float) -> None:
        self._points[step, name][unit] = value
        self._unsent.add((step, name))

    def forget(self, name: str, step: int) -> None:
        self._points.pop((step, name), None)
        self._unsent.discard((step, name))

    def send(self) -> None:
        if not self._unsent:
            return
        # Imported here, so that a run without curves does not pay for it.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        self._events = self._events or EventFileWriter(str(self.place), filename_suffix=".preflab")
        for step, name in sorted(self._unsent):
            values = self._points[step, name].values()
            mean = sum(values) / len(values)
            summary = {"value": [{"tag": name, "simple_value": mean}]}
            self._events.add_event(Event(wall_time=time.time(), step=step, summary=summary))
            if self._wandb is not None:
                self._wandb.log({name: mean, WANDB_STEP: step})
        self._unsent.clear()
        self._events.flush()

    def close(self, final_values: Mapping[str, float], has_failed: bool = False) -> None:
        self.send()
        if self._events is not None:
            self._events.close()
        if self._wandb is not None:
            self._wandb.summary.update(dict(final_values))
            self._wandb.finish(exit_code=int(has_failed))
        self._events = self._wandb = None


def check_wandb() -> None:
    if find_spec("wandb") is None:
        raise InputError(
            "Weights & Biases needs the extra preflab[wandb]. `preflab doctor` prints the pip command."
        )


def _start_wandb(project: str, directory: Path, record: Mapping[str, Any]) -> Any:
    check_wandb()
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    (directory / WANDB_FOLDER).mkdir(exist_ok=True)
    sidecar = read_json(directory / SIDECAR) if (directory / SIDECAR).is_file() else {}
    # Parameters and numbers are sent. Code, output and facts about the machine are not.
    settings = wandb.Settings(
        silent=True,
        console="off",
        save_code=False,
        disable_code=True,
        disable_git=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
    )
    try:
        run = wandb.init(
            project=project,
            name=directory.name,
            group=directory.parent.name if sidecar else None,
            job_type=sidecar.get("step", record["stage"]),
            config=sidecar.get("varied", {}) | record["parameters"],
            dir=directory / WANDB_FOLDER,
            reinit="create_new",
            settings=settings,
        )
    except wandb.Error as error:
        raise InputError(
            f"Weights & Biases did not start: {error}\nRun `wandb login`, or set WANDB_MODE=offline."
        ) from error
    run.define_metric("*", step_metric=WANDB_STEP)
    return run

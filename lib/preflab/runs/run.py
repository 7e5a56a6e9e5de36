"""The run that a stage notebook starts, fills and finishes."""

from __future__ import annotations

import inspect
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from preflab import compat
from preflab.errors import InputError, warn
from preflab.files import remove, write_json
from preflab.progress import is_headless
from preflab.runs import folder, provenance
from preflab.runs.curves import Curves
from preflab.runs.handover import Handover
from preflab.runs.hashing import hash_inputs
from preflab.runs.notebook import Watcher, current_shell, hash_own_code, is_plain_papermill, read_parameters
from preflab.runs.parameters import COMPUTED, check_names, moved_parameters, to_json
from preflab.runs.report import Report
from preflab.runs.results import RESULT_COLUMNS, write_results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_OWN_FILES = (*folder.OUTPUTS, folder.RECORD, folder.NOTEBOOK, folder.TRACEBACK, folder.SIDECAR)
_held_until_exit = ExitStack()
T = TypeVar("T")


def start_run(stage: str, inputs: Iterable[str] = ()) -> Run:
    """Check the notebook's parameters and open its run folder.

    `inputs` names the parameters that hold paths or `module:name`. Their content is hashed, so that
    a study knows when to run the stage again.
    """
    if Handover.run:
        return Handover.run
    Handover.end()
    Watcher.stop()
    _held_until_exit.close()
    shell = current_shell()
    declared, values = read_parameters(shell, stage)
    inputs = [inputs] if isinstance(inputs, str) else list(inputs)
    check_names(inputs, declared, stage)
    parameters = to_json(values)
    directory = folder.choose_folder(values["output_dir"], stage, parameters)
    if (directory / folder.SIDECAR).is_file():
        _check_earlier_steps(directory, [values[name] for name in inputs])
    defaults = {name: own.default for name, own in declared.items() if own.default is not COMPUTED}
    earlier = folder.check_folder(directory, stage, parameters, defaults, is_final=True)
    record = {
        "version": folder.VERSION,
        "stage": stage,
        "status": "running",
        "parameters": parameters,
        "inputs": hash_inputs(parameters, inputs) | hash_own_code(shell, values),
        "versions": provenance.versions(),
        "commit": provenance.commit(),
        "hardware": provenance.hardware(),
        "started": folder.now(),
    }
    try:
        if is_plain_papermill(shell):  # else the runner has the lock, or a person is in charge
            from preflab.runs.lock import locked

            _held_until_exit.enter_context(locked(directory))
        # In this order, a kill leaves no checkpoint or result under a record that did not make it.
        if earlier is not None and _hashes(earlier) != _hashes(record):
            remove(directory / folder.SCRATCH)
        write_json(directory / folder.RECORD, record)
        folder.clear_outputs(directory)
    except OSError as error:
        raise InputError(f"output_dir {directory} cannot be written: {error}") from error
    run = Run(directory, record)
    run._parameters = values
    Watcher(shell, run._report.enter_cell, run._fail, run._report.warn)
    return run


def _hashes(record: Mapping[str, Any]) -> dict[str, Any]:
    """Without inputs that name no file, of which a later notebook may list more."""
    return {name: hashes for name, hashes in record.get("inputs", {}).items() if hashes}


def _check_earlier_steps(directory: Path, inputs: list[Any]) -> None:
    """Another scheduler may start a study's run although one that it needs has failed."""
    for text in [item for value in inputs for item in (value if isinstance(value, list) else [value])]:
        if isinstance(text, str) and directory.parent in Path(text).parents:
            other = directory.parent / Path(text).relative_to(directory.parent).parts[0]
            if other == directory or not (other / folder.SIDECAR).is_file():
                continue
            if (folder.read_record(other) or {}).get("status") != "finished":
                raise InputError(f"This run needs {other.name}, which has not finished.")


class Run:
    """A stage's folder, results and report. Get one from `start_run`.

    `task` labels the results and `title` heads the report; both may be set at any time before `finish`.
    """

    def __init__(self, directory: Path, record: Mapping[str, Any]) -> None:
        self.dir = directory
        self.task: str = record["stage"]
        self.title: str = record["stage"]
        self._record = dict(record)
        self._parameters: Mapping[str, Any] = record["parameters"]
        self._is_in_study = (directory / folder.SIDECAR).is_file()
        self._status = "running"
        self._clock = time.monotonic()
        self._artifacts: set[str] = set()
        self._values: dict[tuple[int | None, str, str], float] = {}
        self._foreign_rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        self._report = Report(directory, record["parameters"])
        self._curves = Curves(directory, record)

    def __repr__(self) -> str:
        return f"<Run of {self._record['stage']} in {self.dir}: {self._status}>"

    def configure(self, make: Callable[..., T], /, *arguments: Any, **others: Any) -> T:
        """Call `make`, such as a configuration's class, with each of the run's parameters that it names.

        `arguments` and `others` come first. If the result has `unused()`, those must have their defaults.
        """
        signature = inspect.signature(make)
        # A class method may pass its keywords on to the class.
        fields = getattr(getattr(make, "__self__", None), "__dataclass_fields__", ())
        names = {*signature.parameters, *fields} - set(signature.bind_partial(*arguments).arguments)
        made = make(*arguments, **{name: x for name, x in self._parameters.items() if name in names} | others)
        # Programs of version 1 may give one of its methods the options of another.
        is_released = any(self._parameters.get(x) in compat.METHODS for x in ("algorithm", "structure"))
        for name, why in getattr(made, "unused", dict)().items():
            self._refuse(why, {name: getattr(type(made), name)}, not (is_released or self._is_in_study))
        return made

    def refuse_unused(self, why: str, /, **defaults: Any) -> None:
        """Refuse those of these parameters that are set, since nothing would read them.

        The runs of a study share parameters between methods, so there it is a warning.
        """
        self._refuse(why, defaults, is_strict=not self._is_in_study)

    def warn_unused(self, why: str, /, **defaults: Any) -> None:
        """The same, but always as a warning."""
        self._refuse(why, defaults, is_strict=False)

    def hand_over(self, successor: str | None, unused: Mapping[str, Any], allow: Iterable[str] = ()) -> None:
        """For a stage that was split: run `successor` in its place, or else refuse the moved parameters.

        `unused` has the defaults of the stage's own parameters, for those that `successor` lacks.
        `allow` names moved parameters that may have any value.
        """
        stage = self._record["stage"]
        moved = {name: own.default for name, own in moved_parameters(stage).items() if name not in allow}
        if successor is None:
            self.refuse_unused(f"it is {compat.MOVED_PARAMETERS[stage][0]}", **moved)
            self._parameters = {name: x for name, x in self._parameters.items() if name not in moved}
            return
        handover = Handover(stage, successor, self._parameters)
        lacking = {name: x for name, x in {**moved, **unused}.items() if name not in handover.taken.values()}
        # A grid may vary the teacher, but not whether labels are on dialogues.
        is_strict = successor == "text_reward" or not self._is_in_study
        self._refuse(f"{successor} does this job, and does not take it from {stage}", lacking, is_strict)
        self._parameters = handover.values
        handover.execute(self)

    def path(self, name: str, *, fresh: bool = False) -> Path:
        """Where to write the artifact `name`. `finish` refuses if it is then missing.

        `fresh` first removes what an earlier attempt left there, for writers that never overwrite.
        """
        relative = Path(name)
        if relative.anchor or ".." in relative.parts or relative.as_posix() in (".", *_OWN_FILES):
            raise InputError(f"{name!r} cannot name an artifact: use a new name inside the run folder.")
        self._artifacts.add(relative.as_posix())
        (self.dir / relative).parent.mkdir(parents=True, exist_ok=True)
        if fresh:
            remove(self.dir / relative)
        return self.dir / relative

    def watch(self, path: Path) -> None:
        """Count `path` as an input that others go on changing: the runner never skips this run."""
        self._record["watches"] = str(path.resolve())

    def repeat(self, why: str) -> None:
        """With a reason, `finish` keeps `scratch`, and the runner does not skip this run next time."""
        self._record["repeats"] = why

    @property
    def scratch(self) -> Path:
        """A folder for checkpoints. It survives a restart of this same run, and `finish` removes it."""
        (self.dir / folder.SCRATCH).mkdir(exist_ok=True)
        return self.dir / folder.SCRATCH

    def record(self, metric: str, value: float, *, step: int | None = None, unit: object = None) -> None:
        """Add a row to results.csv, in place of any with the same metric, step and unit.

        With a `step`, it is also a point of a curve in TensorBoard.
        """
        key, number = _check_row(metric, value, step, unit)
        self._reopen()
        self._values[key] = number
        if key[0] is not None:
            self._curves.add(metric, key[0], key[1], number)
            if unit is None:  # else the other units of this point may be still to come
                self._curves.send()

    def record_each(self, metric: str, values: Iterable[float], *, step: int | None = None) -> None:
        """One row for each episode or scenario, as the units 0, 1, 2 and so on."""
        if step is not None:
            self._curves.forget(metric, step)
        unit = -1
        for unit, value in enumerate(values):
            self.record(metric, value, step=step, unit=unit)
        # An earlier call may have had more values.
        while self._values.pop((step, str(unit := unit + 1), metric), None) is not None:
            pass
        self._curves.send()

    def record_frame(self, frame: pd.DataFrame, *, fresh: bool = False) -> None:
        """Add rows that have the result columns already, with their own task, method and seed.

        `fresh` first forgets the rows of earlier frames.
        """
        if missing := [column for column in RESULT_COLUMNS if column not in frame.columns]:
            raise InputError(f"The frame to record has no column {', '.join(missing)}.")
        cells = frame[list(RESULT_COLUMNS)].astype(object)
        rows = cells.where(cells.notna(), None).itertuples(index=False, name=None)
        seen: Counter[tuple[Any, ...]] = Counter()
        self._reopen()
        if fresh:
            self._foreign_rows.clear()
        for task, method, seed, step, unit, metric, value in rows:
            key, number = _check_row(metric, float("nan") if value is None else value, step, unit)
            labels = (task, method, _whole_number("seed", seed, metric), *key)
            seen[labels] += 1  # rows of different runs may share all their labels
            self._foreign_rows[labels, seen[labels]] = (*labels, number)
            if key[0] is not None:
                self._curves.add(self._curve_name(task, method, metric), key[0], f"{seed} {key[1]}", number)
        self._curves.send()

    def say(self, text: str) -> None:
        """Show plain text, and add it to the report."""
        self._report.say(text)

    def heading(self, text: str) -> None:
        """Start a section of the report."""
        self._report.heading(text)

    def show(self, thing: Figure | pd.DataFrame | bytes, name: str, caption: str = "") -> None:
        """Show a figure, a table or a GIF, and put it in the report in place of any of that name."""
        self._report.show(thing, name, caption)

    def finish(self) -> None:
        """Write the results and the report, and only then mark the run as finished."""
        import pandas as pd

        if missing := sorted(name for name in self._artifacts if not (self.dir / name).exists()):
            raise InputError(f"The run cannot finish: {', '.join(missing)} was not written in {self.dir}.")
        parameters = self._record["parameters"]
        labels = (self.task, parameters["method"], parameters["seed"])
        rows = [
            *((*labels, *key, value) for key, value in self._values.items()),
            *self._foreign_rows.values(),
        ]
        write_results(pd.DataFrame(rows, columns=RESULT_COLUMNS, dtype=object), self.dir / folder.RESULTS)
        ending = {**self._ending(), "artifacts": sorted(self._artifacts), "warnings": self._report.warnings}
        self._report.write(self.title, self._record | ending)
        for leftover in [
            *([] if self._record.get("repeats") else [self.dir / folder.SCRATCH]),
            self.dir / folder.TRACEBACK,
            *self.dir.glob(".partial-*"),
        ]:
            remove(leftover)
        self._curves.close(self._final_values())
        self._set_status("finished", ending)
        print(self.dir / folder.REPORT_HTML)

    def _refuse(self, why: str, defaults: Mapping[str, Any], is_strict: bool) -> None:
        for name, default in defaults.items():
            if to_json(self._parameters.get(name)) not in (None, to_json(default)):
                if is_strict:
                    raise InputError(f"{name} cannot apply: {why}. Leave it at its default.")
                warn(f"{name} has no effect on this run: {why}.")

    def _curve_name(self, task: object, method: object, metric: str) -> str:
        own = (self.task, self._record["parameters"]["method"], None)
        return "/".join([*(str(label) for label in (task, method) if label not in own), metric])

    def _final_values(self) -> dict[str, float]:
        by_metric = defaultdict(list)
        for (step, _, metric), value in self._values.items():
            if step is None:
                by_metric[metric].append(value)
        return {metric: sum(values) / len(values) for metric, values in by_metric.items()}

    def _ending(self) -> dict[str, Any]:
        return {"ended": folder.now(), "seconds": round(time.monotonic() - self._clock, 2)}

    def _set_status(self, status: str, details: Mapping[str, Any]) -> None:
        self._status = status
        write_json(self.dir / folder.RECORD, {**self._record, "status": status, **details})

    def _reopen(self) -> None:
        if self._status == "finished":  # results.csv is out of date until the next finish
            self._set_status("running", {})

    def _fail(self, error: BaseException) -> None:
        # A slip while exploring a finished run in JupyterLab does not undo the run.
        if self._status != "finished" or is_headless():
            folder.write_text(self.dir / folder.TRACEBACK, "".join(traceback.format_exception(error)))
            self._set_status("failed", self._ending())
        if is_headless():
            self._curves.close({}, has_failed=True)


def _check_row(metric: str, value: Any, step: Any, unit: object) -> tuple[tuple[int | None, str, str], float]:
    if not isinstance(metric, str) or not metric.strip():
        raise InputError(f"A metric's name must be text, not {metric!r}.")
    try:
        number = float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"The value of {metric} must be one number, not {value!r:.60}.") from error
    return (_whole_number("step", step, metric), "" if unit is None else str(unit), metric), number


def _whole_number(name: str, value: Any, metric: str) -> int | None:
    if value is None or value == "":
        return None
    try:
        if float(value).is_integer():
            return int(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The {name} of {metric} must be a whole number, not {value!r:.60}.")

"""The run that a stage notebook starts, fills and finishes."""

from __future__ import annotations

import inspect
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from preflab import compat
from preflab.errors import InputError, warn
from preflab.files import remove, write_json
from preflab.paths import existing, starting_points
from preflab.progress import LiveCurves, is_headless
from preflab.runs import folder, reads
from preflab.runs.artifacts import Artifacts
from preflab.runs.cell_order import OutOfOrder
from preflab.runs.curves import Curves
from preflab.runs.handover import Handover
from preflab.runs.hashing import hash_path
from preflab.runs.parameters import moved_parameters, to_json
from preflab.runs.report import Report
from preflab.runs.results import RESULT_COLUMNS, check_row, whole_number, write_results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

T = TypeVar("T")


class Run:
    """A stage's folder, results and report. Get one from `start_run`.

    `dir` is the run folder. `task` labels the results and `title` heads the report; both start as the
    stage's name, and may be set at any time before `finish`.
    """

    def __init__(self, directory: Path, record: Mapping[str, Any], replaces: bool = False) -> None:
        self.dir = directory
        self.task: str = record["stage"]
        self.title: str = record["stage"]
        self._record = dict(record)
        self._parameters: Mapping[str, Any] = record["parameters"]
        self._is_in_study = (directory / folder.SIDECAR).is_file()
        self._status = "running"
        self._clock = time.monotonic()
        self._check_order: Callable[[], None] = lambda: None
        self._artifacts = Artifacts(directory, replaces)
        self._values: dict[tuple[int | None, str, str], float] = {}
        self._foreign_rows: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        self._report = Report(directory, record["parameters"])
        self._curves = Curves(directory, record, self._artifacts.place)
        self._live = LiveCurves()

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
        While a finished run stands in `dir`, the path is under `.next/`, so read it back by this path too.
        """
        self._check_order()
        return self._artifacts.path(name, fresh)

    def watch(self, path: Path) -> None:
        """Count `path` as an input that others go on changing: the runner never skips this run."""
        self._check_order()
        self._record["watches"] = str(path.resolve())

    def repeat(self, why: str) -> None:
        """With a reason, `finish` keeps `scratch`, and the runner does not skip this run next time.

        An empty reason takes that back.
        """
        self._record["repeats"] = why

    @property
    def scratch(self) -> Path:
        """For checkpoints. It survives a restart with the same parameters and inputs; `finish` removes it."""
        self._check_order()
        (self.dir / folder.SCRATCH).mkdir(exist_ok=True)
        return self.dir / folder.SCRATCH

    def record(self, metric: str, value: float, *, step: int | None = None, unit: object = None) -> None:
        """Add a row to results.csv, in place of any with the same metric, step and unit.

        With a `step`, it is also a point of a curve in TensorBoard.
        """
        key, number = check_row(metric, value, step, unit)
        self._check_order()
        self._values[key] = number
        if key[0] is not None:
            self._curves.add(metric, key[0], key[1], number)
            if unit is None:  # else the other units of this point may be still to come
                self._curves.send()
                self._live.add(key[0], {metric: number})

    def record_each(self, metric: str, values: Iterable[float], *, step: int | None = None) -> None:
        """One row for each episode or scenario, as the units 0, 1, 2 and so on."""
        self._check_order()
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
        self._check_order()
        if fresh:
            self._foreign_rows.clear()
        for task, method, seed, step, unit, metric, value in rows:
            key, number = check_row(metric, float("nan") if value is None else value, step, unit)
            labels = (task, method, whole_number("seed", seed, metric), *key)
            seen[labels] += 1  # rows of different runs may share all their labels
            self._foreign_rows[labels, seen[labels]] = (*labels, number)
            if key[0] is not None:
                self._curves.add(self._curve_name(task, method, metric), key[0], f"{seed} {key[1]}", number)
        self._curves.send()

    def say(self, text: str) -> None:
        """Show plain text, and add it to the report."""
        self._check_order()
        self._report.say(text)

    def heading(self, text: str) -> None:
        """Start a section of the report."""
        self._check_order()
        self._report.heading(text)

    def show(self, thing: Figure | pd.DataFrame | bytes, name: str, caption: str = "") -> None:
        """Show a figure, a table or a GIF, and put it in the report in place of any of that name.

        Of a table, the report has the first 500 rows.
        """
        self._check_order()
        self._report.show(thing, name, caption)

    def finish(self) -> None:
        """Write the results and the report, and only then mark the run as finished."""
        import pandas as pd

        self._check_order()
        staged, parameters = self._artifacts.check(), self._record["parameters"]
        labels = (self.task, parameters["method"], parameters["seed"])
        rows = [
            *((*labels, *key, value) for key, value in self._values.items()),
            *self._foreign_rows.values(),
        ]
        results = pd.DataFrame(rows, columns=RESULT_COLUMNS, dtype=object)
        hashes = self._hashes()
        keep_in = self._artifacts.place_for_earlier(self._record, set(results["metric"]))
        write_results(results, staged / folder.RESULTS)
        ending = {"artifacts": self._artifacts.names, "warnings": self._report.warnings, **hashes}
        record = self._record | self._ending() | ending | {"status": "finished"}
        self._report.write(staged, self.title, record)
        self._curves.close(self._final_values())
        self._artifacts.publish(record, keep_in)
        self._status, self._curves.place = "finished", self.dir
        for leftover in [
            folder.TRACEBACK,
            ".partial-*",
            *([] if record.get("repeats") else [folder.SCRATCH]),
        ]:
            for path in self.dir.glob(leftover):
                remove(path)
        print(self.dir / folder.REPORT_HTML)
        if not is_headless():
            self._report.show_links()

    def _hashes(self) -> dict[str, Any]:
        """Of the code that ran, and of what it read beyond the declared inputs."""
        record, starts = self._record, starting_points()
        changing = filter(None, [record.get("watches"), record["parameters"].get("cache_dir")])
        covered = [path.resolve() for text in changing for path in existing(text, starts)]
        for name, hashes in record.get("inputs", {}).items():
            for text, digest in hashes.items() if name in record["parameters"] else ():
                for path in (path.resolve() for path in existing(text, starts)[:1]):
                    if path not in (*covered, *self.dir.parents) and hash_path(path) != digest:
                        warn(f"{text} changed while this run was open. To be sure, run all cells.")
                    covered.append(path)
        study = self.dir.parent if self._is_in_study else None
        return {"reads": reads.hash_reads(self.dir, covered, study), "code": reads.hash_code()}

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

    def _enter_cell(self, cell: Hashable) -> None:
        self._report.enter_cell(cell)
        self._artifacts.enter_cell(cell)
        self._live = LiveCurves()

    def _leave_cell(self, error: BaseException | None) -> None:
        self._live.close()
        self._artifacts.enter_cell(None)
        reads.hash_code()  # while the files are as they were imported
        # A slip while exploring a finished run in JupyterLab does not undo the run.
        if (
            error is None
            or isinstance(error, OutOfOrder)
            or (self._status == "finished" and not is_headless())
        ):
            return
        self._status, place = "failed", self._artifacts.place
        with suppress(OSError):  # on a full disk, the error at hand says enough
            write_json(place / folder.RECORD, self._record | {"status": "failed"} | self._ending())
            folder.write_text(place / folder.TRACEBACK, "".join(traceback.format_exception(error)))
            if is_headless():
                self._curves.close({}, has_failed=True)

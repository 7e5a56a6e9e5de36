"""The notebook around a run: where its parameters are declared, and what happens in its cells."""

import inspect
import re
import sys
import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from textwrap import dedent
from typing import Any, ClassVar

from preflab.errors import InputError, InputWarning
from preflab.progress import is_headless
from preflab.protocols import load_reference
from preflab.runs.parameters import (
    Parameter,
    Typed,
    check_declarations,
    check_names,
    check_values,
    moved_parameters,
    parse_parameters,
)
from preflab.runs.reads import PACKAGE
from preflab.runs.yaml_text import read_value

# A wheel has the notebooks inside the package. In a clone they lie beside lib/.
SHIPPED = (PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parents[1]) / "notebooks"
# The first line of the cell that each of them injects.
PAPERMILL_HEADER = "# Parameters\n"
RUNNER_HEADER = "# Parameters, from preflab run\n"
# Under papermill, text that would be read as a list or a mapping stays text as: !!str "[a, b]"
TEXT_TAG = "!!str "


def current_shell() -> Any:
    from IPython import get_ipython

    shell = get_ipython()
    if shell is None:
        raise InputError("start_run reads a notebook's parameters cell, so it works only in a notebook.")
    return shell


def read_parameters(shell: Any, stage: str) -> tuple[dict[str, Parameter], dict[str, Any]]:
    """The declarations and their checked values, which are also written back to the notebook."""
    parameters, next_cell = _find_declarations(shell.history_manager.input_hist_parsed, stage)
    check_declarations(parameters, stage)
    if undefined := [name for name in parameters if name not in shell.user_ns]:
        raise InputError(f"The parameter {undefined[0]} has no value. Run the parameters cell again.")
    values, moved = {name: shell.user_ns[name] for name in parameters}, moved_parameters(stage)
    # A moved parameter counts only where it is set, since any variable might have its name by now.
    for name, parameter in moved.items():
        is_set = name in shell.user_ns and re.search(rf"^{name}\s*=", next_cell, re.MULTILINE)
        values.setdefault(name, shell.user_ns[name] if is_set else parameter.default)
    own, parameters = list(parameters), moved | parameters
    if next_cell.startswith((PAPERMILL_HEADER, RUNNER_HEADER)):
        injected = parse_parameters(next_cell)
        check_names(injected, parameters, stage)
        for name in injected if next_cell.startswith(PAPERMILL_HEADER) else ():
            # papermill leaves "[a, b]" as text, which a type such as `str | list[str]` would accept.
            if isinstance(values[name], str) and values[name].startswith(("[", "{")):
                values[name] = Typed(values[name])
            elif isinstance(values[name], str) and values[name].startswith(TEXT_TAG):
                values[name] = read_value(values[name].removeprefix(TEXT_TAG))
    values = check_values(values, parameters, stage)
    shell.user_ns.update({name: values[name] for name in own})
    return parameters, values


def show_source(thing: Any, matching: str = "") -> None:
    """Show the installed code of a function, class or `module:name`; or its lines `matching` a pattern."""
    from IPython.display import Markdown, display

    # A notebook's own class has no file, and is in view already. Code that has moved stops no run.
    with suppress(OSError, TypeError, InputError):
        source = inspect.getsource(load_reference(thing) if isinstance(thing, str) else thing)
        lines = "".join(line for line in source.splitlines(keepends=True) if re.search(matching, line))
        display(Markdown(f"````python\n{dedent(lines)}````"))


def batch_header(shell: Any) -> str | None:
    """The header of the parameters that the runner or papermill injected, if one of them is in charge."""
    headers = {cell.partition("\n")[0] + "\n" for cell in shell.history_manager.input_hist_parsed}
    return next((x for x in (RUNNER_HEADER, PAPERMILL_HEADER) if x in headers and is_headless()), None)


def _find_declarations(history: list[str], stage: str) -> tuple[dict[str, Parameter], str]:
    for index in reversed(range(len(history))):
        if re.search(r"^output_dir\s*:", history[index], re.MULTILINE):
            with suppress(SyntaxError):
                if "output_dir" in (parameters := parse_parameters(history[index])):
                    return parameters, "".join(history[index + 1 : index + 2])
    raise InputError(
        f"{stage} found no parameters. First run the cell that declares `output_dir: str | None = None`."
    )


class Watcher:
    """Tells a run about each cell's start and end, and each InputWarning, until the next run starts."""

    _active: ClassVar["Watcher | None"] = None

    def __init__(
        self,
        shell: Any,
        on_cell: Callable[[Hashable], None],
        on_end: Callable[[BaseException | None], None],
        on_warning: Callable[[str], None],
    ) -> None:
        self._shell, self._on_cell, self._on_end, self._on_warning = shell, on_cell, on_end, on_warning
        self._shown: set[str] = set()
        self._show_other_warning = warnings.showwarning
        warnings.showwarning = self._show_warning
        warnings.simplefilter("always", InputWarning)
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        on_cell("the cell that started the run")
        Watcher._active = self

    @classmethod
    def stop(cls) -> None:
        if watcher := cls._active:
            watcher._shell.events.unregister("pre_run_cell", watcher._before_cell)
            watcher._shell.events.unregister("post_run_cell", watcher._after_cell)
            warnings.showwarning = watcher._show_other_warning
            cls._active = None

    def _before_cell(self, info: Any) -> None:
        self._shown.clear()
        # JupyterLab names its cells. In a batch none runs twice, so equal sources are different cells.
        self._on_cell(info.cell_id or (object() if is_headless() else info.raw_cell))

    def _after_cell(self, result: Any) -> None:
        self._on_end(result and (result.error_before_exec or result.error_in_exec))

    def _show_warning(self, message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if not issubclass(category, InputWarning):
            self._show_other_warning(message, category, *rest, **more)
        elif (text := " ".join(str(message).split())) not in self._shown:
            self._shown.add(text)
            print(f"Warning: {text}", file=sys.stderr)
            self._on_warning(text)

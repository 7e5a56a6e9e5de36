"""The notebook around a run: where its parameters are declared, and what happens in its cells."""

import hashlib
import inspect
import re
import sys
import warnings
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any, ClassVar

from preflab.errors import InputError, InputWarning
from preflab.progress import is_headless
from preflab.protocols import load_reference
from preflab.runs.folder import CELLS_INPUT
from preflab.runs.parameters import (
    Parameter,
    Typed,
    check_declarations,
    check_names,
    check_values,
    moved_parameters,
    parse_parameters,
    to_json,
)
from preflab.runs.yaml_text import read_value

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the notebooks inside the package. In a clone they lie beside lib/.
SHIPPED = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parents[1]) / "notebooks"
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


def hash_own_code(shell: Any, values: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """For each parameter that holds an object, the hash of the cells that defined it and that set it."""
    hashes, cells = {}, shell.history_manager.input_hist_parsed[::-1]
    for name, value in values.items():
        own = re.findall(r"__main__:(\w+)", str(to_json(value)))
        if own or callable(value) or hasattr(value, "__dict__"):
            patterns = [rf"(?m)^\s*{name} *=", *(rf"(def|class) +{word}\b" for word in own)]
            sources = [next((cell for cell in cells if re.search(x, cell)), "") for x in patterns]
            hashes[CELLS_INPUT.format(name)] = {name: hashlib.sha256("".join(sources).encode()).hexdigest()}
    return hashes


def show_source(thing: Any, matching: str = "") -> None:
    """Show the installed code of a function, class or `module:name`; or its lines `matching` a pattern."""
    from IPython.display import Markdown, display

    # A notebook's own class has no file, and is in view already. Code that has moved stops no run.
    with suppress(OSError, TypeError, InputError):
        source = inspect.getsource(load_reference(thing) if isinstance(thing, str) else thing)
        lines = "".join(line for line in source.splitlines(keepends=True) if re.search(matching, line))
        display(Markdown(f"````python\n{dedent(lines)}````"))


def is_plain_papermill(shell: Any) -> bool:
    headers = {cell.partition("\n")[0] + "\n" for cell in shell.history_manager.input_hist_parsed}
    return is_headless() and PAPERMILL_HEADER in headers and RUNNER_HEADER not in headers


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
    """Tells a run about each cell, error and InputWarning, until the next run starts."""

    _active: ClassVar["Watcher | None"] = None

    def __init__(
        self,
        shell: Any,
        on_cell: Callable[[Hashable], None],
        on_error: Callable[[BaseException], None],
        on_warning: Callable[[str], None],
    ) -> None:
        self._shell, self._on_cell, self._on_error, self._on_warning = shell, on_cell, on_error, on_warning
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
        if result is not None and (error := result.error_before_exec or result.error_in_exec) is not None:
            self._on_error(error)

    def _show_warning(self, message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        if not issubclass(category, InputWarning):
            self._show_other_warning(message, category, *rest, **more)
        elif (text := " ".join(str(message).split())) not in self._shown:
            self._shown.add(text)
            print(f"Warning: {text}", file=sys.stderr)
            self._on_warning(text)

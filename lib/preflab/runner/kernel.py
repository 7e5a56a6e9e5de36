"""Executing one notebook with papermill, in a kernel of this same interpreter.

papermill's engine is used directly: its `execute_notebook` would format `{...}` in paths, turn tuples
and integer keys into text, and save the whole notebook twice for every cell.
"""

import logging
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager

from preflab.runner import launcher
from preflab.runner.lifeline import Lifeline
from preflab.runs.folder import write_text
from preflab.runs.notebook import RUNNER_HEADER

SAVE_INTERVAL_SECONDS = 30
START_TIMEOUT_SECONDS = 300  # a cold network file system is slow

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_SILENT = logging.Logger("preflab.kernel", logging.CRITICAL + 1)


@dataclass(frozen=True)
class Failure:
    cause: str
    details: str


def execute_notebook(
    source: Mapping[str, Any],
    values: Mapping[str, Any],
    path: Path,
    lifeline: Lifeline,
    environment: Mapping[str, str],
    on_progress: Callable[[str], None] | None,
) -> Failure | None:
    """Run a notebook with the given parameter values, and save it at `path` whatever happens."""
    manager = _ExecutionManager(_with_parameters(source, values), path)
    is_posix = os.name == "posix"
    with launcher.hidden_folder() as sockets, tempfile.TemporaryFile() as log:
        transport = {"transport": "ipc", "ip": f"{sockets}/ipc"} if is_posix else {}
        client = PapermillNotebookClient(
            manager,
            km=_KernelManager(connection_file=f"{sockets}/kernel.json", log=_SILENT, **transport),
            log=_SILENT,
            timeout=None,
            startup_timeout=START_TIMEOUT_SECONDS,
            stderr_file=_ProgressBars(on_progress) if on_progress else None,
        )
        manager.notebook_start()
        try:
            client.execute(
                cleanup_kc=True,
                env={**os.environ, "PREFLAB_HEADLESS": "1", **environment},
                stdin=lifeline.descriptor if is_posix else None,
                stdout=log,
                stderr=log,
            )
        except (RuntimeError, TimeoutError) as error:  # nbclient's DeadKernelError is the former
            log.seek(0)
            cause = "The kernel died or stopped answering. It may have run out of memory, or been killed."
            return Failure(cause, f"{cause}\n{error!r}\n{log.read()[-20_000:].decode(errors='replace')}")
        finally:
            manager.notebook_complete()
            manager.write()
    return _cell_failure(manager.nb)


class _KernelManager(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        sockets = str(Path(self.connection_file).parent)
        options = ["-f", "{connection_file}", "--HistoryManager.enabled=False"]
        return KernelSpec(argv=[sys.executable, launcher.__file__, sockets, *options], language="python")


class _ExecutionManager(NotebookExecutionManager):
    """Saves rarely and atomically."""

    def __init__(self, notebook: nbformat.NotebookNode, path: Path) -> None:
        super().__init__(notebook, progress_bar=False)
        self._path, self._written = path, time.monotonic()

    def save(self, **_: Any) -> None:
        if time.monotonic() - self._written > SAVE_INTERVAL_SECONDS:
            self.write()

    def write(self) -> None:
        write_text(self._path, nbformat.v4.writes(self.nb) + "\n")
        self._written = time.monotonic()


@dataclass
class _ProgressBars:
    """Stands in for a file, and passes on only the progress bars in a kernel's standard error."""

    show: Callable[[str], None]

    def write(self, text: str) -> None:
        if bars := re.findall(r"\r([^\r\n\x1b]*\S)", text):
            self.show(bars[-1])

    def flush(self) -> None:
        pass


def _with_parameters(source: Mapping[str, Any], values: Mapping[str, Any]) -> nbformat.NotebookNode:
    notebook = nbformat.v4.to_notebook(dict(source))  # a deep copy
    cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    position = ["parameters" in cell.metadata.get("tags", []) for cell in cells].index(True)
    lines = "".join(f"{name} = {as_source(value)}\n" for name, value in values.items())
    injected = nbformat.v4.new_code_cell(RUNNER_HEADER + lines, metadata={"tags": ["injected-parameters"]})
    if notebook.nbformat_minor < 5:
        del injected["id"]
    notebook.cells = [*cells[: position + 1], injected, *cells[position + 1 :]]
    notebook.metadata.papermill = {}
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return notebook


def as_source(value: Any) -> str:
    """A Python literal for `value`. `repr` alone would write infinity as an undefined name."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_source(key)}: {as_source(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_source, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(as_source, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, float) and math.isinf(value):
        return "1e999" if value > 0 else "-1e999"
    return repr(value)


def _cell_failure(notebook: nbformat.NotebookNode) -> Failure | None:
    for cell in notebook.cells:
        if cell.metadata.papermill["exception"]:
            errors = [output for output in cell.outputs if output.output_type == "error"]
            if not errors:
                return Failure("A cell failed.", cell.source)
            error = errors[-1]
            cause = (
                error.evalue
                if error.ename in ("InputError", "DiskFull")
                else f"{error.ename}: {error.evalue}"
            )
            if error.ename == "SystemExit":
                cause = f"The notebook called sys.exit({error.evalue}) before its end."
            return Failure(cause, _COLOURS.sub("", "\n".join(error.traceback)) + "\n")
    return None

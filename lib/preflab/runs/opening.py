"""Opening a run: its parameters and folder are checked, and its record is written."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.files import remove, write_json
from preflab.paths import project_root
from preflab.runs import folder, provenance, publishing, reads
from preflab.runs.cell_order import cell_order, fingerprint
from preflab.runs.handover import Handover
from preflab.runs.hashing import hash_inputs
from preflab.runs.notebook import PAPERMILL_HEADER, Watcher, batch_header, current_shell, read_parameters
from preflab.runs.parameters import COMPUTED, check_names, to_json
from preflab.runs.run import Run

_held_until_exit = ExitStack()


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
    header, order, parameters = batch_header(shell), cell_order(shell), to_json(values)
    if not header:
        reads.check_modules(any("autoreload" in name for name in shell.extension_manager.loaded))
    code = {name: own for name, value in values.items() if (own := order.code_of(name, value, declared))}
    cells = {folder.CELLS_INPUT.format(name): {name: fingerprint(own)} for name, own in code.items()}
    directory = folder.choose_folder(values["output_dir"], stage, parameters | cells)
    if (directory / folder.SIDECAR).is_file():
        _check_earlier_steps(directory, [values[name] for name in inputs])
    defaults = {name: own.default for name, own in declared.items() if own.default is not COMPUTED}
    earlier = folder.check_folder(directory, stage, parameters, defaults, is_final=True) or {}
    record = {
        "version": folder.VERSION,
        "stage": stage,
        "status": "running",
        "parameters": parameters,
        "inputs": hash_inputs(parameters, inputs) | cells,
        "source": {name: [one.shown for one in reversed(own)] for name, own in code.items()},
        "project": {"path": str(project_root()), "from_run": os.path.relpath(project_root(), directory)},
        "versions": provenance.versions(),
        "commit": provenance.commit(),
        "hardware": provenance.hardware(),
        "started": folder.now(),
    }
    replaces = earlier.get("status") == "finished"
    if replaces and not header:  # in a batch, an edited notebook runs again in place
        _check_same_parts(directory, earlier, cells)
    try:
        if header == PAPERMILL_HEADER:  # else the runner has the lock, or a person is in charge
            from preflab.runs.lock import locked

            _held_until_exit.enter_context(locked(directory))
        _prepare(directory, directory / folder.NEXT if replaces else directory, record)
    except OSError as error:
        raise InputError(f"output_dir {directory} cannot be written: {error}") from error
    run = Run(directory, record, replaces)
    run._parameters = values
    if not header:  # in a batch, each cell runs once and in order
        settings = order.open(declared, record["inputs"])
        run._check_order = lambda: order.check(settings)
    reads.start_noting()
    Watcher(shell, run._enter_cell, run._leave_cell, run._report.warn)
    return run


def _prepare(directory: Path, place: Path, record: Mapping[str, Any]) -> None:
    """In this order, a kill leaves no checkpoint under a record that did not make it."""
    publishing.drop_links(directory)
    attempt = folder.read_record(place) or folder.read_record(directory)
    is_other = attempt is not None and folder.input_hashes(attempt) != folder.input_hashes(record)
    if is_other:
        remove(directory / folder.SCRATCH)
    if is_other or place == directory:
        remove(directory / folder.NEXT)
    write_json(place / folder.RECORD, record)
    publishing.retire(place, publishing.curve_files(place))


def _check_same_parts(directory: Path, earlier: Mapping[str, Any], cells: Mapping[str, Any]) -> None:
    for key, hashes in cells.items():
        if earlier.get("inputs", {}).get(key, hashes) != hashes:
            raise InputError(
                f"{directory} holds a run with other code for {next(iter(hashes))}. "
                "Choose another output folder, or delete this one."
            )


def _check_earlier_steps(directory: Path, inputs: list[Any]) -> None:
    """Another scheduler may start a study's run although one that it needs has failed."""
    for text in [item for value in inputs for item in (value if isinstance(value, list) else [value])]:
        if isinstance(text, str) and directory.parent in Path(text).parents:
            other = directory.parent / Path(text).relative_to(directory.parent).parts[0]
            if other == directory or not (other / folder.SIDECAR).is_file():
                continue
            if (folder.read_record(other) or {}).get("status") != "finished":
                raise InputError(f"This run needs {other.name}, which has not finished.")

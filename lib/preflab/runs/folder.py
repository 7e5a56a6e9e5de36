"""A run folder: its names, its record, and who may write into it."""

import hashlib
import json
import os
import re
import reprlib
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from preflab.errors import InputError
from preflab.files import atomic, check_version, read_json
from preflab.paths import locate, project_root
from preflab.runs.parameters import to_json

VERSION = 1
RECORD = "run.json"
RESULTS = "results.csv"
NOTEBOOK = "notebook.ipynb"
TRACEBACK = "traceback.txt"
REPORT_HTML = "report.html"
REPORT_MARKDOWN = "report.md"
FIGURES = "figures"
SCRATCH = ".scratch"
NEXT = ".next"  # the attempt that is to replace a finished run
REPLACED = ".replaced"
ATTEMPT = ".attempt.json"  # which runner last started the run, and how that ended
SIDECAR = "study.json"  # in a run folder that belongs to a study
STUDY_RECORD = "runs.json"  # in the study's own folder
CELLS_INPUT = "{} (cells)"  # among a run's inputs, for a parameter that the notebook's own cells set
EVENTS_PREFIX = "events.out.tfevents."  # TensorBoard's
OUTPUTS = (RESULTS, REPORT_HTML, REPORT_MARKDOWN, FIGURES)
OWN_FILES = (*OUTPUTS, RECORD, NOTEBOOK, TRACEBACK, SIDECAR)

MAX_NAME_LENGTH = 60
MAX_DIFFERENCES_SHOWN = 6
_HOW_A_MODEL_IS_ASKED = ("batch_size", "max_concurrency", "max_retries", "timeout", "api_key_env")


def canonical(content: Any) -> str:
    """Text that is equal for equal JSON. Unlike `==`, it tells `true` from `1`."""
    return json.dumps(content, sort_keys=True)


def short_hash(content: Any) -> str:
    return hashlib.sha256(canonical(content).encode()).hexdigest()[:10]


def safe_name(text: str, limit: int = MAX_NAME_LENGTH) -> str:
    """`text` as a file name. Where it had to change, a hash keeps it apart from others."""
    name = re.sub(r"[^A-Za-z0-9_.=+-]+", "_", text)[:limit].strip(".")
    return name if name and name == text else f"{name}-{short_hash(text)}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def choose_folder(output_dir: str | Path | None, name: str, parameters: Mapping[str, Any]) -> Path:
    """`output_dir` or, without one, a folder whose name differs with the parameters."""
    if output_dir:
        return locate(output_dir).resolve()
    suffix = f"-{short_hash(own)}" if (own := settings(parameters)) else ""
    return (project_root() / "reports" / "runs" / f"{safe_name(name)}{suffix}").resolve()


def read_record(folder: Path) -> dict[str, Any] | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    record = read_json(path)
    if (
        not isinstance(record, dict)
        or "stage" not in record
        or not isinstance(record.get("parameters"), dict)
    ):
        raise InputError(f"{path} is not the record of a preflab run.")
    check_version(record.get("version"), VERSION, path)
    return _at_home(record, folder)


def _at_home(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The runs of a study name one another by their full paths, which follow the study where it is copied."""
    old = Path(str(record["parameters"].get("output_dir"))).parent
    if old == folder.parent or not old.is_absolute() or not (folder / SIDECAR).is_file():
        return record
    before, after = (json.dumps(f"{home}{os.sep}")[:-1] for home in (old, folder.resolve().parent))
    return json.loads(json.dumps(record).replace(before, after))


def starting_points_of(folder: Path, record: Mapping[str, Any]) -> list[Path]:
    """Where a run's relative paths lead from: its project, which may have moved with it, or else ours."""
    project = record.get("project", {"from_run": "../../.."})
    roots = [(folder / project["from_run"]).resolve(), Path(project.get("path", project_root()))]
    return [place for root in dict.fromkeys(roots) for place in (root, root / "notebooks")]


def input_hashes(record: Mapping[str, Any], *left_out: str) -> dict[str, Any]:
    """Without inputs that name no file, of which a later notebook may list more."""
    return {name: own for name, own in record.get("inputs", {}).items() if own and name not in left_out}


def latest_attempt(folder: Path) -> Path:
    return folder / NEXT if (folder / NEXT / RECORD).is_file() else folder


def read_attempt(folder: Path) -> dict[str, Any]:
    return read_json(folder / ATTEMPT) if (folder / ATTEMPT).is_file() else {}


def cause_of_failure(folder: Path) -> str:
    if cause := read_attempt(folder).get("cause"):
        return cause
    path = folder / TRACEBACK
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    # In a traceback, the error is the line after the last frame.
    last_frame = max((number for number, line in enumerate(lines) if line.startswith("  ")), default=-1)
    cause = "\n".join(lines[last_frame + 1 :]).removeprefix("preflab.errors.InputError: ")
    return cause or "its cause was not recorded"


def differences(
    record: Mapping[str, Any], parameters: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> list[str]:
    """How `parameters` differ from a run's. A run that is older than a parameter had its default.

    Those that the notebook's own cells set are left out, since the runner cannot know them.
    """
    old = settings({**to_json(defaults or {}), **record["parameters"]})
    return [
        f"{name} was {reprlib.repr(old[name])} and is now {reprlib.repr(value)}"
        for name, value in settings(parameters).items()
        if name in old
        and CELLS_INPUT.format(name) not in record.get("inputs", {})
        and canonical(old[name]) != canonical(value)
    ]


def check_folder(
    folder: Path,
    stage: str,
    parameters: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
    *,
    is_final: bool = False,
) -> dict[str, Any] | None:
    """Refuse a folder that holds anything but this same run. Returns its earlier record, if any.

    `is_final` says that the `parameters` are the kernel's, after any cell has set them.
    """
    advice = "Choose another output folder, or delete this one."
    record = read_record(folder)
    if record is None:
        check_unused(folder)
        return None
    if record["stage"] != stage:
        raise InputError(f"{folder} holds a run of {record['stage']}, not of {stage}. {advice}")
    changes = differences(record | {"inputs": {}} if is_final else record, parameters, defaults)
    is_announcement = is_final and "started" not in record  # by the runner, of this very run
    if changes and not is_announcement and not _failed_with_nothing(folder, record):
        if (more := len(changes) - MAX_DIFFERENCES_SHOWN) > 0:
            changes[MAX_DIFFERENCES_SHOWN:] = [f"and {more} more"]
        raise InputError(f"{folder} holds a run with other parameters: {'; '.join(changes)}. {advice}")
    return record


def _failed_with_nothing(folder: Path, record: Mapping[str, Any]) -> bool:
    """Such a folder is free, so that a mistyped input can be corrected and run again."""
    records = (RECORD, NOTEBOOK, TRACEBACK, FIGURES)
    kept = [path for path in folder.glob("[!.]*") if path.name not in records and not is_curves(path)]
    return record.get("status") == "failed" and not kept and not any(folder.glob(f"{SCRATCH}/*"))


def check_unused(folder: Path) -> None:
    """Refuse a folder with more in it than papermill and the runner put there before a run starts."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder.")
    ours = (SIDECAR, TRACEBACK) if (folder / SIDECAR).is_file() else ()
    for path in sorted(folder.iterdir()):
        if not (path.name.startswith(".") or path.suffix == ".ipynb" or path.name in ours):
            raise InputError(
                f"{folder} is not empty (it holds {path.name}) and is not this run's folder. "
                "Choose another output folder."
            )


def is_curves(path: Path) -> bool:
    """Whether this is our event file, as opposed to one that a stage wrote by itself."""
    return path.name.startswith(EVENTS_PREFIX) and path.name.endswith(".preflab")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def settings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that make a run what it is. The rest may be changed to carry on after a failure."""
    kept = {name: value for name, value in parameters.items() if name not in ("output_dir", "token_budget")}
    return kept | {name: _which_model(value) for name, value in kept.items() if name.endswith("model")}


def _which_model(model: Any) -> Any:
    if isinstance(model, list):
        return list(map(_which_model, model))
    if not isinstance(model, dict) or "name" not in model:
        return model
    kept = {key: value for key, value in model.items() if key not in _HOW_A_MODEL_IS_ASKED}
    return model["name"] if len(kept) == 1 and "api_key_env" not in model else kept

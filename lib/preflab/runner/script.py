"""A study's runs as plain papermill commands, for a scheduler that is not ours."""

import math
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from preflab.errors import InputError
from preflab.files import remove
from preflab.runner.plan import PlannedRun, Sweep
from preflab.runner.resources import GPU_VARIABLE, thread_limits
from preflab.runner.run_state import STAMP
from preflab.runner.status_table import run_statuses
from preflab.runner.study_folder import withdraw_summary
from preflab.runner.update import make_room
from preflab.runs.folder import ATTEMPT, NOTEBOOK, write_text
from preflab.runs.lock import locked
from preflab.runs.notebook import TEXT_TAG
from preflab.runs.parameters import Parameter, Typed

LONG_PARAMETERS = ".parameters.yaml"
MAX_INLINE_LENGTH = 50_000  # Linux refuses an argument of 128 kB


def write_script(sweep: Sweep, environment: Mapping[str, str]) -> str:
    """A line for each run that is not up to date, whose folder is made ready; then one that combines them."""
    statuses = run_statuses(sweep.runs)
    if running := [name for name, status in statuses.items() if status.state == "running"]:
        raise InputError(f"{running[0]} is running in {sweep.folder}. Wait for it, or stop it.")
    due = [run for run in sweep.runs if not statuses[run.name].is_current]
    if due:
        withdraw_summary(sweep)
    lines = []
    for step, group in groupby(due, lambda run: run.step):
        runs = list(group)
        lines.append(f"# {step} cores {math.ceil(runs[0].cores)} gpus {math.ceil(runs[0].gpus or 0)}")
        for run in runs:
            with locked(run.job.folder):
                status = statuses[run.name]
                # One whose input may change will run again for certain, so it is kept like any stale run.
                make_room(run, replace(status, is_outdated=status.state == "stale"))
                remove(run.job.folder / STAMP)
                remove(run.job.folder / ATTEMPT)
            lines.append(_command(run, sweep.study.notebooks[step], environment))
    combine = shlex.join([sys.executable, "-m", "preflab", "combine", str(sweep.folder)])
    return "\n".join([*lines, "# combine cores 1 gpus 0", combine])


def _command(run: PlannedRun, notebook: Path, environment: Mapping[str, str]) -> str:
    job = run.job
    variables = {**thread_limits(run.cores), **environment, **({GPU_VARIABLE: ""} if run.gpus == 0 else {})}
    values = {**job.values, "output_dir": str(job.folder)}
    text = as_yaml({name: _protect(value, job.stage.parameters[name]) for name, value in values.items()})
    parameters = ["-y", text]
    if len(text) > MAX_INLINE_LENGTH:
        write_text(job.folder / LONG_PARAMETERS, text)
        parameters = ["-f", str(job.folder / LONG_PARAMETERS)]
    # papermill takes its two paths for format strings.
    paths = [str(path).replace("{", "{{").replace("}", "}}") for path in (notebook, job.folder / NOTEBOOK)]
    options = ["-k", "python3", "-l", "python", "--cwd", str(Path.cwd()), "--no-progress-bar", *parameters]
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return shlex.join(["env", *assignments, sys.executable, "-m", "papermill", *paths, *options])


def _protect(value: Any, parameter: Parameter) -> Any:
    """What to give papermill so that the notebook gets `value`. start_run reads `[` and `{` as YAML."""
    if isinstance(value, str):
        is_misread = value.startswith(("[", "{")) and parameter.check(Typed(value)) != value
        return TEXT_TAG + as_yaml(value) if is_misread or value.startswith(TEXT_TAG) else value
    return as_yaml(value) if _has_other_keys(value) else value


def _has_other_keys(value: Any) -> bool:
    """Than text, which is what papermill turns every key into."""
    if isinstance(value, dict):
        return any(not isinstance(key, str) or _has_other_keys(item) for key, item in value.items())
    return isinstance(value, list | tuple) and any(map(_has_other_keys, value))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))


def as_yaml(value: Any) -> str:
    """One line of ASCII, with all text quoted, which every YAML reader reads alike."""
    return yaml.dump(value, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=math.inf).strip()

"""A study's runs as plain papermill commands, for a scheduler that is not ours."""

import math
import shlex
import sys
import uuid
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from preflab.errors import InputError
from preflab.files import remove
from preflab.runner.plan import PlannedRun, Sweep
from preflab.runner.resources import GPU_VARIABLE, thread_limits
from preflab.runner.run_state import STAMP
from preflab.runner.status_table import run_statuses
from preflab.runner.study_file import ROUND
from preflab.runner.study_folder import withdraw_summary
from preflab.runner.update import make_room
from preflab.runs.folder import ATTEMPT, NOTEBOOK, write_text
from preflab.runs.lock import locked
from preflab.runs.notebook import TEXT_TAG
from preflab.runs.parameters import Parameter, Typed

LONG_PARAMETERS = ".parameters.yaml"
MAX_INLINE_LENGTH = 50_000  # Linux refuses an argument of 128 kB
SLURM = ".slurm"
MAX_ARRAY_SIZE = 1000  # Slurm's default limit


class Commands(NamedTuple):
    """Those of a step, which may run side by side."""

    step: str
    cores: int
    gpus: int
    lines: list[str]
    after: list[int]  # the places of those that must have ended


def write_script(sweep: Sweep, environment: Mapping[str, str], for_slurm: bool = False) -> str:
    steps = _prepare(sweep, environment)
    if for_slurm:
        return _submission(steps, sweep.folder / SLURM)
    return "\n".join(line for x in steps for line in [f"# {x.step} cores {x.cores} gpus {x.gpus}", *x.lines])


def _prepare(sweep: Sweep, environment: Mapping[str, str]) -> list[Commands]:
    """A line for each run that is not up to date, whose folder is made ready; then one that combines them."""
    statuses = run_statuses(sweep.runs)
    if running := [name for name, status in statuses.items() if status.state == "running"]:
        raise InputError(f"{running[0]} is running in {sweep.folder}. Wait for it, or stop it.")
    due = [run for run in sweep.runs if not statuses[run.name].is_current]
    if due:
        withdraw_summary(sweep)
    steps: list[Commands] = []
    places: dict[str, int] = {}
    for (step, _), group in groupby(due, lambda run: (run.step, run.varied.get(ROUND))):
        for run in (runs := list(group)):
            with locked(run.job.folder):
                status = statuses[run.name]
                # One whose input may change will run again for certain, so it is kept like any stale run.
                make_room(run, replace(status, is_outdated=status.state == "stale"))
                remove(run.job.folder / STAMP)
                remove(run.job.folder / ATTEMPT)
        after = sorted({places[need] for run in runs for need in run.needs if need in places})
        places |= {run.name: len(steps) for run in runs}
        lines = [_command(run, sweep.study.notebooks[step], environment) for run in runs]
        steps.append(Commands(step, math.ceil(run.cores), math.ceil(run.gpus or 0), lines, after))
    combine = shlex.join([sys.executable, "-m", "preflab", "combine", str(sweep.folder)])
    return [*steps, Commands("combine", 1, 0, [combine], list(range(len(steps))))]


def _submission(steps: list[Commands], home: Path) -> str:
    """A script that submits a job array for each step. Its own arguments go to every sbatch."""
    folder = home / uuid.uuid4().hex[:8]  # arrays that still wait must find their own lines
    script = ["#!/bin/sh", "set -e", f"cd {shlex.quote(str(folder))}"]
    for place, own in enumerate(steps):
        script.append(f"ids{place}=")
        for first in range(0, len(own.lines), MAX_ARRAY_SIZE):
            lines, name = own.lines[first : first + MAX_ARRAY_SIZE], f"{place}-{own.step}-{first}.txt"
            write_text(folder / name, "\n".join(lines) + "\n")
            options = [f"--job-name={own.step}", f"--array=1-{len(lines)}", f"--cpus-per-task={own.cores}"]
            options += [f"--gpus={own.gpus}"] * bool(own.gpus)
            options += ["--dependency=afterany" + "".join(f"$ids{x}" for x in own.after)] * bool(own.after)
            task = shlex.quote(f'sed -n "${{SLURM_ARRAY_TASK_ID}}p" {name} | sh')
            script.append(f'id=$(sbatch --parsable {" ".join(options)} "$@" --wrap {task})')
            script += [f"ids{place}=$ids{place}:${{id%%;*}}", f'echo "{own.step}: job $id"']
    return "\n".join(script)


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

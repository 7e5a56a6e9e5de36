"""Naming the parameters that were edited in JupyterLab and saved, which then apply to every run."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from preflab.errors import InputError
from preflab.files import read_text
from preflab.runner.catalog import Stage, parse_stage
from preflab.runner.job import Job
from preflab.runs.cells import statements
from preflab.runs.notebook import SHIPPED
from preflab.runs.provenance import output_of


def saved_edits(jobs: Iterable[Job]) -> list[str]:
    """A sentence for each notebook whose edits reach one of these runs."""
    by_path: dict[Path, list[Job]] = {}
    for job in jobs:
        by_path.setdefault(job.stage.path, []).append(job)
    sentences = []
    for path, own in by_path.items():
        stage = own[0].stage
        original = _original(path, stage.name) or stage
        edits = [
            f"{name} = {parameter.default_source} (it was {original.parameters[name].default_source})"
            for name, parameter in stage.parameters.items()
            if name in original.parameters
            and parameter.default_source != original.parameters[name].default_source
            and name != "output_dir"
            and any(name not in job.values for job in own)
        ]
        edits += [
            f"{line} (in a later cell)" for line in overrides_in(stage) if line not in overrides_in(original)
        ]
        if edits:
            sentences.append(f"{path.name} was saved with changed defaults, which apply: {'; '.join(edits)}.")
    return sentences


def _original(path: Path, stage: str) -> Stage | None:
    """The notebook as preflab ships it, or the user's own as it was last committed."""
    shipped = SHIPPED / f"{stage}.ipynb"
    source = shipped if shipped.is_file() else path
    with suppress(InputError, ValueError):
        # In a clone, the shipped notebook is the very file that JupyterLab saves.
        committed = output_of("git", "-C", str(source.parent), "show", f"HEAD:./{source.name}")
        return parse_stage(json.loads(committed or read_text(source)), source)
    return None


def overrides_in(stage: Stage) -> list[str]:
    """The lines that set a parameter after its cell and before the run opens, and so overrule a study."""
    lines: list[str] = []
    is_after = False
    for cell in stage.notebook["cells"]:
        tags = cell["metadata"].get("tags", [])
        is_read = is_after and cell["cell_type"] == "code" and "injected-parameters" not in tags
        for one in statements("".join(cell["source"])) if is_read else ():
            if "start_run(" in one.text:
                return lines
            lines += [" ".join(one.text.split())[:80]] if one.sets & stage.parameters.keys() else []
        is_after |= "parameters" in tags
    return lines

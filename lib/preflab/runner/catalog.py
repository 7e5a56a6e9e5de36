"""Finding stages and studies by name or path, and reading what a stage notebook declares."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from preflab.errors import InputError, suggest
from preflab.files import read_json
from preflab.paths import project_root
from preflab.runs.folder import short_hash
from preflab.runs.notebook import SHIPPED
from preflab.runs.parameters import (
    COMPUTED,
    Parameter,
    check_declarations,
    check_values,
    moved_parameters,
    parse_parameters,
)

STAGE_SUFFIX = ".ipynb"
STUDY_SUFFIXES = (".yaml", ".yml")

_START_RUN = re.compile(r"""^[^#\n]*\bstart_run\(\s*(?:(?:stage\s*=\s*)?(["'])(.+?)\1)?""", re.MULTILINE)
_IMPORT = re.compile(r"^from preflab\b[\w.]* import (?:\([\w\s,]*\)|[\w ,]*)", re.MULTILINE)
_VARIABLES = re.compile(r"\b(?:environ|putenv|load_dotenv)\b|%(?:set_)?env\b")


@dataclass(frozen=True)
class Stage:
    name: str  # as the notebook gives it to start_run, which a renamed copy keeps
    notebook: dict[str, Any]  # read once, so that an edit in mid-study cannot reach half of the runs
    summary: str
    parameters: dict[str, Parameter]
    defaults: dict[str, Any]
    code_hash: str
    path: Path
    can_batch: bool  # whether it calls what trains several runs as one
    imports: str  # its lines that import from preflab
    sets_variables: bool  # of the environment, which a library that is already imported would miss


def known_stages() -> dict[str, Path]:
    return _search(".", (STAGE_SUFFIX,))


def known_studies() -> dict[str, Path]:
    return _search("studies", STUDY_SUFFIXES)


def find(target: str, known: dict[str, Path], kind: str, base: Path = Path()) -> Path:
    """The file that a name in `known`, or a path from `base`, stands for."""
    if target.lower().endswith((STAGE_SUFFIX, *STUDY_SUFFIXES)):
        path = base / Path(target).expanduser()
        if not path.is_file():
            raise InputError(f"{path} does not exist.")
        return path
    if target not in known:
        advice = suggest(target, known) if known else "Give the path of its file."
        raise InputError(f"There is no {kind} named {target!r}. {advice}")
    return known[target]


def read_stage(path: Path) -> Stage:
    return parse_stage(read_json(path), path)


def parse_stage(notebook: Any, path: Path) -> Stage:
    try:
        cells = [
            (cell["cell_type"], "".join(cell["source"]), cell["metadata"].get("tags", []))
            for cell in notebook["cells"]
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a Jupyter notebook.") from error
    code = [(source, tags) for kind, source, tags in cells if kind == "code"]
    tagged = [source for source, tags in code if "parameters" in tags]
    if len(tagged) != 1:
        raise InputError(f"{path} must have one code cell tagged 'parameters', but has {len(tagged)}.")
    try:
        parameters = parse_parameters(tagged[0])
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno} of the parameters cell: {error.msg}.") from error
    check_declarations(parameters, str(path))
    sources = [source for source, tags in code if "injected-parameters" not in tags]
    call = _START_RUN.search("\n".join(sources))
    if call is None:
        raise InputError(f"{path} is not a stage: it never calls preflab.start_run.")
    name = call[2] or path.stem
    moved = {key: own for key, own in moved_parameters(name).items() if key not in parameters}
    parameters |= moved
    literals = {key: item.default for key, item in parameters.items() if item.default is not COMPUTED}
    try:
        defaults = check_values(literals, parameters, path.stem)
    except InputError as error:
        raise InputError(f"{path} has a bad default. {error}") from error
    summary = _first_sentence("\n\n".join(source for kind, source, _ in cells if kind == "markdown"))
    text = "\n".join(sources)
    facts = "batchable=True" in text, "\n".join(_IMPORT.findall(text)), bool(_VARIABLES.search(text))
    return Stage(name, notebook, summary, parameters, defaults, short_hash(sources), path, *facts)


def _search(folder: str, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The user's own files hide the shipped ones."""
    return {
        path.stem: path
        for root in (SHIPPED, project_root() / "notebooks")
        for path in sorted((root / folder).glob("[!.]*"))
        if path.suffix.lower() in suffixes
    }


def _first_sentence(markdown: str) -> str:
    prose = re.sub(r"^#.*$", "", markdown, flags=re.MULTILINE).strip()
    paragraph = " ".join(prose.partition("\n\n")[0].split())
    plain = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", paragraph).replace("*", "").replace("`", "")
    return re.split(r"(?<=[.?!]) (?![a-z(\d])", plain, maxsplit=1)[0]

"""Describes the public names, notebook parameters and commands of the installed preflab.

At a release, run `python tests/public_api.py > tests/released/api.json` to pin them.
"""

import ast
import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
from pathlib import Path

import nbformat
import typer

import preflab
from preflab.cli import app

NOTEBOOKS = Path(preflab.__file__).parents[2] / "notebooks"


def resolve(name):
    """As `from module import name` would, for `module:name`."""
    module, _, attribute = name.partition(":")
    return getattr(__import__(module, fromlist=[attribute]), attribute)


def arguments(function):
    """Each argument as [name, kind] or [name, kind, default]."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception with Python's own constructor
        return []
    return [
        [x.name, x.kind.name, *([] if x.default is x.empty else [repr(x.default).partition(" at 0x")[0]])]
        for x in parameters
    ]


def listed():
    """The names in docs/api.md, as `module:name`."""
    manual = (NOTEBOOKS.parent / "docs/api.md").read_text().partition("## Moved")[0]
    rows = re.findall(r"^\| `(preflab[\w.]*)` \| (.*) \|$", manual, re.MULTILINE)
    return {f"{module}:{name}" for module, names in rows for name in re.findall(r"`(\w+)`", names)}


def describe(thing):
    if inspect.ismodule(thing):
        functions = inspect.getmembers(thing, inspect.isfunction)
        own = [(name, x) for name, x in functions if x.__module__ == thing.__name__ and name[0] != "_"]
        return {"members": {name: arguments(function) for name, function in own}}
    if not inspect.isclass(thing):
        return {"arguments": arguments(thing)} if callable(thing) else {}
    ours = [base for base in thing.__mro__ if base.__module__.startswith("preflab")]
    members = {
        name: arguments(member) if callable(member := getattr(thing, name)) else None
        for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"})
        if name not in getattr(thing, "__dataclass_fields__", ())
    }
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    return {"arguments": arguments(thing), "members": members, "fields": fields}


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def imported_by_notebooks():
    """As `module:name`, with the attributes that they take from a package, such as `plots.clip`."""
    names = set()
    for path in NOTEBOOKS.glob("*.ipynb"):
        nodes = [node for cell in code_cells(path) for node in ast.walk(ast.parse(cell.source))]
        packages = {"preflab": "preflab"}
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("preflab"):
                if node.module == "preflab":
                    packages |= {alias.name: f"preflab.{alias.name}" for alias in node.names}
                else:
                    names |= {f"{node.module}:{alias.name}" for alias in node.names}
        for node in nodes:
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in packages:
                names.add(f"{packages[node.value.id]}:{node.attr}")
    return names


def exported():
    found = pkgutil.iter_modules(preflab.__path__, "preflab.")
    modules = ["preflab", "preflab.protocols", *(x.name for x in found if x.ispkg)]
    modules.remove("preflab.runner")
    names = {f"{module}:{name}" for module in modules for name in importlib.import_module(module).__all__}
    return names - forwarded()


def forwarded():
    """Names of earlier releases that the manual no longer lists."""
    return set(json.loads((Path(__file__).parent / "released/api.json").read_text())["names"]) - listed()


def parameters():
    """By stage and name, the type and the default as they are written."""
    stages = {}
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        (cell,) = [cell for cell in code_cells(path) if "parameters" in cell.metadata.get("tags", [])]
        stages[path.stem] = {
            node.target.id: [ast.unparse(node.annotation), ast.unparse(node.value)]
            for node in ast.parse(cell.source).body
        }
    return stages


def commands():
    found = typer.main.get_command(app).commands
    return {name: [text for x in command.params for text in x.opts] for name, command in found.items()}


if __name__ == "__main__":
    sections = {
        "names": {name: describe(resolve(name)) for name in sorted(listed() | forwarded())},
        "parameters": parameters(),
        "commands": commands(),
    }
    # An entry to a line, so that the next release's differences can be read.
    parts = [
        f'"{title}": {{\n'
        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in section.items())
        + "\n}"
        for title, section in sections.items()
    ]
    print("{\n" + ",\n".join(parts) + "\n}")

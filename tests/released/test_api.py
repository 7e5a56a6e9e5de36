"""Every released name, signature, notebook parameter and command still works. api.json lists them."""

import ast
import json
from pathlib import Path

import pytest
from public_api import NOTEBOOKS, arguments, commands, resolve

from preflab.runner.catalog import read_stage

RELEASED = json.loads(Path(__file__).with_name("api.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def assert_takes_the_same_calls(function, released):
    now = arguments(function)
    assert [x for x in released if x not in now] == []
    positional = [x for x in released if x[1] in POSITIONAL]
    assert now[: len(positional)] == positional
    assert [x for x in now if x not in released and len(x) == 2 and "VAR" not in x[1]] == []


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name(name):
    thing, released = resolve(name), RELEASED["names"][name]
    if "arguments" in released:
        assert_takes_the_same_calls(thing, released["arguments"])
    for member, signature in released.get("members", {}).items():
        assert hasattr(thing, member)
        if signature is not None:
            assert_takes_the_same_calls(getattr(thing, member), signature)
    assert set(released.get("fields", ())) <= set(getattr(thing, "__dataclass_fields__", ()))


def values_of(annotation):
    """One of each type or choice that an annotation allows."""
    samples = {"str": "a", "int": 1, "float": 0.5, "bool": True, "dict": {}, "list": [], "None": None}
    match ast.parse(annotation, mode="eval").body:
        case ast.BinOp(left=left, right=right):
            return values_of(ast.unparse(left)) + values_of(ast.unparse(right))
        case ast.Subscript(value=ast.Name(id="Literal"), slice=choices):
            return list(ast.literal_eval(choices))
        case ast.Subscript(value=ast.Name(id="list"), slice=item):
            return [values_of(ast.unparse(item))]
    return [samples.get(annotation.partition("[")[0], object())]


@pytest.mark.parametrize("stage", RELEASED["parameters"])
def test_the_released_parameters_of_a_stage(stage):
    parameters = read_stage(NOTEBOOKS / f"{stage}.ipynb").parameters
    for name, (annotation, default) in RELEASED["parameters"][stage].items():
        assert parameters[name].default == ast.literal_eval(default), name
        for value in values_of(annotation):
            assert parameters[name].check(value) == value


def test_the_released_commands():
    for name, options in RELEASED["commands"].items():
        assert set(options) <= set(commands()[name])

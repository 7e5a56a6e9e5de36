"""Turning a parameter's written type into a strict pydantic check, without evaluating it."""

import ast
import os
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any, Union

from pydantic import BeforeValidator, PlainValidator, TypeAdapter

from preflab.protocols import is_reference
from preflab.runs.yaml_text import read_value

_SCALARS = {"int": int, "float": float, "bool": bool, "str": str}


def fit(annotation: str, value: Any) -> Any:
    """`value` as the type wants it. Raises ValueError where it does not fit.

    A value that fits as it stands is never converted. Otherwise text is read as YAML, a list may
    become a tuple and a path text, and `True` finds the choice "true".
    """
    try:
        return _adapter(annotation, False).validate_python(value, strict=True)
    except ValueError:
        value = read_value(value) if isinstance(value, str) else value
        return _adapter(annotation, True).validate_python(value, strict=True)


@cache
def _adapter(annotation: str, converts: bool) -> TypeAdapter:
    return TypeAdapter(_build(ast.parse(annotation, mode="eval").body, converts))


def _build(node: ast.expr, converts: bool) -> Any:
    def converting(kind: Any, convert: Callable[[Any], Any]) -> Any:
        return Annotated[kind, BeforeValidator(convert)] if converts else kind

    if isinstance(node, ast.Constant):
        if isinstance(node.value, str):
            return _build(ast.parse(node.value, mode="eval").body, converts)
        return ... if node.value is ... else type(None)

    arguments: list[ast.expr] = []
    if isinstance(node, ast.BinOp):
        name, arguments = "Union", [node.left, node.right]
    elif isinstance(node, ast.Subscript):
        name = ast.unparse(node.value)
        arguments = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    else:
        name = ast.unparse(node)
    name = name.removeprefix("typing.")

    if name == "Literal":
        choices = [ast.literal_eval(argument) for argument in arguments]
        return Annotated[Any, PlainValidator(partial(_choose, choices, converts))]
    if name in _SCALARS:
        return converting(_SCALARS[name], _path_to_text if name == "str" else _read_text)
    if name == "Part":
        return Annotated[Any, PlainValidator(lambda x: x if is_reference(x) else _require_object(x))]
    if name == "Any":
        return Any
    if name not in ("Union", "Optional", "list", "dict", "tuple"):
        return Annotated[Any, PlainValidator(_require_object)]

    inner = tuple(_build(argument, converts) for argument in arguments)
    if name in ("Union", "Optional"):
        members = (*inner, None) if name == "Optional" else inner
        return Union[members]  # noqa: UP007
    container: Any = {"list": list, "dict": dict, "tuple": tuple}[name]
    kind = container[inner] if inner else container
    return converting(kind, _list_to_tuple) if name == "tuple" else kind


def _choose(choices: list[Any], converts: bool, value: Any) -> Any:
    for choice in choices:
        spelling, given = (_read_text(choice), _read_text(value)) if converts else (choice, value)
        if type(spelling) is type(given) and spelling == given:
            return choice
    raise ValueError("not one of the choices")


def _require_object(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | list | tuple | dict):
        raise ValueError("not a Python object")
    return value


def _read_text(value: Any) -> Any:
    return read_value(value) if isinstance(value, str) else value


def _path_to_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _list_to_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value

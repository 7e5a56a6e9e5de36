"""A stage's parameters: reading their declarations, checking values, and recording them."""

import ast
import io
import math
import os
import re
import reprlib
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from preflab import compat
from preflab.errors import InputError, suggest
from preflab.protocols import reference_of
from preflab.runs.annotations import fit
from preflab.runs.yaml_text import read_value

REQUIRED = ("output_dir", "seed", "method")
MAX_COUNT = 10**10  # any more is a slip, which would fill the memory or never end
COMPUTED: Any = object()  # a default that is no literal, so only the kernel knows it

_SECRET = re.compile(
    r"(.*[_-])?(api[_-]?key|secret|secret[_-]key|password|authorization)"
    r"|((access|api|auth|bearer|hf|hub)[_-])?token",
    re.IGNORECASE,
)
# In a model's extra_body, where servers have many more names for a key.
_KEY_NAME = re.compile(
    r"(?i).*(?:(?<!cache_)key|api_?keys|secret|password|credentials?|(?:access|auth|refresh|session)_?token)"
)
_KEY_TEXT = re.compile(r"(?:sk-|hf_|gsk_|AIza|Bearer )\S{8}|\w+://[^/\s]*:[^/\s]*@")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*|")
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


class Typed(str):
    """Text from a command line: its YAML reading counts where that fits, and else the text does."""


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str
    default: Any
    default_source: str
    meaning: str

    def check(self, value: Any) -> Any:
        """`value` as this parameter's type, or an InputError."""
        readings = [read_value(str(value)), str(value)] if isinstance(value, Typed) else [value]
        refuse_secrets(self.name, readings[0])
        for reading in readings:
            try:
                fitted = fit(self.annotation, reading)
            except ValueError:
                continue
            if any(isinstance(leaf, float) and math.isnan(leaf) for leaf in leaves(fitted)):
                raise InputError(f"The parameter {self.name} must not be or hold NaN.")
            if self.name.startswith(("n_", "num_")) and isinstance(fitted, int) and fitted > MAX_COUNT:
                raise InputError(
                    f"The parameter {self.name} is {fitted:,}. A count may be {MAX_COUNT:,} at most."
                )
            return fitted
        wanted = re.sub(r"\bPart\b", "module:name of your own", self.annotation)
        raise InputError(f"The parameter {self.name} must be {wanted}, not {_SHORT.repr(readings[0])}.")


def parse_parameters(source: str) -> dict[str, Parameter]:
    """The lines `name: type = default  # meaning` of a cell. Raises SyntaxError."""
    statements = ast.parse(source).body
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {token.start[0]: token.string for token in tokens if token.type == tokenize.COMMENT}
    parameters = {}
    for statement in statements:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                annotation = ast.unparse(statement.annotation)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                annotation = "Any"
            case _:
                continue
        default = COMPUTED
        with suppress(ValueError, TypeError):
            default = ast.literal_eval(value)
        lines = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
        meaning = " ".join(comments[line].lstrip("# ") for line in lines if line in comments)
        parameters[name] = Parameter(name, annotation, default, ast.unparse(value), meaning)
    return parameters


def moved_parameters(stage: str) -> dict[str, Parameter]:
    purpose, source = compat.MOVED_PARAMETERS.get(stage, ("", ""))
    return parse_parameters(source.replace("\n", f"  # {purpose}\n"))


def check_declarations(parameters: Mapping[str, Parameter], stage: str) -> None:
    if missing := [name for name in REQUIRED if name not in parameters]:
        raise InputError(f"The parameters cell of {stage} must declare {' and '.join(missing)}.")
    for parameter in parameters.values():
        try:
            fit(f"None | ({parameter.annotation})", None)
        except (SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{stage}: the type of {parameter.name} cannot be read: {error}") from error


def check_names(names: Iterable[str], parameters: Mapping[str, Parameter], stage: str) -> None:
    for name in names:
        if name not in parameters:
            raise InputError(f"{stage} has no parameter {name!r}. {suggest(name, parameters)}")


def check_values(
    values: Mapping[str, Any], parameters: Mapping[str, Parameter], stage: str
) -> dict[str, Any]:
    check_names(values, parameters, stage)
    return {name: parameters[name].check(value) for name, value in values.items()}


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested lists and dicts, keys included."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def to_json(value: Any) -> Any:
    """`value` as run.json records it. A Python object becomes `module:qualname`."""
    if isinstance(value, dict):
        return {str(to_json(key)): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, partial):
        return to_json([value.func, *value.args, value.keywords])
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return reference_of(value)


def refuse_secrets(name: str, value: Any) -> None:
    if isinstance(value, str) and value.startswith("{"):
        value = read_value(value)
    for key, item in _filled_items({name: value}):
        is_pasted = key == "api_key_env" and not _VARIABLE.fullmatch(str(item))
        if name.endswith("model") and (is_pasted or (key == "base_url" and re.search("[@?]", str(item)))):
            raise InputError(
                f"The parameter {name} may hold a key in {key}, which would be saved with the run. Put the "
                "key in an environment variable, and give that variable's name, in capitals, as api_key_env."
            )
        for field, text in _filled_items(item) if key == "extra_body" else ():
            texts = map(str, text if isinstance(text, list | tuple) else [text])
            is_key = (
                _SECRET.fullmatch(field) or _KEY_NAME.fullmatch(field) or any(map(_KEY_TEXT.match, texts))
            )
            if not _VARIABLE.fullmatch(str(text)) if field.endswith("_env") else is_key:
                raise InputError(
                    f"The parameter {name} may hold a key in extra_body's {field!r}, which would be saved "
                    "with the run. Put the key in an environment variable, and give that variable's name, in "
                    f"capitals, as {field.removesuffix('_env')}_env."
                )
        if _SECRET.fullmatch(key):
            raise InputError(
                f"The parameter {name} holds {key!r}, which would be saved in the notebook and the report. "
                "Put the key in an environment variable, and give that variable's name as api_key_env."
            )


def _filled_items(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((str(key), item) for key, item in value.items() if item is not None)
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _filled_items(item)

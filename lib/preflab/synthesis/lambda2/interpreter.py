"""Runs expressions, eagerly, within limits on steps and on the size of values."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from preflab.synthesis.lambda2.syntax import CONSTANTS, SIGNATURES, Call, Expression, Lambda
from preflab.synthesis.language import Function, ProgramError, same_value

MAX_STEPS = 100_000  # a call is one step, and one more for each item of a list that it is given
MAX_ITEMS = 1_000

# The steps that are left, then the value of each variable in scope.
Frame = list[Any]
Compiled = Callable[[Frame], Any]
Watcher = Callable[[Call, list[Any], Any], None]


def _wrap(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


def _checked(items: list[Any]) -> list[Any]:
    if len(items) > MAX_ITEMS:
        raise ProgramError("RUNTIMEERROR", f"a list has over {MAX_ITEMS:,} items.")
    kinds = set(map(type, items))
    if len(kinds) > 1:
        raise ProgramError("TYPEERROR", "a list would hold items of different types.")
    if list in kinds:
        inner = {type(row[0]) for row in items if row}
        if len(inner) > 1 or list in inner:
            raise ProgramError("TYPEERROR", "lists of lists hold integers, or else booleans.")
    return items


def _expect(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ProgramError("TYPEERROR", f"{kind.__name__} is needed, not {type(value).__name__}.")
    return value


def _integers(items: list[Any]) -> list[int]:
    if not items:
        raise ProgramError("RUNTIMEERROR", "an empty list has no least or greatest item.")
    _expect(int, items[0])
    return items


def _position(index: int, count: int) -> int:
    if not 0 <= index < count:
        raise ProgramError("RUNTIMEERROR", f"index {index} is outside the list.")
    return index


def _insert(items: list[Any], index: int, value: Any) -> list[Any]:
    return _checked([*items[: _position(index, len(items) + 1)], value, *items[index:]])


_OPERATORS: dict[str, Callable[..., Any]] = {
    "plus": lambda i, j: _wrap(i + j),
    "minus": lambda i, j: _wrap(i - j),
    "times": lambda i, j: _wrap(i * j),
    "lt": operator.lt,
    "gt": operator.gt,
    "and": operator.and_,
    "or": operator.or_,
    "neg": operator.not_,
    "equals": same_value,
    "len": len,
    "contains": lambda xs, value: value in xs and any(same_value(x, value) for x in xs),
    "min": lambda xs: min(_integers(xs)),
    "max": lambda xs: max(_integers(xs)),
    "indexinto": lambda xs, i: xs[_position(i, len(xs))],
    "cons": lambda value, xs: _checked([value, *xs]),
    "concat": lambda xs, ys: _checked(xs + ys),
    "insert": _insert,
    "map": lambda f, xs: _checked(list(map(f, xs))),
    "filter": lambda f, xs: [x for x in xs if _expect(bool, f(x))],
    "foldl": lambda f, start, xs: reduce(f, xs, start),
    "foldr": lambda f, start, xs: reduce(f, reversed(xs), start),
    "recl": lambda f, empty, xs: f(xs[0], xs[1:]) if xs else empty,
}
_PYTHON_TYPES = {"int": int, "bool": bool, "[int]": list, "[A]": list}


def compile_program(program: Lambda, watch: Watcher | None = None) -> Function:
    """`watch` is told of each call, with its arguments and its result."""
    body = _compile(program.body, _extended((), program), watch)
    n_inputs = len(program.parameters)

    def run(inputs: Sequence[Any]) -> Any:
        if len(inputs) != n_inputs:
            raise ProgramError("TYPEERROR", f"the program takes {n_inputs} inputs, not {len(inputs)}.")
        for value in inputs:
            _check_input(value, 2)
        return body([MAX_STEPS, *inputs])

    return run


def _check_input(value: Any, depth: int) -> None:
    if type(value) is list and depth:
        for item in value[:MAX_ITEMS]:
            if type(item) is not int or not -(2**31) <= item < 2**31:
                _check_input(item, depth - 1)
        _checked(value)
    elif type(value) not in (int, bool):
        raise ProgramError("TYPEERROR", "inputs are integers, booleans, and lists nested up to two deep.")
    elif value != _wrap(value):
        raise ProgramError("RUNTIMEERROR", "an input does not fit in 32 bits.")


def _extended(scope: tuple[str, ...], node: Lambda) -> tuple[str, ...]:
    names = node.parameters
    if len(set(names)) < len(names) or not CONSTANTS.keys().isdisjoint(names):
        raise ProgramError("PARSEERROR", "a lambda's parameters need different names, and no constant's.")
    return scope + names


def _compile(node: Expression, scope: tuple[str, ...], watch: Watcher | None) -> Compiled:
    if isinstance(node, Call):
        return _compile_call(node, scope, watch)
    if isinstance(node, Lambda):
        body, first = _compile(node.body, _extended(scope, node), watch), len(scope) + 1

        def close_over(frame: Frame) -> Callable[..., Any]:
            def apply(*values: Any) -> Any:
                frame[first:] = values
                return body(frame)

            return apply

        return close_over
    if node in CONSTANTS:
        constant = CONSTANTS[node]
        return lambda _: constant
    if node not in scope:
        raise ProgramError("NAMEERROR", f"{node[:60]!r} is not a parameter here.")
    return operator.itemgetter(len(scope) - scope[::-1].index(node))


def _compile_call(node: Call, scope: tuple[str, ...], watch: Watcher | None) -> Compiled:
    name, arguments = node
    if name not in SIGNATURES:
        raise ProgramError("NAMEERROR", f"{name[:60]!r} is not an operator.")
    takes = SIGNATURES[name][:-1]
    if len(arguments) != len(takes):
        raise ProgramError("PARSEERROR", f"{name} takes {len(takes)} arguments, not {len(arguments)}.")
    wanted = len(takes[0].split()) if ":" in takes[0] else 0
    if wanted != (len(arguments[0].parameters) if isinstance(arguments[0], Lambda) else 0):
        first = f"a lambda of {wanted} parameters" if wanted else "no lambda"
        raise ProgramError("TYPEERROR", f"{name} takes {first} as its first argument.")
    parts = [
        (_compile(x, scope, watch), _PYTHON_TYPES.get(kind)) for x, kind in zip(arguments, takes, strict=True)
    ]
    apply = _OPERATORS[name]

    def call(frame: Frame) -> Any:
        values, steps = [], 1
        for part, kind in parts:
            value = part(frame)
            if kind and type(value) is not kind:
                _expect(kind, value)
            if type(value) is list and value:
                steps += len(value) + (sum(map(len, value)) if type(value[0]) is list else 0)
            values.append(value)
        frame[0] -= steps
        if frame[0] < 0:
            raise ProgramError("RUNTIMEERROR", f"the program took over {MAX_STEPS:,} steps.")
        result = apply(*values)
        if watch:
            watch(node, values, result)
        return result

    return call

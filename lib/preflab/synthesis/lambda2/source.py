"""The language as source text, and its typed sampler."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from random import Random
from typing import Any

from preflab.errors import check_range
from preflab.synthesis.lambda2 import syntax
from preflab.synthesis.lambda2.interpreter import compile_program
from preflab.synthesis.lambda2.syntax import BOOL, INT, LIST, SIGNATURES, Call, Expression, Lambda
from preflab.synthesis.language import Chooser, DeadEnd, Function, Language

LAMBDA_RULES = ("lambda:1", "lambda:2", "lambda:3")
RULES = (
    *LAMBDA_RULES,
    *syntax.TYPES,
    "variable",
    "integer",
    "boolean",
    *SIGNATURES,
    *syntax.INTEGERS,
    *syntax.BOOLEANS,
)

_CONSTANT_RULES = {INT: ("integer",), BOOL: ("boolean",)}
_ITEMS = range(-5, 16)

# An operator's argument: the types of a lambda's parameters, if it is one, and the type of its value.
Slot = tuple[tuple[str, ...], str]


def _instances(operator: str, result: str) -> dict[str, tuple[Slot, ...]]:
    """The operator's typings that give `result`, by the type that stands for A."""
    found = {}
    for a, b in product(syntax.TYPES, syntax.TYPES):
        *takes, gives = (part.replace("A", a).replace("B", b) for part in SIGNATURES[operator])
        slots = tuple((tuple(x.rpartition(":")[0].split()), x.rpartition(":")[2]) for x in takes)
        if gives == result and all({*parameters, value} <= {*syntax.TYPES} for parameters, value in slots):
            found[a] = slots
    return found


@cache
def _choices(
    kind: str, types_in_scope: frozenset[str], depth: int
) -> tuple[tuple[str, ...], dict[str, dict[str, tuple[Slot, ...]]]]:
    """The rules that can be finished within `depth`, and each operator's typings. So no draw backtracks."""
    typings = {}
    for operator in SIGNATURES if depth else ():
        possible = {
            a: slots
            for a, slots in _instances(operator, kind).items()
            if all(_choices(value, types_in_scope.union(own), depth - 1)[0] for own, value in slots)
        }
        if possible:
            typings[operator] = possible
    variable = ("variable",) if kind in types_in_scope else ()
    return (*variable, *_CONSTANT_RULES.get(kind, ()), *typings), typings


def _named(types: tuple[str, ...], scope: tuple[str, ...]) -> tuple[str, ...]:
    """The first free name of each type."""
    names: tuple[str, ...] = ()
    for kind in types:
        free = [name for name in syntax.NAMES[kind] if name not in scope and name not in names]
        if not free:
            raise DeadEnd
        names += (free[0],)
    return names


class Lambda2(Language):
    """`max_depth` is how deep the sampler nests calls."""

    rules = RULES

    def __init__(self, *, max_depth: int = 2) -> None:
        check_range(1, 6, max_depth=max_depth)
        self._max_depth = max_depth

    def draw(self, choose: Chooser) -> Lambda:
        used = set()

        def expression(kind: str, scope: tuple[str, ...], types: frozenset[str], depth: int) -> Expression:
            eligible, typings = _choices(kind, types, depth)
            rule = choose(tuple(typings) if depth == self._max_depth else eligible)
            if rule == "variable":
                name = choose.random.choice([name for name in scope if syntax.TYPE_OF_NAME[name] == kind])
                used.add(name)
                return name
            if rule not in typings:
                return choose(syntax.INTEGERS if rule == "integer" else syntax.BOOLEANS)
            open_types = tuple(typings[rule])
            is_open = len(open_types) > 1 and "A" in "".join(SIGNATURES[rule])
            arguments: list[Expression] = []
            for own, value in typings[rule][choose(open_types) if is_open else open_types[0]]:
                if own:
                    names = _named(own, scope)
                    body = expression(value, scope + names, types.union(own), depth - 1)
                    arguments.append(Lambda(names, body))
                else:
                    arguments.append(expression(value, scope, types, depth - 1))
            return Call(rule, tuple(arguments))

        inputs = tuple(choose(syntax.TYPES) for _ in range(LAMBDA_RULES.index(choose(LAMBDA_RULES)) + 1))
        names, types = _named(inputs, ()), frozenset(inputs)
        results = tuple(kind for kind in syntax.TYPES if _choices(kind, types, self._max_depth)[1])
        body = expression(choose(results), names, types, self._max_depth)
        if not used.issuperset(names):
            raise DeadEnd
        return Lambda(names, body)

    def rules_of(self, program: Lambda) -> Iterator[str]:
        yield LAMBDA_RULES[min(len(program.parameters), len(LAMBDA_RULES)) - 1]
        types = [*map(syntax.type_of, program.parameters), syntax.type_of(program)]
        yield from (kind for kind in types if kind in syntax.TYPES)
        waiting = [program.body]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Lambda):
                waiting.append(node.body)
            elif isinstance(node, Call):
                yield node.operator
                waiting.extend(node.arguments)
            else:
                yield from leaf_rules(node)

    def parse(self, source: str) -> Lambda:
        return syntax.parse(source)

    def unparse(self, program: Lambda) -> str:
        return syntax.unparse(program)

    def compile(self, program: Lambda) -> Function:
        return compile_program(program)

    def input_types(self, program: Lambda) -> tuple[str, ...]:
        return tuple(syntax.TYPE_OF_NAME.get(name, INT) for name in program.parameters)

    def draw_input(self, type_name: str, random: Random) -> Any:
        if type_name == INT:
            return random.choice(_ITEMS)
        if type_name == BOOL:
            return random.random() < 0.5
        length = random.randrange(6)
        if type_name == LIST:
            return random.choices(_ITEMS, k=length)
        return [random.choices(_ITEMS, k=random.randrange(6)) for _ in range(length)]


def leaf_rules(word: str) -> tuple[str, ...]:
    return (
        ("integer", word)
        if word in syntax.INTEGERS
        else ("boolean", word)
        if word in syntax.BOOLEANS
        else ("variable",)
    )

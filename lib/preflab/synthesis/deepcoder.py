"""DeepCoder's list language (Balog et al., 2017), in Roper's syntax: one statement to a line."""

import json
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from random import Random
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

from preflab.errors import check_choice, check_range
from preflab.synthesis.language import Chooser, Function, Language, ProgramError

LOWEST, HIGHEST, MAX_ITEMS = -256, 255, 20
MAX_STATEMENTS = 100
INT, LIST = "int", "[int]"


def _access(index: int, items: list[int]) -> int:
    if index < 0:
        raise IndexError
    return items[index]


class Operator(NamedTuple):
    takes: tuple[str, ...]
    gives: str
    apply: Callable[..., Any]


# f maps an item, p tests one, and g combines two.
OPERATORS = {
    "Head": Operator((LIST,), INT, operator.itemgetter(0)),
    "Last": Operator((LIST,), INT, operator.itemgetter(-1)),
    "Minimum": Operator((LIST,), INT, min),
    "Maximum": Operator((LIST,), INT, max),
    "Sum": Operator((LIST,), INT, sum),
    "Access": Operator((INT, LIST), INT, _access),
    "Count": Operator(("p", LIST), INT, lambda p, xs: sum(map(p, xs))),
    "Reverse": Operator((LIST,), LIST, lambda xs: xs[::-1]),
    "Sort": Operator((LIST,), LIST, sorted),
    "Take": Operator((INT, LIST), LIST, lambda n, xs: xs[:n]),
    "Drop": Operator((INT, LIST), LIST, lambda n, xs: xs[n:]),
    "Map": Operator(("f", LIST), LIST, lambda f, xs: list(map(f, xs))),
    "Filter": Operator(("p", LIST), LIST, lambda p, xs: list(filter(p, xs))),
    "ZipWith": Operator(("g", LIST, LIST), LIST, lambda g, xs, ys: list(map(g, xs, ys))),
    "ScanL1": Operator(("g", LIST), LIST, lambda g, xs: list(accumulate(xs, g))),
}
Lambdas = dict[str, Callable[..., Any]]
_MAPS: Lambdas = {
    "(+1)": lambda x: x + 1,
    "(-1)": lambda x: x - 1,
    "(*2)": lambda x: x * 2,
    "(/2)": lambda x: int(x / 2),
    "(*(-1))": operator.neg,
    "(**2)": lambda x: x * x,
    "(*3)": lambda x: x * 3,
    "(/3)": lambda x: int(x / 3),
    "(*4)": lambda x: x * 4,
    "(/4)": lambda x: int(x / 4),
}
_TESTS: Lambdas = {
    "(>0)": lambda x: x > 0,
    "(<0)": lambda x: x < 0,
    "(%2==0)": lambda x: x % 2 == 0,
    "(%2==1)": lambda x: x % 2 == 1,
}
_COMBINERS: Lambdas = {"(+)": operator.add, "(-)": operator.sub, "(*)": operator.mul, "MIN": min, "MAX": max}
LAMBDAS = {"f": _MAPS, "p": _TESTS, "g": _COMBINERS}
_FLOOR_DIVISION = {"(/2)": lambda x: x // 2, "(/3)": lambda x: x // 3, "(/4)": lambda x: x // 4}
_LAMBDA_NAMES = {role: tuple(own) for role, own in LAMBDAS.items()}
_LAMBDA_ROLES = {name: role for role, own in LAMBDAS.items() for name in own}
_GIVING = {kind: tuple(name for name, x in OPERATORS.items() if x.gives == kind) for kind in (INT, LIST)}
_MAX_INPUTS_OF_A_TYPE = 2
_STATEMENT = re.compile(r"([a-z])\s*:=\s*(\S.*)")


class Statement(NamedTuple):
    variable: str
    head: str  # an operator, or the type of a declared input
    arguments: tuple[str, ...] = ()


Program = tuple[Statement, ...]


class DeepCoder(Language):
    """`division` rounds to zero as DeepCoder's does, or down as ExeDec's. The rest shapes the samples."""

    word_pattern = r"\s*[a-z]:=|\s*\S+"

    def __init__(
        self,
        *,
        division: Literal["truncate", "floor"] = "truncate",
        max_operators: int = 4,
        max_input_length: int = 12,
        max_input_item: int = 19,
    ) -> None:
        check_choice("division", division, ("truncate", "floor"))
        check_range(1, len(ascii_lowercase) - 2 * _MAX_INPUTS_OF_A_TYPE, max_operators=max_operators)
        check_range(3, MAX_ITEMS, max_input_length=max_input_length)
        check_range(1, HIGHEST, max_input_item=max_input_item)
        self._lambdas = {name: LAMBDAS[role][name] for name, role in _LAMBDA_ROLES.items()}
        if division == "floor":
            self._lambdas |= _FLOOR_DIVISION
        self._sizes = tuple(f"operators:{count}" for count in range(1, max_operators + 1))
        self._lengths = range(3, max_input_length + 1)
        self._items = range(-max_input_item, max_input_item + 1)
        self.rules = (*self._sizes, "input", "reuse", *OPERATORS, *_LAMBDA_ROLES)

    def draw(self, choose: Chooser) -> Program:
        """From the result backwards, so that every statement is used."""
        made: list[tuple[str, str, list[int | str]]] = []  # type, head, and lambdas or places in this list

        def variable(kind: str) -> int:
            earlier = [place for place, own in enumerate(made) if own[0] == kind]
            if earlier:
                is_full = sum(made[place][1] == kind for place in earlier) == _MAX_INPUTS_OF_A_TYPE
                if choose(("reuse",) if is_full else ("input", "reuse")) == "reuse":
                    return choose.random.choice(earlier)
            made.append((kind, kind, []))
            return len(made) - 1

        def call(eligible: tuple[str, ...], n_operators: int) -> int:
            head = choose(eligible)
            takes, gives, _ = OPERATORS[head]
            operands = [kind for kind in takes if kind not in LAMBDAS]
            first = choose.random.randrange(n_operators) if len(operands) == 2 else n_operators - 1
            arguments: list[int | str] = [choose(_LAMBDA_NAMES[role]) for role in takes if role in LAMBDAS]
            for kind, share in zip(operands, (first, n_operators - 1 - first), strict=False):
                arguments.append(call(_GIVING[kind], share) if share else variable(kind))
            made.append((gives, head, arguments))
            return len(made) - 1

        call(_GIVING[INT] + _GIVING[LIST], self._sizes.index(choose(self._sizes)) + 1)
        # Integer inputs are declared first, as the original prints them.
        order = sorted(range(len(made)), key=lambda place: (made[place][1] != INT, made[place][1] != LIST))
        names: dict[int | str, str] = dict(zip(order, ascii_lowercase, strict=False))
        return tuple(
            Statement(names[place], made[place][1], tuple(names.get(x) or str(x) for x in made[place][2]))
            for place in order
        )

    def rules_of(self, program: Program) -> Iterator[str]:
        calls = [statement for statement in program if statement.head in OPERATORS]
        inputs = {statement.variable for statement in program if statement.head not in OPERATORS}
        yield self._sizes[min(max(len(calls), 1), len(self._sizes)) - 1]
        used = set()
        for _, head, arguments in calls:
            yield head
            for name in arguments:
                if name in _LAMBDA_ROLES:
                    yield name
                elif name in used:
                    yield "reuse"
                elif name in inputs:
                    yield "input"
                used.add(name)

    def parse(self, source: str) -> Program:
        lines = [line.strip() for line in source.split("\n") if line.strip()]
        if not 1 <= len(lines) <= MAX_STATEMENTS:
            raise ProgramError("PARSEERROR", f"a program has 1 to {MAX_STATEMENTS} lines, not {len(lines)}.")
        return tuple(map(_parse_statement, lines))

    def unparse(self, program: Program) -> str:
        return "\n".join(f"{name}:={' '.join((head, *arguments))}" for name, head, arguments in program)

    def compile(self, program: Program) -> Function:
        _check_names_and_types(program)
        declared = self.input_types(program)
        steps = [
            (name, OPERATORS[head].apply if arguments else None, arguments)
            for name, head, arguments in program
        ]

        def run(inputs: Sequence[Any]) -> Any:
            if tuple(map(_type_of, inputs)) != declared:
                raise ProgramError("TYPEERROR", f"the program takes ({', '.join(declared)}) as inputs.")
            values: dict[str, Any] = self._lambdas.copy()
            waiting = iter(inputs)
            for name, apply, arguments in steps:
                try:
                    value = apply(*[values[x] for x in arguments]) if apply else next(waiting)
                except (IndexError, ValueError):
                    raise ProgramError(
                        "RUNTIMEERROR", f"{name} asks for an item that is not there."
                    ) from None
                items = value if type(value) is list else [value]
                if items and (len(items) > MAX_ITEMS or min(items) < LOWEST or max(items) > HIGHEST):
                    limits = f"integers from {LOWEST} to {HIGHEST}, and lists of {MAX_ITEMS}"
                    raise ProgramError("RUNTIMEERROR", f"{name} is past the limits: {limits}.")
                values[name] = value
            return value

        return run

    def input_types(self, program: Program) -> tuple[str, ...]:
        return tuple(head for _, head, arguments in program if not arguments)

    def draw_input(self, type_name: str, random: Random) -> Any:
        if type_name == INT:
            return random.randint(-9, 9)
        return random.choices(self._items, k=random.choice(self._lengths))

    def write_inputs(self, inputs: Sequence[Any]) -> str:
        named = sorted(zip(ascii_lowercase, inputs, strict=False), key=lambda pair: type(pair[1]) is list)
        return "\n".join(f"{name} = {json.dumps(value)}" for name, value in named)


def _parse_statement(line: str) -> Statement:
    match = _STATEMENT.fullmatch(line)
    if not match:
        raise ProgramError("PARSEERROR", f"{line[:60]!r} is not a statement such as 'c:=Map (*2) a'.")
    head, *arguments = match[2].split()
    if head not in (INT, LIST) and not head.isidentifier():
        raise ProgramError("PARSEERROR", f"{line[:60]!r} has neither a type nor an operator after ':='.")
    if head not in (INT, LIST, *OPERATORS):
        raise ProgramError("NAMEERROR", f"{head[:60]!r} is not an operator.")
    expected = len(OPERATORS[head].takes) if head in OPERATORS else 0
    if len(arguments) != expected:
        raise ProgramError("PARSEERROR", f"{head} takes {expected} arguments, not {len(arguments)}.")
    for argument in arguments:
        if not argument.isidentifier() and not (argument[0], argument[-1]) == ("(", ")"):
            raise ProgramError("PARSEERROR", f"{argument[:60]!r} is neither a variable nor a lambda.")
    return Statement(match[1], head, tuple(arguments))


def _check_names_and_types(program: Program) -> None:
    types = _LAMBDA_ROLES.copy()
    for name, head, arguments in program:
        takes, gives, _ = OPERATORS.get(head) or ((), head, None)
        for argument, wanted in zip(arguments, takes, strict=True):
            if argument not in types:
                raise ProgramError("NAMEERROR", f"{argument[:60]!r} is no earlier variable and no lambda.")
            if types[argument] != wanted:
                expected = f"one of {' '.join(LAMBDAS[wanted])}" if wanted in LAMBDAS else wanted
                raise ProgramError("TYPEERROR", f"{head} needs {expected} where it is given {argument}.")
        types[name] = gives


def _type_of(value: Any) -> str | None:
    if type(value) is list:
        return LIST if {int}.issuperset(map(type, value)) else None
    return INT if type(value) is int else None

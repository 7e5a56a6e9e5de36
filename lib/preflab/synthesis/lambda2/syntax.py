"""Expressions, their types, and their text."""

from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from lark import Lark, LarkError, Transformer

from preflab.synthesis.language import ProgramError

MAX_NESTING = 40

INT, BOOL, LIST, LISTS = TYPES = "int", "bool", "[int]", "[[int]]"
# The sampler names a variable after its type. The interpreter looks at values alone.
NAMES = {INT: "ijklmn", BOOL: "opqr", LIST: "stuvw", LISTS: "xyzabc"}
TYPE_OF_NAME = {name: kind for kind, names in NAMES.items() for name in names}
INTEGERS = tuple(map(str, range(-5, 16)))
BOOLEANS = ("true", "false")
CONSTANTS = {text: int(text) for text in INTEGERS} | {"true": True, "false": False}


class Lambda(NamedTuple):
    parameters: tuple[str, ...]
    body: Any


class Call(NamedTuple):
    operator: str
    arguments: tuple[Any, ...]


Expression = Lambda | Call | str  # a string is a variable or a constant

# Arguments, then the result. A and B stand for any type, and `A B:C` for a lambda from A and B to C.
SIGNATURES = {
    **dict.fromkeys(("plus", "minus", "times"), ("int", "int", "int")),
    **dict.fromkeys(("lt", "gt"), ("int", "int", "bool")),
    **dict.fromkeys(("and", "or"), ("bool", "bool", "bool")),
    "neg": ("bool", "bool"),
    "equals": ("A", "A", "bool"),
    "len": ("[A]", "int"),
    "contains": ("[A]", "A", "bool"),
    **dict.fromkeys(("min", "max"), ("[int]", "int")),
    "indexinto": ("[A]", "int", "A"),
    "cons": ("A", "[A]", "[A]"),
    "concat": ("[A]", "[A]", "[A]"),
    "insert": ("[A]", "int", "A", "[A]"),
    "map": ("A:B", "[A]", "[B]"),
    "filter": ("A:bool", "[A]", "[A]"),
    **dict.fromkeys(("foldl", "foldr"), ("B A:B", "B", "[A]", "B")),
    "recl": ("A [A]:B", "B", "[A]", "B"),
}

_GRAMMAR = r"""
    function: "lambda" NAME ("," NAME)* ":" expression
    ?expression: call | word
    call: NAME "(" (function | expression) ("," expression)* ")"
    word: NAME | NUMBER
    NAME: /[A-Za-z_][A-Za-z0-9_]*/
    NUMBER: /-?[0-9]+/
    %ignore /\s+/
"""


class _Builder(Transformer):
    def function(self, parts: list[Any]) -> Lambda:
        return Lambda(tuple(map(str, parts[:-1])), parts[-1])

    def call(self, parts: list[Any]) -> Call:
        return Call(str(parts[0]), tuple(parts[1:]))

    def word(self, parts: list[Any]) -> str:
        if parts[0].type == "NUMBER" and parts[0] not in CONSTANTS:
            raise ProgramError("PARSEERROR", f"{parts[0][:60]} is not one of the constants, -5 to 15.")
        return str(parts[0])


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="function", parser="lalr", lexer="basic", transformer=_Builder())


def parse(source: str) -> Any:
    if max(accumulate((x == "(") - (x == ")") for x in source), default=0) > MAX_NESTING:
        raise ProgramError("PARSEERROR", f"calls are nested more than {MAX_NESTING} deep.")
    try:
        return _parser().parse(source)
    except LarkError as error:
        raise ProgramError("PARSEERROR", str(error).strip().split("\n")[0][:200]) from None


def unparse(node: Expression) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, Lambda):
        return f"lambda {' , '.join(node.parameters)} : {unparse(node.body)}"
    return f"{node.operator} ( {' , '.join(map(unparse, node.arguments))} )"


def type_of(node: Expression) -> str:
    """The type under the sampler's names; for a lambda, that of its body. `any` where they do not tell."""
    if isinstance(node, str):
        return INT if node in INTEGERS else BOOL if node in BOOLEANS else TYPE_OF_NAME.get(node, "any")
    if isinstance(node, Lambda):
        return type_of(node.body)
    *takes, gives = SIGNATURES.get(node.operator, ("any",))
    for wanted, argument in zip(takes, node.arguments, strict=False):
        for letter in "AB":
            if letter in gives and wanted.split(":")[-1] == letter:
                return gives.replace(letter, type_of(argument))
            if letter in gives and wanted == f"[{letter}]":
                found = type_of(argument)
                return gives.replace(letter, found[1:-1] if found.startswith("[") else "any")
    return "any" if "A" in gives or "B" in gives else gives

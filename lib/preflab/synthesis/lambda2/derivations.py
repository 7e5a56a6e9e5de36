"""`lambda2cfg`: a program as its derivation tree, one node to a line, with attributes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from preflab.errors import InputError
from preflab.synthesis.lambda2 import syntax
from preflab.synthesis.lambda2.interpreter import compile_program
from preflab.synthesis.lambda2.source import LAMBDA_RULES, RULES, Lambda2, leaf_rules
from preflab.synthesis.lambda2.syntax import SIGNATURES, Call, Expression, Lambda, type_of
from preflab.synthesis.language import ProgramError

_INDEX = {rule: index for index, rule in enumerate(RULES)}
_LINE = re.compile(r'(\t*)(?:([0-9]{1,4})|"([A-Za-z_][A-Za-z0-9_]*)") *(?:\{.*\})?')

# For each call, by identity: the values that each run-time property took.
Seen = dict[int, dict[str, set[bool]]]


@dataclass
class _Node:
    rule: str | None  # None for a terminal
    terminal: str | None
    children: list["_Node"] = field(default_factory=list)


class Lambda2Cfg(Lambda2):
    """Training text keeps the attributes whose key `attr_regex` matches at its start; None keeps all."""

    word_pattern = r"\n\t*| \{|\}|(?:, )?[^\s={},]+=|[^\s={},]+"

    def __init__(self, *, max_depth: int = 2, attr_regex: str | None = None) -> None:
        super().__init__(max_depth=max_depth)
        try:
            self._kept = re.compile(attr_regex or "")
        except re.error as error:
            raise InputError(f"attr_regex {attr_regex!r} is not a regular expression: {error}.") from None

    def unparse(self, program: Lambda) -> str:
        return "\n".join(f"{line} {{}}" for line, _ in _lines(program, 0, {}))

    def training_text(self, program: Lambda, inputs: Sequence[Sequence[Any]]) -> str:
        lines = []
        for line, attributes in _lines(program, 0, _observe(program, inputs)):
            kept = ", ".join(f"{key}={value}" for key, value in attributes.items() if self._kept.match(key))
            lines.append(f"{line} {{{kept}}}")
        return "\n".join(lines)

    def read_solution(self, source: str) -> Lambda:
        return (Lambda2() if source.lstrip().startswith("lambda") else self).read(source)

    def parse(self, source: str) -> Lambda:
        root = _decode(source)
        if root.rule not in LAMBDA_RULES:
            raise ProgramError("VERIFYERROR", "the root is not a lambda.")
        return _verify_lambda(root)


def _observe(program: Lambda, inputs: Sequence[Sequence[Any]]) -> Seen:
    seen: Seen = defaultdict(lambda: defaultdict(set))

    def watch(node: Call, arguments: list[Any], result: Any) -> None:
        lists = [value for value in arguments if type(value) is list]
        numbers = [value for value in arguments if type(value) is int]
        if lists:
            seen[id(node)]["input_non_empty"].add(bool(lists[0]))
        if type(result) is list:
            seen[id(node)]["output_non_empty"].add(bool(result))
        if numbers:
            seen[id(node)]["input_even"].add(numbers[0] % 2 == 0)

    run = compile_program(program, watch)
    for values in inputs:
        run(values)
    return seen


def _lines(node: Expression, level: int, seen: Seen) -> Iterator[tuple[str, dict[str, Any]]]:
    indent, kind = "\t" * level, type_of(node)
    if isinstance(node, str):
        rule, *constant = leaf_rules(node)
        yield f"{indent}{_INDEX[rule]}", {"type": kind, "constant" if constant else "chosenSymbol": node}
        yield f"{indent}\t{_INDEX[node]}" if constant else f'{indent}\t"{node}"', {}
    elif isinstance(node, Lambda):
        attributes: dict[str, Any] = {"type": kind, "length": len(node.parameters)}
        if isinstance(node.body, Call):
            attributes["rootStmtFunctionName"] = node.body.operator
        for name in node.parameters:
            attributes |= {f"{name}_is_decl": "true", f"{name}_typevar": type_of(name)}
        yield f"{indent}{_INDEX[LAMBDA_RULES[len(node.parameters) - 1]]}", attributes
        for name in node.parameters:
            yield f'{indent}\t"{name}"', {}
        yield from _lines(node.body, level + 1, seen)
    else:
        attributes = {"type": kind, "length": len(node.arguments)}
        attributes |= {f"{place}.type": type_of(x) for place, x in enumerate(node.arguments)}
        for key, values in seen.get(id(node), {}).items():
            if len(values) == 1:
                attributes[key] = "TRUE" if True in values else "FALSE"
        yield f"{indent}{_INDEX[node.operator]}", attributes
        for argument in node.arguments:
            yield from _lines(argument, level + 1, seen)


def _decode(source: str) -> _Node:
    path: list[_Node] = []
    for number, line in enumerate(source.rstrip().lstrip("\r\n").split("\n"), 1):
        match = _LINE.fullmatch(line.rstrip())
        if not match:
            raise ProgramError("DECODEERROR", f"line {number} holds no rule index and no quoted name.")
        level = len(match[1])
        if not (0 < level <= len(path) if path else level == 0) or level > 2 * syntax.MAX_NESTING:
            raise ProgramError("DECODEERROR", f"line {number} is indented wrongly, or too deeply.")
        if match[2] and int(match[2]) >= len(RULES):
            raise ProgramError("DECODEERROR", f"line {number}: there is no rule {match[2]}.")
        node = _Node(RULES[int(match[2])] if match[2] else None, match[3])
        if path:
            path[level - 1].children.append(node)
        path[level:] = [node]
    return path[0]


def _mismatch(node: _Node) -> ProgramError:
    return ProgramError(
        "VERIFYERROR", f"{node.rule or node.terminal} is out of place, or has wrong children."
    )


def _verify_name(node: _Node) -> str:
    if node.terminal is None or node.children or node.terminal in syntax.CONSTANTS:
        raise _mismatch(node)
    return node.terminal


def _verify_lambda(node: _Node) -> Lambda:
    if node.rule != f"lambda:{len(node.children) - 1}":
        raise _mismatch(node)
    return Lambda(tuple(map(_verify_name, node.children[:-1])), _verify(node.children[-1]))


def _verify(node: _Node) -> Expression:
    rule, children = node.rule, node.children
    if rule in SIGNATURES and len(children) == len(SIGNATURES[rule]) - 1:
        first = _verify_lambda if ":" in SIGNATURES[rule][0] else _verify
        return Call(rule, (first(children[0]), *map(_verify, children[1:])))
    if rule == "variable" and len(children) == 1:
        return _verify_name(children[0])
    constants = {"integer": syntax.INTEGERS, "boolean": syntax.BOOLEANS}.get(rule or "", ())
    if len(children) == 1 and children[0].rule in constants and not children[0].children:
        return str(children[0].rule)
    raise _mismatch(node)

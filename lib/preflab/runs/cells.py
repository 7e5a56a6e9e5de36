"""Reading a notebook's cells without running them: the names that they use, and the code behind a part."""

import ast
import dis
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from preflab.runs.parameters import to_json


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    text: str
    reads: frozenset[str]  # before it sets them
    sets: frozenset[str]

    @property
    def is_assignment(self) -> bool:
        return isinstance(self.node, ast.Assign | ast.AnnAssign | ast.AugAssign)

    @property
    def shown(self) -> str:
        """Its text, less what may be a key."""
        return re.sub(r"""(["'])[\w-]{24,}\1""", r"\1...\1", self.text)

    def changes(self, callable_names: Collection[str]) -> set[str]:
        """The variable in `x.size = 1` or `x[0] = 1`, and in `x.fit()` if it is among those names."""
        node, found = self.node, set()
        targets = getattr(node, "targets", [getattr(node, "target", None)]) if self.is_assignment else []
        is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        for target in [node.value.func] if is_call else targets:  # type: ignore[attr-defined]
            root = target
            while isinstance(root, ast.Attribute | ast.Subscript):
                root = root.value
            if (
                root is not target
                and isinstance(root, ast.Name)
                and (not is_call or root.id in callable_names)
            ):
                found.add(root.id)
        return found

    @property
    def is_definition(self) -> bool:
        return any(
            isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda) for node in ast.walk(self.node)
        )


@lru_cache(maxsize=4096)
def statements(cell: str) -> tuple[Statement, ...]:
    """Those at the top level; none if the cell is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # running the cell gives them
            return tuple(_statement(node, cell) for node in ast.parse(cell).body)
    except (SyntaxError, ValueError):
        return ()


def _statement(node: ast.stmt, cell: str) -> Statement:
    code = compile(ast.Module([node], []), "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    reads: set[str] = set()
    sets: set[str] = set()
    for step in dis.get_instructions(code):  # which, unlike the syntax tree, are in the order of execution
        if step.opname == "LOAD_NAME" and step.argval not in sets:
            reads.add(step.argval)
        elif step.opname == "STORE_NAME":
            sets.add(step.argval)
    reads |= set(_read_inside(code)) - sets
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    text = "\n".join(cell.split("\n")[first - 1 : node.end_lineno])
    return Statement(node, text, frozenset(reads - {"__annotations__"}), frozenset(sets))


def _read_inside(code: CodeType) -> Iterator[str]:
    """By its functions, classes and comprehensions."""
    for inner in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        yield from (x.argval for x in dis.get_instructions(inner) if x.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        yield from _read_inside(inner)


def declares_parameters(cell: str) -> bool:
    return any(isinstance(one.node, ast.AnnAssign) and "output_dir" in one.sets for one in statements(cell))


def code_behind(
    name: str, value: Any, history: Iterable[Sequence[Statement]], declared: Collection[str]
) -> list[Statement]:
    """If the parameter holds an object, the statements that made it and all that they use, last first."""
    defined_here = re.findall(r"__main__:(\w+)", str(to_json(value)))
    if not (defined_here or _holds_object(value)):
        return []
    makers: dict[str, list[Statement]] = {}
    for cell in history:
        fresh: set[str] = set()
        for one in cell:
            # A call in the cell that made a thing is part of making it. Elsewhere it is mostly a look at it.
            for own in one.changes(fresh) | (one.sets & one.reads):
                makers.get(own, []).append(one)
            makers |= {own: [one] for own in one.sets - one.reads}
            fresh |= one.sets
    # What is imported is hashed as a file, and an import's line may gain other names.
    makers = {x: own for x, own in makers.items() if not isinstance(own[0].node, ast.Import | ast.ImportFrom)}
    names = [name, *defined_here]
    for own in names:
        names += sorted(
            {read for one in makers.get(own, []) for read in one.reads}.difference(names, declared)
        )
    return list(dict.fromkeys(one for own in names for one in reversed(makers.get(own, []))))


def _holds_object(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_object, value.values() if isinstance(value, dict) else value))
    return callable(value) or hasattr(value, "__dict__")

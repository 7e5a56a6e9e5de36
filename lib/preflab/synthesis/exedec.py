"""ExeDec's DeepCoder tasks (Shi et al., 2024), rewritten in our layout and syntax."""

import re
from string import ascii_lowercase
from typing import Any

from preflab.errors import InputError
from preflab.synthesis.deepcoder import INT, LIST

_SPELLING = {"Scanl1": "ScanL1", "(min)": "MIN", "(max)": "MAX"}
_NUMBER = r"-?\d{1,18}"
_ASSIGNMENT = re.compile(r"\s*(x\d+)\s*=\s*(\S.*?)\s*")


def from_exedec(row: Any, place: str) -> Any:
    """`row` as one of our tasks. Any other layout comes back as it is."""
    problem = row.get("test_problem", row) if isinstance(row, dict) and "examples" not in row else None
    if not isinstance(problem, dict) or not {"inputs", "outputs"} <= problem.keys():
        return row
    inputs, outputs = problem["inputs"], problem["outputs"]
    source = problem.get("program", problem.get("dsl_program"))
    if isinstance(inputs, dict) and all(isinstance(own, list) for own in inputs.values()):
        sizes = {len(own) for own in inputs.values()}
        states = [dict(zip(inputs, values, strict=True)) for values in zip(*inputs.values(), strict=False)]
    elif isinstance(inputs, list) and all(isinstance(text, str) for text in inputs):
        sizes, states = {len(inputs)}, [_assignments(text, place) for text in inputs]
    else:
        raise InputError(f'{place}: "inputs" must list texts such as "x0 = [ 3 1 ] | x1 = 2".')
    if not isinstance(outputs, list) or not outputs or sizes != {len(outputs)}:
        raise InputError(f'{place}: "inputs" and "outputs" must each have an entry for every example.')
    statements = _assignments(source, place) if isinstance(source, str) else {}
    declared = [name for name, text in statements.items() if text == "INPUT"] or list(states[0])
    if any(state.keys() != set(declared) for state in states):
        raise InputError(f"{place}: every example must give the inputs {', '.join(declared)}, and no others.")
    examples: list[dict[str, Any]] = [
        {"inputs": [_value(state[name], place) for name in declared], "output": _value(output, place)}
        for state, output in zip(states, outputs, strict=True)
    ]
    program = _program(statements, dict(zip(declared, examples[0]["inputs"], strict=True)), place)
    task = {"examples": examples, "program": program if isinstance(source, str) else source}
    return task | ({"id": row.get("id", row.get("index"))} if row.keys() & {"id", "index"} else {})


def _assignments(text: str, place: str) -> dict[str, str]:
    found = [_ASSIGNMENT.fullmatch(part) for part in text.split("|")]
    named = {match[1]: match[2] for match in found if match}
    if len(named) < len(found):
        raise InputError(
            f"{place}: {text[:60]!r} is not like 'x0 = ... | x1 = ...'. Of ExeDec's tasks, preflab reads "
            "DeepCoder's, and not RobustFill's."
        )
    return named


def _value(text: Any, place: str) -> Any:
    if not isinstance(text, str):
        return text
    if re.fullmatch(_NUMBER, text.strip()):
        return int(text)
    inner = re.fullmatch(r"\[(.*)\]", text.strip())
    items = inner[1].replace(",", " ").split() if inner else [text]
    if not all(re.fullmatch(_NUMBER, item) for item in items):
        raise InputError(f"{place}: {text[:60]!r} is neither an integer nor a list such as '[ 3 1 ]'.")
    return [int(item) for item in items]


def _program(statements: dict[str, str], inputs: dict[str, Any], place: str) -> str:
    if len(statements) > len(ascii_lowercase):
        raise InputError(f"{place}: the program has more than {len(ascii_lowercase)} variables.")
    words = _SPELLING | dict(zip(statements, ascii_lowercase, strict=False))
    lines = []
    for name, text in statements.items():
        words["INPUT"] = LIST if isinstance(inputs.get(name), list) else INT
        lines.append(f"{words[name]}:={' '.join(words.get(word, word) for word in text.split())}")
    return "\n".join(lines)

"""Reading YAML as people mean it: `1e-3` is a number, while `007`, `1:30` and dates stay text."""

import re
from typing import Any

import yaml

MAX_VALUES = 1_000_000  # with aliases expanded

_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]*)$")
_FLOAT = re.compile(
    r"[-+]?(([0-9][0-9_]*\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+|\.(inf|Inf|INF))$"
    r"|\.(nan|NaN|NAN)$"
)


class _Loader(yaml.SafeLoader):
    pass


_Loader.yaml_implicit_resolvers = {
    first: [entry for entry in entries if entry[0].removeprefix(_TAG) in ("bool", "null", "merge")]
    for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(_TAG + "int", _INTEGER, list("-+0123456789"))
_Loader.add_implicit_resolver(_TAG + "float", _FLOAT, list("-+0123456789."))


def read_document(source: str | bytes) -> tuple[Any, yaml.Node | None]:
    """The content, and the tree that knows its line numbers. Raises `yaml.YAMLError`."""
    loader = _Loader(source)
    try:
        tree = loader.get_single_node()
        if tree is None:
            return None, None
        _check_node(tree, {})
        return loader.construct_document(tree), tree
    except RecursionError as error:
        raise yaml.YAMLError("it is nested too deeply, or contains itself") from error
    except (ValueError, LookupError, AttributeError) as error:  # PyYAML's answer to `!!int x` and the like
        raise yaml.YAMLError(f"a value does not fit its tag: {error}") from error


def read_value(text: str) -> Any:
    """What `text` says as YAML; the text itself where it is plain words or no YAML at all."""
    try:
        value, tree = read_document(text)
    except yaml.YAMLError:
        return text
    # Unless it is quoted, YAML would cut "a #b" short and fold its lines.
    is_words = isinstance(value, str) and text[0] not in "'\""
    return text if is_words or tree is None else value


def line_of(tree: yaml.Node | None, keys: tuple[str | int, ...]) -> int:
    """The line of the entry that `keys` lead to, or of the nearest one above it."""
    line = 0
    for key in keys:
        entries = tree.value if isinstance(tree, yaml.MappingNode) else []
        found = [(name, node) for name, node in entries if name.value == str(key)]
        if not found:
            break
        line, tree = found[-1][0].start_mark.line, found[-1][1]
    return line + 1


def _check_node(node: yaml.Node, sizes: dict[int, int]) -> int:
    """Refuse repeated keys and runaway aliases. Returns the number of values under `node`."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in sizes:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _check_keys([key for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
            children = [child for entry in node.value for child in entry]
        sizes[id(node)] = 1 + sum(_check_node(child, sizes) for child in children)
    if sizes[id(node)] > MAX_VALUES:
        raise yaml.MarkedYAMLError(problem=f"more than {MAX_VALUES:,} values", problem_mark=node.start_mark)
    return sizes[id(node)]


def _check_keys(keys: list[yaml.ScalarNode]) -> None:
    seen = set()
    for key in keys:
        if key.value in seen:
            raise yaml.MarkedYAMLError(
                problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark
            )
        seen.add(key.value)
        if key.tag in (_TAG + "bool", _TAG + "null"):  # `on` and `off` are good names for variants
            key.tag = _TAG + "str"

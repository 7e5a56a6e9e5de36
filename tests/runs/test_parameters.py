import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from preflab.errors import InputError
from preflab.runs.parameters import COMPUTED, Typed, check_values, parse_parameters, to_json
from preflab.runs.yaml_text import read_document, read_value


def check(annotation, value):
    return parse_parameters(f"x: {annotation} = None")["x"].check(value)


def test_declarations_are_parsed_and_never_run():
    source = 's: str = "a=b # c"  # a = sign\nh: list[int] = [\n  1,\n]  # widths\nboom: int = 1 // 0\nn = 3'
    parameters = parse_parameters(source)
    assert (parameters["s"].default, parameters["s"].meaning) == ("a=b # c", "a = sign")
    assert (parameters["h"].default, parameters["h"].meaning) == ([1], "widths")
    assert parameters["boom"].default is COMPUTED
    assert parameters["n"].annotation == "Any"


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        ("float", 3, 3.0),
        ("float", "1e-3", 0.001),
        ("list[float]", ["1e-3"], [0.001]),
        ("bool", "false", False),
        ("list[int]", "[0,1]", [0, 1]),
        ("tuple[int, ...]", [64, 64], (64, 64)),
        ("tuple[int, str] | None", "[1, a]", (1, "a")),
        ("dict[int, float]", {"1": 2}, {1: 2.0}),
        ("Optional[int]", "null", None),
        ("str | None", Path("a"), "a"),
        ("str | int", "12", "12"),
        ("Literal['learned', 'true']", True, "true"),
        ("Literal['learned', 'true']", Typed("true"), "true"),
        ("Literal['true'] | bool", True, True),
        ("str", Typed("123"), "123"),
        ("str", Typed("1.10"), "1.10"),
        ("str", Typed("'123'"), "123"),
        ("str", Typed("a #b"), "a #b"),
        ("str", Typed("a: [b"), "a: [b"),
        ("str | None", Typed("null"), None),
        ("str | None", Typed("2024-01-01"), "2024-01-01"),
        ("str | list[str]", Typed("[a, 007]"), ["a", "007"]),
        ("Any", Typed("{a: 1e-3, eos_token: x}"), {"a": 0.001, "eos_token": "x"}),
        ("dict[str, str]", {"api_key_env": "KEY"}, {"api_key_env": "KEY"}),
    ],
)
def test_values_that_fit(annotation, value, expected):
    assert repr(check(annotation, value)) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        ("int", True),
        ("int", 1.5),
        ("int", Typed("many")),
        ("float", True),
        ("float", float("nan")),
        ("Any", Typed("[.nan]")),
        ("bool", 1),
        ("str", 3),
        ("list[int]", [1, "a"]),
        ("Literal[1, 2]", True),
        ("Literal['a']", "b"),
        ("Actor", "text"),
        ("str | Actor", 3),
    ],
)
def test_values_that_do_not_fit(annotation, value):
    with pytest.raises(InputError, match="parameter x must"):
        check(annotation, value)


def test_an_object_is_recorded_by_its_name():
    assert to_json(check("str | Actor", json.JSONDecoder())) == "json.decoder:JSONDecoder"


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match=r"no parameter 'sead'\. Did you mean 'seed'"):
        check_values({"sead": 3}, parse_parameters("seed: int = 0"), "toy")


@pytest.mark.parametrize("value", [{"api_key": "sk-1"}, [{"a": {"HF_TOKEN": "sk-1"}}], "{api_key: sk-1}"])
@pytest.mark.parametrize("annotation", ["Any", "int"])
def test_secrets_are_refused_and_not_repeated(annotation, value):
    with pytest.raises(InputError, match="api_key_env") as raised:
        check(annotation, value)
    assert "sk-1" not in str(raised.value)


@given(st.text())
def test_any_typed_text_fits_str(text):
    assert text.startswith(("'", '"')) or check("str", Typed(text)) == text


@given(st.lists(st.integers() | st.floats(allow_nan=False) | st.booleans() | st.none()))
def test_numbers_read_back(values):
    assert read_value(json.dumps(values).replace("Infinity", ".inf")) == values


def test_runaway_aliases_are_refused():
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for source in (bomb, "&a [*a]", "!!python/object/apply:os.getcwd []"):
        with pytest.raises(yaml.YAMLError):
            read_document(source)

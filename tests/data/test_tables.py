import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from preflab.data.tables import read_table, to_numbers, write_table
from preflab.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(content, required=("query_id", "value")):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, required)

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("query_id,value\n007,NA\nb,\n", [2, 3]),
        ("\ufeff Query ID ;VALUE\r\n007;NA\r\nb;", [2, 3]),
        ("query_id\tvalue\r007\tNA\rb\t\r", [2, 3]),
        ("sep=;\nMy table, first try\n\nquery_id;value;;\n007;NA;;\n;;;\n\nb;;;\n", [5, 8]),
        ('query_id, value\n007 , "NA"\nb\n', [2, 3]),
    ],
)
def test_reads_what_spreadsheets_save(read, text, lines):
    frame = read(text)
    assert frame.to_dict("list") == {"query_id": ["007", "b"], "value": ["NA", ""]}
    assert list(frame.index) == lines


def test_lines_are_counted_through_cells_with_line_breaks(read):
    assert list(read('query_id,value\na,"x\ny\r\nz"\nb,1\n').index) == [2, 5]


def test_header_alone_is_an_empty_table(read):
    frame = read("query_id;value\n")
    assert frame.shape == (0, 2)
    assert frame.attrs["separator"] == ";"
    assert to_numbers(frame, "value", "t").shape == (0,)


def test_other_doubled_columns_are_kept(read):
    assert list(read("Title\na,a,b\n1,2,3\n", required=())) == ["a", "a.1", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("query_id,value\na,1\nb", "line 3.*cut off"),
        ("query_id,worth\na,1\n", "no column 'value'.*query_id, worth"),
        ("query_id,value,Value\na,1,2\n", "2 columns named 'value'"),
        ('query_id,value\n"a\nb",1\nc,1,5\n', "line 4: 3 cells"),
        ('query_id,value\na,1\nb,"cut', "line 3: a quote"),
        ("query_id,value\né,1\n".encode("cp1252"), "line 2.*UTF-8"),
        ("query_id,value\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_bad_tables_are_refused(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (",", ["1.234", "", "-2e3"], [1.234, np.nan, -2000]),
        (";", ["1,234", "7"], [1.234, 7]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        ("\t", ["1,234", "0,5"], [1.234, 0.5]),
    ],
)
def test_numbers(read, separator, cells, numbers):
    frame = read(f"query_id{separator}value\n" + "".join(f"a{separator}{cell}\n" for cell in cells))
    np.testing.assert_array_equal(to_numbers(frame, "value", "t"), numbers)


@pytest.mark.parametrize(
    "rows", [',value\na,1\nb,"1,234"', ";value\na;1\nb;1.234", ";value\na;1,5\nb;1.234,5", ",value\na,1\nb,x"]
)
def test_ambiguous_or_bad_numbers_name_the_line(read, rows):
    with pytest.raises(InputError, match="t, line 3: value is"):
        to_numbers(read("query_id" + rows), "value", "t")


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    frame = pd.DataFrame({"a": ["=1+1", "@x", "-1.5"], "b": [-1.0, 2.0, np.nan]})
    write_table(frame, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "a,b\n'=1+1,-1.0\n'@x,2.0\n-1.5,\n"
    assert frame["a"][0] == "=1+1"


@given(st.lists(st.tuples(st.text("a1é'\"=+-@,; \t\r\n"), st.floats(allow_nan=False)), max_size=5))
@example([("a\rb", 0.1), ("'=", 1.234)])
def test_round_trip(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(pd.DataFrame(rows, columns=["text", "value"]), path)
    frame = read_table(path, ["text", "value"])
    assert list(zip(frame["text"], to_numbers(frame, "value", path), strict=True)) == rows

"""Folders, hashes, results and markup: the parts that need no kernel."""

import html
import json
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflab.errors import InputError
from preflab.runs import RESULT_COLUMNS, read_results
from preflab.runs.folder import check_folder, choose_folder, safe_name
from preflab.runs.hashing import hash_inputs
from preflab.runs.markup import escape, escape_lines, flatten_frame, frame_table, table, to_html
from preflab.runs.results import write_results

HEADER = ",".join(RESULT_COLUMNS) + "\n"


def make_run(folder, rows="", status="finished"):
    folder.mkdir(exist_ok=True)
    record = {"version": 1, "stage": "toy", "status": status, "parameters": {"seed": 1, "output_dir": "x"}}
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "results.csv").write_text(HEADER + rows)
    return folder


def test_the_default_folder_follows_the_parameters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = choose_folder(None, "toy", {"seed": 0, "output_dir": None})
    assert first.parent == tmp_path / "reports" / "runs"
    assert first != choose_folder(None, "toy", {"seed": 1})
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    assert first == choose_folder(None, "toy", {"seed": 0})


def test_only_the_same_run_may_use_a_folder(tmp_path):
    run = make_run(tmp_path / "run")
    assert check_folder(run, "toy", {"seed": 1, "output_dir": "y", "added": 2})
    assert check_folder(run, "toy", {"seed": 1, "added": 2}, {"seed": 0, "added": 2})
    with pytest.raises(InputError, match="added was 2 and is now 3"):
        check_folder(run, "toy", {"seed": 1, "added": 3}, {"seed": 0, "added": 2})
    with pytest.raises(InputError, match="seed was 1 and is now 2"):
        check_folder(run, "toy", {"seed": 2})
    with pytest.raises(InputError, match="a run of toy"):
        check_folder(run, "other", {"seed": 1})
    with pytest.raises(InputError, match="not empty"):
        check_folder(tmp_path, "toy", {})


@given(st.text(), st.text())
def test_safe_names_are_safe_and_distinct(one, other):
    assert re.fullmatch(r"[\w=+-][\w.=+-]{0,80}", safe_name(one), re.ASCII)
    assert (safe_name(one) == safe_name(other)) == (one == other)


def test_a_run_is_hashed_by_what_it_made(tmp_path):
    run = make_run(tmp_path / "run", "t,m,0,,,score,1\nt,m,0,,,train_seconds,1\n")

    def digest():
        return hash_inputs({"x": [{str(run): 1}]}, ["x"])["x"][str(run)]

    seen = [digest()]
    for name in ("notebook.ipynb", "report.html", ".lock"):
        (run / name).write_text("noise")
    make_run(run, "t,m,0,,,score,1\nt,m,0,,,train_seconds,2\n")
    assert digest() == seen[0]
    make_run(run, "t,m,0,,,score,2\n")
    seen.append(digest())
    (run / "weights").write_text("1")
    assert len({*seen, digest()}) == 3


def test_a_module_is_hashed_without_being_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "__init__.py").write_text("raise SystemExit")
    (tmp_path / "kit" / "actors.py").write_text("a = 1")
    values = {"x": ["kit.actors:a", "missing", "absent:a", "", "n" * 5000]}
    before = hash_inputs(values, ["x"])
    (tmp_path / "kit" / "actors.py").write_text("a = 12")
    assert list(before["x"]) == ["kit.actors:a"]
    assert hash_inputs(values, ["x"]) != before


def test_results_read_back_exactly(tmp_path):
    methods = ["NA", "007", "=1+1", 'a,"b"']
    frame = pd.DataFrame(
        [("t", method, 1, None, "", "m", 0.1 + 0.2) for method in methods], columns=RESULT_COLUMNS
    )
    write_results(frame, tmp_path / "r.csv")
    read = read_results([tmp_path / "r.csv", make_run(tmp_path / "empty")])
    assert list(read.method) == methods
    assert set(read.value) == {0.1 + 0.2}
    assert read.step.isna().all()


def test_a_run_of_a_study_has_its_varied_columns(tmp_path):
    run = make_run(tmp_path / "a", "t,m,0,,,score,1\n")
    sidecar = {"version": 1, "run": "a", "varied": {"seed": 0, "rate": 0.1, "task": "x"}}
    (run / "study.json").write_text(json.dumps(sidecar))
    frame = read_results([run, make_run(tmp_path / "b", "t,m,0,,,score,2\n")])
    assert frame.iloc[:, 7:].to_dict("list") == {
        "run": ["a", ""],
        "rate": ["0.1", ""],
        "grid_task": ["x", ""],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "t,m,0,1.5,,x,1\n", "line 2: step must be a whole number"),
        (HEADER + "t,m,0,,,x,1\nt,m,0,,,x,high\n", "line 3: value"),
        (HEADER + "t,m,0,,,,1\n", "line 2: metric"),
        ("task,method\nt,m\n", "no column"),
    ],
)
def test_bad_results_are_refused(tmp_path, text, message):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_results(tmp_path / "r.csv")


def test_an_unfinished_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="has not finished"):
        read_results(make_run(tmp_path / "run", status="running"))


@given(st.lists(st.sampled_from([*"\\`*_[]()<>&|#~$!-+=.: \n1a", "<b>", "&amp;", "---", "1. "])).map("".join))
def test_text_stays_text(text):
    words = " ".join(text.split())
    expected = html.escape(words, quote=False)
    assert to_html(escape(text)) == (f"<p>{expected}</p>\n" if words else "")
    assert f'"h">{expected}</td>' in to_html(table(["h", "i"], [[escape(text), "x"]]))
    lines = [html.escape(" ".join(line.split()), quote=False) for line in text.splitlines() if line.strip()]
    assert f'"h">{"<br>".join(lines)}</td>' in to_html(frame_table(pd.DataFrame({"h": [text], "i": "x"})))
    assert to_html(escape_lines(text, "\\\n")) == ("<p>" + "<br />\n".join(lines) + "</p>\n" if lines else "")


def test_tables_have_readable_numbers():
    frame = pd.DataFrame({"n": [8000, 2], "x": [0.84512, None], "y": [268.44, 12345.6]}, index=["a", "b"])
    header, rows, _ = flatten_frame(frame.rename_axis("method"), len(frame))
    assert header == ["method", "n", "x", "y"]
    assert rows == [["a", "8000", "0.845", "268.4"], ["b", "2", "", "12,346"]]

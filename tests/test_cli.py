import subprocess
import sys

import pytest

from preflab.cli import main


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "preflab", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numpy", "pandas", "papermill", "IPython", "preflab.runner"}
    assert "run" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run nothing_like_it", "no stage or study named 'nothing_like_it'"),
        ("list gone.yaml", "gone.yaml does not exist"),
        ("run cut.ipynb", "cut.ipynb cannot be read"),
        ("run cut.ipynb -p seed=3", "two words"),
        ("run cut.ipynb -p seed", "two words"),
        ("run cut.ipynb -p seed 1 -p seed 2", "given twice"),
    ],
)
def test_bad_commands_are_refused_in_one_line(tmp_path, monkeypatch, arguments, message):
    (tmp_path / "cut.ipynb").write_text('{"cells": [')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["preflab", *arguments.split()])
    with pytest.raises(SystemExit, match=message) as raised:
        main()
    assert "\n" not in str(raised.value)
    assert [path.name for path in tmp_path.iterdir()] == ["cut.ipynb"]


@pytest.mark.parametrize(
    ("name", "sign"), [("curriculum", "num_attempts"), ("curriculum.yaml", "warm_start")]
)
def test_a_stage_and_a_study_may_share_a_name(monkeypatch, capsys, name, sign):
    monkeypatch.setattr(sys, "argv", ["preflab", "list", name])
    with pytest.raises(SystemExit):
        main()
    shown, note = capsys.readouterr()
    assert sign in shown and ("say curriculum.yaml" in note) == (name == "curriculum")

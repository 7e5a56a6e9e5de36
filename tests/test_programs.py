"""What `make test` does on a machine that lacks a browser or llama.cpp. Stubs stand in for the installers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import programs
import pytest

TESTS = Path(__file__).parent


@pytest.fixture
def stub(tmp_path, monkeypatch):
    """Empties the PATH. `stub(name, script)` puts a program there."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("env", "true", "cp"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("MAMBA_EXE", "CONDA_EXE", "CI"):
        monkeypatch.delenv(name, raising=False)
    for name, program in programs.PROGRAMS.items():
        monkeypatch.setitem(programs.PROGRAMS, name, programs.Program([name], program.by_hand, program.apt))

    def stub(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return stub


def test_sudo_is_never_allowed_to_ask_for_a_password(stub, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    stub("sudo", f'echo "$@" >> {tmp_path}/calls; exit 1')
    stub("apt-get", "exit 0")
    programs.install_missing()
    assert set((tmp_path / "calls").read_text().splitlines()) == {"--non-interactive true"}
    output = capsys.readouterr().out
    assert "without firefox: installing it needs root" in output
    assert "without llama-server: there is no micromamba" in output


def test_one_failed_installation_does_not_stop_the_others(stub, monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    stub("works", "exit 0")
    stub("chromium", "echo this needs a snap; exit 1")
    stub("apt-get", 'case "$*" in *firefox-esr) cp "$PATH/works" "$PATH/firefox";; *) exit 100;; esac')
    stub("conda", 'cp "$PATH/works" "$PATH/llama-server"')
    programs.install_missing()
    assert [name for name in programs.PROGRAMS if programs.find(name)] == ["firefox", "llama-server"]
    assert "without chromium: installing it failed" in capsys.readouterr().out


@pytest.mark.parametrize("is_ci", [False, True])
def test_the_last_lines_say_what_did_not_run_and_in_ci_it_fails(stub, is_ci):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "tests/lm/test_server_real.py"]
    environment = os.environ | ({"CI": "true"} if is_ci else {})
    done = subprocess.run(command, cwd=TESTS.parent, env=environment, capture_output=True, text=True)
    assert done.returncode == is_ci and "llama-server is missing" in done.stdout
    if not is_ci:
        which, why, how = done.stdout.splitlines()[-3:]
        assert which.startswith("Did not run: ") and which.endswith(" in tests/lm/test_server_real.py")
        assert "there is no micromamba" in why and "install micromamba" in how

"""The programs that tests drive: finding them, installing them, and saying what did not run without them.

`make test` runs this file, which installs what is missing where it can. It never asks, and never fails.
"""

import os
import shutil
import subprocess
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "preflab"
LLAMA_BUILD = 9222
LLAMA_PREFIX = CACHE / f"llama.cpp-{LLAMA_BUILD}" / "env"
INSTALL_SECONDS = 1200


@dataclass(frozen=True)
class Program:
    places: list[str]  # names on the PATH, or paths
    by_hand: str
    apt: str = ""  # Debian's packages. Without any, it is llama.cpp from conda-forge


PROGRAMS = {
    "chromium": Program(
        [
            *["chromium", "chromium-browser", "google-chrome"],
            *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome")),
        ],
        by_hand="install Chromium or Google Chrome",
        apt="chromium fonts-dejavu-core",
    ),
    "firefox": Program(
        ["firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"],
        by_hand="install Firefox",
        apt="firefox-esr",
    ),
    "pdflatex": Program(
        ["pdflatex"], by_hand="install TeX Live with booktabs", apt="texlive-latex-recommended"
    ),
    "llama-server": Program(
        ["llama-server", str(LLAMA_PREFIX / "bin/llama-server")],
        by_hand="put llama.cpp's llama-server on the PATH (on macOS: brew install llama.cpp)",
    ),
}


def find(name):
    """Its path, if it starts: Ubuntu's browsers may be stubs that ask for a snap."""
    paths = filter(None, map(shutil.which, PROGRAMS[name].places))
    return next((path for path in paths if _succeeds([path, "--version"], quiet=True)), None)


def need(name):
    """Its path. Without it the test is skipped, or in CI fails."""
    if path := _found(name):
        return path
    program = PROGRAMS[name]
    if program.apt and shutil.which("apt-get"):
        remedy = f"run `sudo apt-get install {program.apt}`, or {program.by_hand}"
    else:
        remedy = program.by_hand if program.apt else f"install micromamba, or {program.by_hand}"
    cause = _obstacle(program) or "`make test` tries to install it, and shows any error before the tests"
    reason = f"{name} is missing or does not start: {cause}.\nTo run them, {remedy}. Then `make test` again."
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def report_skipped(reports):
    """Lines that name, for each reason, the files with tests that it kept from running."""
    files = defaultdict(Counter)
    for report in reports:
        files[report.longrepr[2].removeprefix("Skipped: ")][report.nodeid.partition("::")[0]] += 1
    for reason, counts in sorted(files.items()):
        yield ""
        yield "Did not run: " + ", ".join(f"{count} in {file}" for file, count in sorted(counts.items()))
        yield from (f"  {line}" for line in reason.splitlines())


def install_missing():
    is_updated = False
    for name, program in PROGRAMS.items():
        if find(name):
            continue
        if obstacle := _obstacle(program):
            print(f"Going on without {name}: {obstacle}.", flush=True)
            continue
        print(f"Installing {name} for the tests.", flush=True)
        if program.apt:
            apt = [*_sudo(), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
            is_updated = is_updated or _succeeds([*apt, "update"])
            _succeeds([*apt, "-o", "DPkg::Lock::Timeout=120", "install", "--yes", *program.apt.split()])
        else:
            source = ["--override-channels", "--channel", "conda-forge", f"llama.cpp={LLAMA_BUILD}=cpu*"]
            _succeeds([_conda(), "create", "--yes", "--quiet", "--prefix", LLAMA_PREFIX, *source])
        if not find(name):
            print(f"Going on without {name}: installing it failed.", flush=True)


_found = cache(find)


def _obstacle(program):
    if not program.apt:
        return "" if _conda() else "there is no micromamba, mamba or conda to install it with"
    if not shutil.which("apt-get"):
        return "there is no apt-get to install it with"
    if _sudo() and not _succeeds([*_sudo(), "true"], quiet=True):
        return "installing it needs root, or sudo without a password"
    return ""


def _sudo():
    return [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]


def _conda():
    # In a shell they may be functions, which leave their program's path in a variable.
    names = ["micromamba", "mamba", "conda", *(os.environ.get(x, "") for x in ("MAMBA_EXE", "CONDA_EXE"))]
    return next(filter(None, map(shutil.which, names)), None)


def _succeeds(command, quiet=False):
    """Only its errors are shown, and nothing can be typed to it."""
    nowhere = subprocess.DEVNULL
    streams = {"stdin": nowhere, "stdout": nowhere, "stderr": nowhere if quiet else None}
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(command, timeout=60 if quiet else INSTALL_SECONDS, **streams).returncode == 0
    return False


if __name__ == "__main__":
    install_missing()

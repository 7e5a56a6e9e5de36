"""What a run ran on: versions, commit and hardware."""

import math
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import preflab

_PACKAGES = ("gymnasium", "minari", "numpy", "pandas", "papermill", "torch", "transformers")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "preflab": preflab.__version__}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def commit() -> str | None:
    """The working directory's commit, followed by `-dirty` where tracked files have changed."""
    described = output_of("git", "rev-parse", "HEAD")
    changes = described and output_of("git", "--no-optional-locks", "status", "--porcelain", "-uno")
    return f"{described}-dirty" if changes else described or None


def hardware() -> dict[str, Any]:
    return {"processor": processor_name(), "cores": usable_cores(), "system": platform.platform()}


def processor_name() -> str:
    if sys.platform == "darwin":
        return output_of("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1].strip()
    return platform.processor() or platform.machine()


def usable_cores() -> int:
    """The cores that this process may use, which a scheduler or a container may limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def output_of(*command: str, timeout: float = 10) -> str:
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=timeout)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()

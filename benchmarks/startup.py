"""Seconds to start, each the median of ten new processes."""

import statistics
import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

COMMANDS = {
    "python alone": [sys.executable, "-c", "pass"],
    "import preflab": [sys.executable, "-c", "import preflab"],
    "preflab --help": [Path(sys.executable).with_name("preflab"), "--help"],
}

for name, command in COMMANDS.items():
    start = partial(subprocess.run, command, check=True, capture_output=True)
    print(f"{name}: {statistics.median(timeit.repeat(start, number=1, repeat=10)):.3f} s")

import subprocess
import sys
from pathlib import Path


def test_every_trainer_and_sampler_keeps_to_its_device():
    paths = Path(__file__).with_name("paths.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "pretend_device",
        "-q",
        "--tb=short",
        "-k",
        "not cuda",
        paths,
    ]
    done = subprocess.run(command, cwd=paths.parents[2], capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout[-6000:] + done.stderr[-2000:]

"""A script that starts a kernel which cannot outlive the runner.

Its standard input is a pipe that only the runner can write to, so the pipe ends when the runner does,
however that happens. ipykernel's own check is a second late, and misses a death during start-up.
"""

import gc
import os
import shutil
import signal
import sys
import threading


def _die_with_runner(lifeline: int, socket_folder: str) -> None:
    os.read(lifeline, 1)
    shutil.rmtree(socket_folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)  # the kernel leads a process group, which includes what it started


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not hide the user's
    sockets = sys.argv.pop(1)
    if os.name == "posix":
        threading.Thread(target=_die_with_runner, args=(os.dup(0), sockets), daemon=True).start()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    gc.set_threshold(20_000)  # at the usual 700, collecting takes a tenth of the time to import torch

    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance()

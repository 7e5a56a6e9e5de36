"""A script that starts a kernel which cannot outlive the runner, by itself or through a fork server.

Its standard input is a pipe that only the runner can write to, so the pipe ends when the runner does,
however that happens. ipykernel's own check is a second late, and misses a death during start-up.
A forked kernel is tied in the same way to this script, which stands in for it until it ends.
"""

import gc
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

SERVE = "serve"
SERVER_VARIABLE, IMPORTS_VARIABLE = "PREFLAB_FORK_SERVER", "PREFLAB_IMPORTS"
MAX_TEMP_PATH = 60  # a socket's whole path must fit in about 100 bytes
POLL_SECONDS = 0.02


def hidden_folder() -> "tempfile.TemporaryDirectory[str]":
    """For sockets and the like. A run counts no hidden file as an input."""
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > MAX_TEMP_PATH
    return tempfile.TemporaryDirectory(
        prefix=".preflab-", dir="/tmp" if too_long else None, ignore_cleanup_errors=True
    )


def _die_with(lifeline: int, sockets: str | Path) -> None:
    def watch() -> None:
        with suppress(ConnectionError):
            os.read(lifeline, 1)
        shutil.rmtree(sockets, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)  # it leads a process group, which includes what it started

    threading.Thread(target=watch, daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _stand_in(address: str) -> None:
    """Exits when the forked kernel has, and returns if the server gave none."""
    request = {"argv": sys.argv, "environment": dict(os.environ), "folder": str(Path.cwd())}
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError):
        connection.connect(address)
        socket.send_fds(connection, [b" "], [sys.stdout.fileno()])
        connection.sendall(json.dumps(request).encode() + b"\n")
        if kernel := connection.recv(32):
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            with suppress(ProcessLookupError):
                while True:
                    os.kill(int(kernel), 0)
                    time.sleep(POLL_SECONDS)
            sys.exit()


def _serve(listener: socket.socket) -> None:
    """Returns only in a fork, which has taken on the arguments, environment and output of a launcher."""
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # as a kernel does
    import ipykernel.debugger  # every kernel loads it as it starts
    import ipykernel.kernelapp  # noqa: F401

    from preflab.runs.reads import hash_package

    hash_package()  # of the code as it is loaded
    while True:
        with listener.accept()[0] as connection, suppress(OSError, ValueError):  # a launcher may be killed
            (output,) = socket.recv_fds(connection, 1, 1)[1]
            with connection.makefile() as file:
                request = json.loads(file.readline())
            with suppress(Exception):  # the notebook will meet the same error, and show it
                exec(request["environment"].get(IMPORTS_VARIABLE, ""), {})
            gc.freeze()
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that an ended kernel is gone at once
            if not os.fork():
                lifeline = connection.detach()
                break
            os.close(output)
    listener.close()
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    sys.argv = request["argv"]
    os.environ.update(request["environment"])
    os.chdir(request["folder"])
    for name in sys.modules.keys() & {"numpy.random", "torch"}:
        sys.modules[name].seed()  # or all kernels would draw the same numbers where no seed is set
    _die_with(lifeline, sys.argv[1])
    os.write(lifeline, str(os.getpid()).encode())


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not hide the user's
    gc.set_threshold(20_000)  # at the usual 700, collecting takes a tenth of the time to import torch
    if sys.argv[1] == SERVE:
        _die_with(os.dup(0), Path(sys.argv[2]).parent)
        _serve(socket.socket(fileno=int(sys.argv[3])))
    elif os.name == "posix":
        _die_with(os.dup(0), sys.argv[1])
        if server := os.environ.pop(SERVER_VARIABLE, None):
            _stand_in(server)
    del sys.argv[1]

    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance()

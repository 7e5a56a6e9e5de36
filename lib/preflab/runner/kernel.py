"""Starting a kernel of this same interpreter."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.utils import run_sync

from preflab.runner.lifeline import Lifeline

MAX_TEMP_PATH = 60  # a socket's whole path must fit in about 100 bytes
_SILENT = logging.Logger("preflab.kernel", logging.CRITICAL + 1)


@contextmanager
def start_kernel(
    lifeline: Lifeline, environment: Mapping[str, str]
) -> Iterator[tuple[AsyncKernelManager, IO[bytes]]]:
    """A kernel that is still starting, and the file that takes its own output."""
    is_posix = os.name == "posix"
    too_long = is_posix and len(os.fsencode(tempfile.gettempdir())) > MAX_TEMP_PATH
    with (
        tempfile.TemporaryDirectory(
            prefix="preflab-", dir="/tmp" if too_long else None, ignore_cleanup_errors=True
        ) as sockets,
        tempfile.TemporaryFile() as log,
    ):
        transport = {"transport": "ipc", "ip": f"{sockets}/ipc"} if is_posix else {}
        kernel = _KernelManager(connection_file=f"{sockets}/kernel.json", log=_SILENT, **transport)
        run_sync(kernel.start_kernel)(
            env={**os.environ, "PREFLAB_HEADLESS": "1", **environment},
            stdin=lifeline.descriptor if is_posix else None,
            stdout=log,
            stderr=log,
        )
        yield kernel, log


class _KernelManager(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        launcher = str(Path(__file__).with_name("launcher.py"))
        sockets = str(Path(self.connection_file).parent)
        options = ["-f", "{connection_file}", "--HistoryManager.enabled=False"]
        return KernelSpec(argv=[sys.executable, launcher, sockets, *options], language="python")

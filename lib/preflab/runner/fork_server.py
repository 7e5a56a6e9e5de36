"""Processes that import what a study's notebooks do, once, and fork their kernels. See launcher.py."""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack

from preflab.runner import launcher
from preflab.runner.lifeline import Lifeline


class ForkServers:
    """One for each environment, since libraries read their number of threads when they load."""

    def __init__(self, lifeline: Lifeline) -> None:
        self._lifeline, self._open = lifeline, ExitStack()
        self._addresses: dict[frozenset[tuple[str, str]], str] = {}

    def variables_for(self, environment: Mapping[str, str]) -> dict[str, str]:
        """What a kernel's launcher needs to find its server."""
        if sys.platform != "linux":  # macOS's libraries do not survive a fork
            return {}
        if (key := frozenset(environment.items())) not in self._addresses:
            self._addresses[key] = self._start(environment)
        return {launcher.SERVER_VARIABLE: self._addresses[key]}

    def close(self) -> None:
        self._open.close()

    def _start(self, environment: Mapping[str, str]) -> str:
        address = f"{self._open.enter_context(launcher.hidden_folder())}/server"
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, launcher.__file__, launcher.SERVE, address, str(listener.fileno())],
                env={**os.environ, **environment},
                stdin=self._lifeline.descriptor,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        self._open.enter_context(server)
        self._open.callback(server.kill)
        return address

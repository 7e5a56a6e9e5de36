"""The command line in this process, with kernels that fork from one server for the whole suite.

A study starts a fork server of its own, and a single stage none. With tiny parameters, importing torch and
transformers for each would take longer than the notebooks do.
"""

import atexit
import io
import os
from contextlib import ExitStack, chdir, closing, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from preflab.cli import main
from preflab.runner import kernel, launcher
from preflab.runner.fork_server import ForkServers
from preflab.runner.lifeline import kernel_pool
from preflab.runner.resources import thread_limits, visible_gpus

TESTS = Path(__file__).parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(TESTS)}  # before any test has changed it
LAZY_IMPORTS = """
import preflab.finetune, preflab.lm.local, scipy.stats
from transformers import GPT2LMHeadModel, LlamaForCausalLM
"""


def call_main(*arguments):
    """Whether the command succeeded, and its output."""
    output = io.StringIO()
    with (
        patch("sys.argv", ["preflab", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(output),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    code = ending.value.code
    return not code, output.getvalue() + (code if isinstance(code, str) else "")


@cache
def _server():
    if visible_gpus():  # CUDA does not survive a fork
        return {}
    atexit.register((stack := ExitStack()).close)
    servers = stack.enter_context(closing(ForkServers(stack.enter_context(kernel_pool(1))[1])))
    with patch.dict(os.environ, ENVIRONMENT, clear=True), chdir(TESTS):
        return servers.variables_for(thread_limits(1))


def call_warm(folder, *arguments):
    server, execute = _server(), kernel.execute_notebook

    def execute_warm(source, values, path, lifeline, variables, on_progress):
        imports = {launcher.IMPORTS_VARIABLE: variables[launcher.IMPORTS_VARIABLE] + LAZY_IMPORTS}
        return execute(source, values, path, lifeline, variables | server | imports, on_progress)

    with (
        chdir(folder),
        patch.dict(os.environ, PYTHONPATH=str(TESTS)),
        patch.object(ForkServers, "variables_for", return_value={}),
        patch.object(kernel, "execute_notebook", execute_warm),
    ):
        return call_main(*arguments)

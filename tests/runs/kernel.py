"""One real kernel, driven as JupyterLab drives it."""

import json

import pytest
from jupyter_client import KernelManager

PARAMETERS = """
output_dir: str | None = "run"
seed: int = 0
method: str = "NA"
flag: bool = True
data: str | list[str] = "data.txt"
"""
START = "run = preflab.start_run('toy', inputs=['data'])"


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    sockets = tmp_path_factory.mktemp("k")
    manager = KernelManager(transport="ipc", connection_file=str(sockets / "k.json"), ip=str(sockets / "s"))
    manager.start_kernel(extra_arguments=["--HistoryManager.enabled=False"])
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(120)
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def cell(client, tmp_path):
    """Run a cell, and return its outputs. Cells with one `id` are the same cell, edited."""

    def execute(source, id=None, fails=False):
        content = {"code": source, "silent": False, "store_history": True, "allow_stdin": True}
        request = client.session.msg(
            "execute_request", content | {"stop_on_error": False}, metadata={"cellId": id}
        )
        client.shell_channel.send(request)
        outputs = []
        while (message := client.get_iopub_msg(timeout=120))["content"].get("execution_state") != "idle" or (
            message["parent_header"].get("msg_id") != request["msg_id"]
        ):
            if message["msg_type"] in (
                "stream",
                "display_data",
                "update_display_data",
                "execute_result",
                "error",
            ):
                outputs.append(message["content"])
        assert any("ename" in output for output in outputs) == fails, outputs
        return outputs

    execute(f"import os, warnings, preflab\nfrom preflab.errors import *\nos.chdir({str(tmp_path)!r})")
    execute(PARAMETERS)
    return execute


def record(folder):
    return json.loads((folder / "run" / "run.json").read_text())

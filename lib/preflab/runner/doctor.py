"""What `preflab doctor` does: try the installation, and give a remedy for each problem.

Each trial has a process of its own, so that a library that crashes or hangs is a finding like any other.
"""

import json
import platform
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement

import preflab
from preflab.runs.provenance import output_of, processor_name, usable_cores
from preflab.runs.yaml_text import read_value

TIMEOUT_SECONDS = 180  # a first import from a network file system is slow
MODEL_TIMEOUT_SECONDS = 3600  # its weights may have to be fetched

_PYTHON = shlex.quote(sys.executable)
_TRY_TORCH = """
import json, torch
from preflab.nn.devices import pick_device, pick_dtype

device = pick_device()
dtype = pick_dtype("auto", device)
ones = torch.ones(8, 8, device=device, dtype=dtype)
assert (ones @ ones)[0, 0].item() == 8, "A matrix product came out wrong."
gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
found = {"device": device.type, "gpus": gpus, "is_bf16": dtype == torch.bfloat16}
print(json.dumps(found | {"torch": torch.__version__, "cuda": torch.version.cuda}))
"""
_TRY_KERNEL = """
import ast, json, os, tempfile
from jupyter_client.manager import KernelManager

with tempfile.TemporaryDirectory() as folder:
    local = {"transport": "ipc", "ip": f"{folder}/ipc"} if os.name == "posix" and len(folder) < 80 else {}
    manager = KernelManager(kernel_name="python3", connection_file=f"{folder}/kernel.json", **local)
    manager.start_kernel()
    try:
        client = manager.client()
        client.start_channels()
        client.wait_for_ready()
        reply = client.execute("import sys", user_expressions={"prefix": "sys.prefix"}, reply=True)
    finally:
        manager.shutdown_kernel(now=True)
prefix = reply["content"]["user_expressions"]["prefix"]["data"]["text/plain"]
print(json.dumps({"prefix": ast.literal_eval(prefix)}))
"""
_TRY_MODEL = """
import json, sys
from preflab.lm.probe import try_model

print(json.dumps(try_model(json.load(sys.stdin))))
"""
_FIND_KERNEL = """
import json
from jupyter_client.kernelspec import get_kernel_spec

print(json.dumps({"folder": get_kernel_spec("python3").resource_dir}))
"""


@dataclass(frozen=True)
class Finding:
    topic: str
    status: Literal["ok", "absent", "note", "PROBLEM"]  # an extra may be absent
    text: str
    remedy: str = ""


class _TrialError(Exception):
    """A trial's process failed. The message is its last words."""


def examine(model: str | None = None) -> tuple[str, bool]:
    """The report, and whether it has no problem. With a `model`, as YAML, only that is tried."""
    if model is not None:
        findings = check_model(model)
    else:
        with ThreadPoolExecutor(usable_cores()) as pool:
            parts = pool.map(lambda check: list(check()), [check_packages, check_torch, check_kernel])
            findings = [finding for part in parts for finding in part]
    home = Path(preflab.__file__).parent
    lines = [
        f"preflab {preflab.__version__} in {home}",
        f"Python {platform.python_version()} at {_PYTHON}",
        "",
    ]
    for finding in findings:
        lines.append(f"{finding.status:<9}{finding.topic:<11}{finding.text}")
        if finding.remedy:
            lines.append(f"{'':<20}{finding.remedy}")
    count = sum(finding.status == "PROBLEM" for finding in findings)
    lines += ["", f"{count or 'No'} problem{'s' * (count != 1)}."]
    return "\n".join(lines), not count


def check_packages() -> Iterator[Finding]:
    """The packages that preflab needs, and then each extra's."""
    try:
        own = metadata.distribution("preflab")
    except metadata.PackageNotFoundError:
        remedy = f"In its clone, run: {_PYTHON} -m pip install -c constraints.txt -e ."
        yield Finding("packages", "PROBLEM", "preflab is on the path, but is not installed.", remedy)
        return
    declared = [Requirement(line) for line in own.requires or []]
    needed = _applying(declared, "")
    if unmet := _unmet(needed):
        yield _mismatch("packages", unmet)
    else:
        yield Finding("packages", "ok", f"All {len(needed)} are installed, in versions that fit.")
    for extra in own.metadata.get_all("Provides-Extra", []):
        if extra != "dev":
            yield _check_extra(extra, [each for each in _applying(declared, extra) if each not in needed])


def check_torch() -> Iterator[Finding]:
    """The device and the precision that "auto" chooses, tried with a matrix product."""
    selector = "https://pytorch.org/get-started/locally/"
    try:
        found = _trial(_TRY_TORCH)
    except _TrialError as error:
        remedy = f"Uninstall torch, and install the build for this machine: {selector}"
        yield Finding("device", "PROBLEM", f"torch does not work: {error}", remedy)
        return
    hardware = ", ".join(found["gpus"]) or f"{processor_name()}, usable cores: {usable_cores()}"
    text = f"{found['device']} ({hardware}), with torch {found['torch']}."
    if found["device"] == "cpu" and (gpus := _nvidia_gpus()):
        remedy = f"This build has no CUDA. Uninstall torch, and install one that has: {selector}"
        if found["cuda"]:
            remedy = f"Check CUDA_VISIBLE_DEVICES, and that the driver supports CUDA {found['cuda']}."
        yield Finding("device", "PROBLEM", f"{text} torch cannot use the {gpus[0]}.", remedy)
    else:
        yield Finding("device", "ok", text)
    if found["is_bf16"]:
        yield Finding("precision", "ok", "bf16, which this device has natively.")
    else:
        half = " Language models use fp16." if found["device"] == "cuda" else ""
        yield Finding("precision", "ok", f"fp32: no native bf16 was found.{half}")


def check_kernel() -> Iterator[Finding]:
    """The kernel that the notebooks name, and so the one that JupyterLab and plain papermill start."""
    try:
        prefix = _trial(_TRY_KERNEL)["prefix"]
    except _TrialError as error:
        text = f"python3 does not start: {error}"
    else:
        if Path(prefix).resolve() == Path(sys.prefix).resolve():
            yield Finding("kernel", "ok", "python3 starts, in this environment.")
            return
        text = f"python3 runs in {prefix}, and so would JupyterLab's and papermill's notebooks."
    remedy = f"Run: {_PYTHON} -m ipykernel install --sys-prefix"
    try:
        folder = Path(_trial(_FIND_KERNEL)["folder"])
    except _TrialError:
        remedy = f"Run: {_PYTHON} -m pip install --force-reinstall --no-deps ipykernel jupyter-client"
    else:
        if not folder.resolve().is_relative_to(Path(sys.prefix).resolve()):
            remedy = f"Rename {folder}, which hides this environment's kernel. {remedy}"
    yield Finding("kernel", "PROBLEM", text, remedy)


def check_model(model: str) -> list[Finding]:
    given = read_value(model) if model.lstrip().startswith("{") else model
    if isinstance(given, str) and given.lstrip().startswith("{"):
        return [Finding("model", "PROBLEM", "--model is not YAML, as in '{name: NAME, base_url: URL}'.")]
    try:
        rows = _trial(_TRY_MODEL, json.dumps(given, default=str), MODEL_TIMEOUT_SECONDS)
    except _TrialError as error:
        return [Finding("model", "PROBLEM", f"It could not be tried: {error}")]
    return [Finding(*row) for row in rows]


def _applying(requirements: list[Requirement], extra: str) -> list[Requirement]:
    return [each for each in requirements if not each.marker or each.marker.evaluate({"extra": extra})]


def _check_extra(extra: str, wanted: list[Requirement]) -> Finding:
    unmet = _unmet(wanted)
    if None in unmet.values():
        return Finding(extra, "absent", f"For this extra, run: {_pip_install(wanted)}")
    if unmet:
        return _mismatch(extra, unmet)
    try:
        _trial(f"import {', '.join(each.name.replace('-', '_') for each in wanted)}; print('{{}}')")
    except _TrialError as error:
        remedy = f"Run: {_pip_install(wanted, '--force-reinstall --no-deps')}"
        return Finding(extra, "PROBLEM", f"It is installed, but does not load: {error}", remedy)
    return Finding(extra, "ok", ", ".join(f"{each.name} {metadata.version(each.name)}" for each in wanted))


def _unmet(requirements: Iterable[Requirement]) -> dict[Requirement, str | None]:
    """With the version that is installed, if any."""
    unmet: dict[Requirement, str | None] = {}
    for requirement in requirements:
        try:
            version = metadata.version(requirement.name)
        except metadata.PackageNotFoundError:
            unmet[requirement] = None
        else:
            if not requirement.specifier.contains(version, prereleases=True):
                unmet[requirement] = version
    return unmet


def _mismatch(topic: str, unmet: dict[Requirement, str | None]) -> Finding:
    causes = [
        f"{each.name} is {version}, not {each.specifier}" if version else f"{each.name} is missing"
        for each, version in unmet.items()
    ]
    return Finding(topic, "PROBLEM", "; ".join(causes) + ".", f"Run: {_pip_install(unmet)}")


def _pip_install(requirements: Iterable[Requirement], *options: str) -> str:
    """It names the packages and not preflab, so it works wherever preflab came from."""
    quoted = [f'"{str(each).partition(";")[0].strip()}"' for each in requirements]
    return " ".join([_PYTHON, "-m pip install", *options, *quoted])


def _nvidia_gpus() -> list[str]:
    return output_of("nvidia-smi", "--query-gpu=name", "--format=csv,noheader", timeout=30).splitlines()


def _trial(code: str, given: str = "", seconds: int | None = None) -> Any:
    """Run `code` in this interpreter's own child, and read the JSON on its last line."""
    seconds = seconds or TIMEOUT_SECONDS
    try:
        done = subprocess.run(
            [sys.executable, "-c", code],
            input=given,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise _TrialError(f"no answer in {seconds} s.") from None
    if done.returncode < 0:
        raise _TrialError(f"Python crashed, with signal {-done.returncode}.")
    if done.returncode:
        raise _TrialError((done.stderr.strip().splitlines() or [f"exit status {done.returncode}."])[-1])
    return json.loads(done.stdout.splitlines()[-1])

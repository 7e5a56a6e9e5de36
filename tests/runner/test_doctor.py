"""Faults are real ones: packages, programs and kernels put ahead of the installed ones."""

import json
import os
import subprocess
import sys
import venv

import pytest

from preflab.runner import doctor


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def install(site, name, version, metadata="", code=None):
    (folder := site / f"{name}-{version}.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}")
    if code is not None:
        (site / f"{name}.py").write_text(code)


def add_kernel(folder, monkeypatch, python):
    spec = {
        "argv": [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "old",
    }
    (folder / "kernels/python3").mkdir(parents=True)
    (folder / "kernels/python3/kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(folder))


def test_this_installation_is_healthy():
    # Hides nvidia-smi, so that a machine with a GPU and the CPU build passes too.
    environment = os.environ | {"PATH": ""}
    command = [sys.executable, "-m", "preflab", "doctor"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    statuses = {words[1]: words[0] for line in done.stdout.splitlines()[3:-2] if (words := line.split())}
    assert [statuses[topic] for topic in ("packages", "device", "precision", "kernel")] == ["ok"] * 4
    assert {"minihack", "mujoco", "atari", "textworld", "ray", "wandb"} < set(statuses)


def test_missing_unfit_and_broken_packages_each_get_their_command(site):
    extras = ["fine", "gone", "old", "broken", "crashing"]
    lines = ["Requires-Dist: base_part>=2", "Requires-Dist: lost_part[more]<3"]
    lines += [f"Provides-Extra: {x}\nRequires-Dist: {x}_part>=2; extra == '{x}'" for x in extras]
    install(site, "preflab", "1", "\n".join(lines))
    install(site, "base_part", "1.5")
    install(site, "fine_part", "2.1+cpu", code="print('hello')")
    install(site, "old_part", "1")
    install(site, "broken_part", "2", code="raise OSError('libGL is missing')")
    install(site, "crashing_part", "2", code="import os; os.kill(os.getpid(), 9)")

    found = {finding.topic: finding for finding in doctor.check_packages()}
    assert [found[extra].status for extra in extras] == ["ok", "absent", "PROBLEM", "PROBLEM", "PROBLEM"]
    assert found["packages"].text == "base_part is 1.5, not >=2; lost_part is missing."
    assert found["packages"].remedy.endswith('pip install "base_part>=2" "lost_part[more]<3"')
    assert found["gone"].text.endswith('pip install "gone_part>=2"')
    assert "libGL is missing" in found["broken"].text
    assert "signal 9" in found["crashing"].text
    assert all(finding.remedy for finding in found.values() if finding.status == "PROBLEM")


def test_a_torch_that_hangs_is_a_problem_and_the_rest_is_still_reported(site, monkeypatch):
    install(site, "preflab", "1")
    (site / "torch.py").write_text("import time; time.sleep(60)")
    monkeypatch.setattr(doctor, "TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(doctor, "check_kernel", list)
    text, is_healthy = doctor.examine()
    assert not is_healthy
    assert "torch does not work: no answer in 0.5 s" in text
    assert "ok       packages" in text
    assert text.endswith("1 problem.")


def test_a_gpu_that_torch_cannot_use_is_a_problem(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho NVIDIA L4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    device, _ = doctor.check_torch()
    assert device.status == "PROBLEM"
    assert "cannot use the NVIDIA L4" in device.text
    assert "CUDA" in device.remedy


def test_a_kernel_whose_python_is_gone_is_named(tmp_path, monkeypatch):
    add_kernel(tmp_path, monkeypatch, tmp_path / "deleted/bin/python")
    (finding,) = doctor.check_kernel()
    assert finding.status == "PROBLEM"
    assert "deleted/bin/python" in finding.text
    assert str(tmp_path / "kernels/python3") in finding.remedy


def test_a_kernel_of_another_environment_is_named(tmp_path, monkeypatch):
    venv.create(tmp_path / "other", symlinks=True)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))  # lends it ipykernel
    add_kernel(tmp_path, monkeypatch, tmp_path / "other/bin/python")
    (finding,) = doctor.check_kernel()
    assert finding.status == "PROBLEM"
    assert f"runs in {tmp_path / 'other'}" in finding.text

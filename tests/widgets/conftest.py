import os
import shutil

import pytest

from .jupyter_lab import open_lab
from .samples import landers


@pytest.fixture(scope="session")
def lander_episodes():
    return landers(2, max_steps=60)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    if not shutil.which("chromium"):
        (pytest.fail if "CI" in os.environ else pytest.skip)("chromium is not on PATH")
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab

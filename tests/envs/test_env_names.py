import subprocess
import sys

import pytest

from preflab.data import EnvRecipe
from preflab.envs import env_names, make_env
from preflab.errors import InputError


def test_minihack_names_its_24_tasks():
    names = env_names("minihack")
    assert len(names) == 24
    assert names[:2] == ["MiniHack-Room-5x5-v0", "MiniHack-Room-15x15-v0"]
    assert names[-1] == "MiniHack-Quest-Medium-v0"


def test_short_names_expand_and_others_pass():
    assert env_names(["Eat", "CartPole-v1", "own:make"]) == ["MiniHack-Eat-v0", "CartPole-v1", "own:make"]


@pytest.mark.parametrize("env", [[], "", [3], None, ["Eat", "MiniHack-Eat-v0"], ["minihack", "Wear"]])
def test_empty_or_repeated_names_are_refused(env):
    with pytest.raises(InputError, match=r"^env "):
        env_names(env)


def test_a_misspelt_short_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'MiniHack-Room-5x5-v0'"):
        make_env(EnvRecipe("Room-5x6"))


def test_without_the_extra_names_work_and_making_says_how_to_install():
    script = """
import sys
sys.modules["nle"] = sys.modules["minihack"] = None
from preflab.data import EnvRecipe
from preflab.envs import env_names, make_env
make_env(EnvRecipe(env_names("minihack")[0]))
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert errors.strip().endswith('pip install ".[minihack]"')

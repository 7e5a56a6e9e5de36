"""The manual's commands name stages, studies and parameters that exist."""

import re
import shlex
from pathlib import Path

import pytest

from preflab.runner.catalog import known_stages, known_studies, read_stage
from preflab.runner.plan import plan_study
from preflab.runner.study_file import read_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_the_commands_of_the_manual_take_their_parameters():
    manual = "".join(path.read_text() for path in PAGES).replace("\\\n", " ")
    commands = [
        shlex.split(line, comments=True) for line in re.findall(r"^preflab run (.*)", manual, re.MULTILINE)
    ]
    assert len(commands) > 30
    for target, *words in commands:
        if target in known_stages():
            names = {words[place + 1] for place, word in enumerate(words) if word == "-p"}
            assert names <= set(read_stage(known_stages()[target]).parameters), target
        elif not target.endswith(".yaml"):
            assert target in known_studies()


@pytest.mark.parametrize(("page", "n_runs"), [("tutorials/test-your-own-method.md", 21), ("studies.md", 15)])
def test_a_study_of_the_manual_can_be_planned(tmp_path, page, n_runs):
    (tmp_path / "a.yaml").write_text((ROOT / "docs" / page).read_text().split("```yaml")[1].split("```")[0])
    assert len(plan_study(read_study(tmp_path / "a.yaml"), {}, tmp_path)) == n_runs

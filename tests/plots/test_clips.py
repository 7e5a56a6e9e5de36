"""A clip's caption says what the clip shows, and an episode that cannot be drawn gets a transcript."""

import numpy as np
import pytest
from own_parts import Corridor
from PIL import Image

from preflab import plots
from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.files import write_json
from preflab.runs import Run


class Promising(Corridor):
    """It names a render mode, and has no render."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode


class Blank(Promising):
    def render(self):
        return None


class Drawn(Promising):
    def render(self):
        return np.zeros((8, 8, 3), np.uint8)


def open_run(folder, stage="plots", method="m"):
    record = {"version": 1, "stage": stage, "status": "finished", "parameters": {"method": method, "seed": 3}}
    record |= {"started": "", "commit": None, "hardware": {}, "versions": {}, "inputs": {}}
    write_json(folder / "run.json", record)
    return Run(folder, record)


def walk(env, n_steps):
    return roll_out(EnvRecipe(env, {}, n_steps), "own_parts:GoLeft", 2)


@pytest.mark.parametrize("env", ["own_parts:Corridor", f"{__name__}:Promising", f"{__name__}:Blank"])
def test_an_environment_that_does_not_draw_gets_a_transcript(env, tmp_path, capsys):
    plots.show_clip(open_run(tmp_path), walk(env, 30), 1, "The second.")
    shown = capsys.readouterr().out
    assert "does not draw" in shown and "You are in cell 0." in shown and "Error" not in shown
    assert "Episode 1, return -30. Outcome: out of time. Steps 8 to 22 are left out." in shown


def test_the_samples_of_several_assistants_keep_their_names(tmp_path, capsys):
    open_run(tmp_path / "two", "dialogues")
    (tmp_path / "two/samples.csv").write_text("assistant,case,reply,outcome\na,c,r,o\nb,c,r,o\n")
    open_run(tmp_path / "one", "dialogues", "alone")
    (tmp_path / "one/samples.csv").write_text("case,reply,outcome\nc,r,o\n")
    plots.show_run_samples(open_run(tmp_path / "plots"), [tmp_path / "two", tmp_path / "one"])
    shown = capsys.readouterr().out
    assert "m/a" in shown and "m/b" in shown and "alone " in shown


def test_captions_follow_their_clips_alone_and_side_by_side(tmp_path, capsys):
    cases = {
        "offline_rl": (700, 0, "Episode 0, return -700. Cut at step 600 of 700, at 4x"),
        "rollouts": (9, 1, "Episode 1, return -9. Whole, to step 9"),
    }
    for stage, (n_steps, index, facts) in cases.items():
        run = open_run(tmp_path / stage, stage, f"a_very_long_name_of_a_method_in_{stage}")
        plots.show_clip(run, walk(f"{__name__}:Drawn", n_steps), index, "Mine.")
        assert f"Mine. {facts}." in capsys.readouterr().out
        run.finish()
    run, folders = open_run(tmp_path / "plots"), [tmp_path / stage for stage in cases]
    assert plots.show_run_clips(run, folders, False) == []
    assert plots.show_run_clips(run, folders) == folders
    shown = capsys.readouterr().out
    assert "The middle episode by return, with seed 3: a_very_long_name_of_a_method_in_rollouts." in shown
    run.finish()
    lines = Image.open(run.dir / "figures/clips.gif").info["comment"].decode().splitlines()
    assert [line.partition(". ")[2] for line in lines] == [facts for _, _, facts in cases.values()]


@pytest.mark.parametrize(
    ("names", "shown"), [({}, ["Behaviour cloning", "IQL"]), ({"bc": "Ours", "iql": "Ours"}, ["bc", "iql"])]
)
def test_clips_have_display_names_that_tell_them_apart(names, shown, tmp_path, request):
    for method in ["bc", "iql"]:
        run = open_run(tmp_path / method, "offline_rl", method)
        plots.show_clip(run, walk(f"{__name__}:Drawn", 3), 0, "")
        run.finish()
    request.addfinalizer(plots.style.current.__init__)
    plots.use_style(["bc", "iql"], names)
    plots.show_run_clips(run := open_run(tmp_path / "plots"), [tmp_path / "bc", tmp_path / "iql"])
    run.finish()
    lines = Image.open(run.dir / "figures/clips.gif").info["comment"].decode().splitlines()
    assert [line.partition(". ")[0] for line in lines] == shown

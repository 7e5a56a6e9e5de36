"""Whatever order the cells ran in, a run folder holds only what its recorded parameters and parts made."""

import json

import pytest

from preflab.runner.catalog import known_stages, read_stage
from preflab.runs import read_results
from preflab.runs.cells import statements

from .kernel import PARAMETERS, START, record

COMPUTE, FINISH = "value = seed * 10", "run.record('value', value); run.finish()"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "change", [PARAMETERS.replace("int = 0", "int = 1"), "seed = 1", "seed += 1", "globals()['seed'] = 1"]
)
def test_a_changed_parameter_does_not_reach_the_open_run(cell, tmp_path, change):
    cell(START), cell(COMPUTE), cell(FINISH)
    before = contents(tmp_path)
    cell(change), cell(COMPUTE)
    assert "seed has changed from 0 to 1" in cell(FINISH, fails=True)[0]["evalue"]
    assert "other parameters" in cell(START, fails=True)[0]["evalue"]
    for write in ["run.path('x', fresh=True)", "run.scratch", "run.say('x')", "run.finish()"]:
        assert "Run the cell with start_run" in cell(write, fails=True)[0]["evalue"]
    cell("seed = 0")
    assert "uses value, made when seed was different" in cell(FINISH, fails=True)[0]["evalue"]
    assert contents(tmp_path) == before
    cell(COMPUTE), cell(FINISH)


@pytest.mark.parametrize("magic", ["", "%%time\n", "%time "])
def test_a_new_run_refuses_what_was_made_for_the_last(cell, tmp_path, magic):
    cell(START), cell(f"{magic}base = seed + 1"), cell("value = base * 10"), cell(FINISH)
    cell("seed = 1; output_dir = 'second'"), cell(START)
    cell("value = base * 10")  # the cell above it is skipped
    assert "uses value" in cell(FINISH, fails=True)[0]["evalue"]
    cell(f"{magic}base = 1 / 0 + seed", fails=True), cell("value = base * 10"), cell(FINISH, fails=True)
    cell(f"{magic}base = seed + 1"), cell("value = base * 10"), cell(FINISH)
    assert read_results(tmp_path / "second")["value"].tolist() == [20]


def test_a_notebook_may_reuse_a_parameters_name_and_a_cell_its_own_variables(cell, tmp_path):
    for seed in (0, 1):
        cell(PARAMETERS), cell(f"seed = {seed}; output_dir = 'run{seed}'"), cell(START)
        cell("data = [len(data)]\nseed = len(data) + 5\nprint(seed)")
        cell(
            "for x in data:\n    value = sum(y for y in [x, seed])\nrun.record('value', value)\nrun.finish()"
        )
        assert read_results(tmp_path / f"run{seed}")["value"].tolist() == [14]


def test_no_shipped_notebook_sets_a_parameter_once_its_run_is_open():
    for path in known_stages().values():
        stage = read_stage(path)
        code = ["".join(own["source"]) for own in stage.notebook["cells"] if own["cell_type"] == "code"]
        opening = next(index for index, source in enumerate(code) if "start_run(" in source)
        names = {name for source in code[opening:] for one in statements(source) for name in one.sets}
        assert names and not names & stage.parameters.keys(), path.name


def test_an_edited_part_makes_another_run_and_its_source_is_recorded(cell, tmp_path):
    cell("from preflab.protocols import Part")
    define = "LIMIT = {}\ndef helper(x):\n    return x > LIMIT  # {}\ndef mine(x):\n    return helper(x)"
    for limit, comment in [(1, "a"), (1, "b"), (2, "b")]:
        cell(PARAMETERS.replace('"run"', "None") + "actor: Part | None = None")
        cell(define.format(limit, comment) + "\nactor = mine"), cell(START)
        cell("run.record('acts', actor(2)); run.finish()")
    folders = list((tmp_path / "reports/runs").iterdir())
    assert sorted(read_results(folder)["value"].item() for folder in folders) == [0, 1]
    source = json.loads((folders[0] / "run.json").read_text())["source"]
    assert source["actor"][1:] == [
        "def helper(x):\n    return x > LIMIT  # b",
        "def mine(x):\n    return helper(x)",
        "actor = mine",
    ]
    cell("def helper(x): return 0")
    assert "the code behind it" in cell("run.finish()", fails=True)[0]["evalue"]
    cell("output_dir = 'run'"), cell(START), cell("run.finish()"), cell("def helper(x): return 1")
    assert "other code for actor" in cell(START, fails=True)[0]["evalue"]


@pytest.mark.parametrize(
    "making",
    [
        "size = {}\nsize = size * 2\nactor = Mine(size)",
        "actor = Mine(1)\nactor.size = {}",
        "actor = Mine([])\nactor.size.append({})",
    ],
)
def test_every_step_in_the_making_of_a_part_counts_and_no_later_cell_does(cell, tmp_path, making):
    cell("from preflab.protocols import Part")
    define = "KEY = 'sk-' '0123456789abcdefghijklmnopqrstuvwxyz'\n"
    define += "class Mine:\n    def __init__(self, size): self.size, _ = size, KEY\n"
    for size in (1, 2, 2):
        cell(PARAMETERS.replace('"run"', "None") + "actor: Part | None = None")
        cell(define + making.format(size)), cell(START), cell("print(actor.size)")
        cell("if run.task == 'other':\n    KEY = 1"), cell("run.finish()")
    records = [path.read_text() for path in tmp_path.glob("reports/runs/*/run.json")]
    assert len(records) == 2
    assert not any("abcdefgh" in text for text in records)


def test_what_changes_while_a_run_is_open_is_not_taken_for_what_it_read(cell, tmp_path):
    for name in ("data.txt", "other.txt"):
        (tmp_path / name).write_text("1")
    cell(START), cell("open('other.txt').read()")
    for name in ("data.txt", "other.txt"):
        (tmp_path / name).write_text("22")
    assert "data.txt changed while this run was open" in str(cell("run.finish()"))
    assert record(tmp_path)["reads"] == {"other.txt": "changed after it was read"}


def test_what_a_widget_adds_goes_with_its_inputs_and_a_users_file_is_kept(cell, client, tmp_path):
    folder = tmp_path / "run"
    (tmp_path / "data.txt").write_text("old")
    (
        cell(START),
        cell(WRITE.replace("'model/weights.txt', fresh=True)", "'model'); kept.mkdir(); kept /= 'w'")),
        cell("run.finish()"),
    )
    client.execute("run.path('extra.txt').write_text('x')", silent=True)  # as a widget does, outside any cell
    cell("pass")
    (folder / "model/mine.txt").write_text("the user's")
    cell(START)
    assert "mine.txt came after" in str(cell("run.path('model').mkdir(); run.finish()"))
    assert (folder / ".replaced/run.1/model/mine.txt").exists()
    assert (folder / "extra.txt").exists()
    (tmp_path / "data.txt").write_text("new")
    (
        cell(START),
        cell("run.path('failed.txt').touch(); os.utime(run.path('failed.txt'), (0, 0)); 1 / 0", fails=True),
        cell(START),
    )
    assert "An input has changed" in str(cell("run.path('model').mkdir(); run.finish()"))
    assert (folder / ".replaced/run.2/extra.txt").exists()
    assert not list(folder.glob("*.txt"))


def test_a_module_that_was_edited_since_its_import_is_refused(cell, tmp_path):
    (tmp_path / "edited_part.py").write_text("SIZE = 1")
    cell("import importlib; preflab.protocols.load_reference('edited_part:SIZE'); import edited_part")
    cell(START + "; run.finish()")
    assert set(record(tmp_path)["code"]) == {"preflab", "edited_part.py"}
    (tmp_path / "edited_part.py").write_text("SIZE = 22")
    assert "still holds edited_part.py" in cell(START, fails=True)[0]["evalue"]
    cell("importlib.reload(edited_part)"), cell(START), cell("del __import__('sys').modules['edited_part']")


WRITE = """
import matplotlib.pyplot as plt
kept = run.path('model/weights.txt', fresh=True); kept.write_text(open(data).read())
run.show(plt.subplots()[0], open(data).read()); run.record('loss', 1, step=1)
"""


def test_old_results_stand_until_new_ones_are_whole(cell, tmp_path):
    folder = tmp_path / "run"
    (tmp_path / "data.txt").write_text("old")
    cell(START), cell(WRITE, id="write"), cell("run.finish()")
    (folder / "figures/mine.png").write_text("the user's")
    before = contents(folder)
    cell(
        WRITE.replace("run.show", "1 / 0; run.show").replace("open(data).read()", "''"),
        id="write",
        fails=True,
    )
    assert before.items() <= contents(folder).items()
    (tmp_path / "data.txt").write_text("new")
    cell(START), cell(WRITE, id="write"), cell("raise KeyboardInterrupt", fails=True)
    assert before.items() <= contents(folder).items()
    assert len(read_results(folder)) == 1
    cell("run.finish(); assert kept.read_text() == 'new'")
    assert (folder / "model/weights.txt").read_text() == "new"
    assert sorted(path.name for path in (folder / "figures").iterdir()) == ["mine.png", "new.png"]
    assert len(list(folder.glob("events.*"))) == 1
    assert not list(folder.rglob("traceback.txt"))


def test_a_run_that_skipped_its_cells_keeps_the_one_before(cell, tmp_path):
    (tmp_path / "data.txt").write_text("old")
    cell(START), cell(WRITE), cell("run.finish()"), cell(START)
    assert "lacks loss, model/weights.txt" in str(cell("run.finish()"))
    kept = tmp_path / "run/.replaced/run.1"
    assert (len(read_results(kept)), (kept / "model/weights.txt").read_text()) == (1, "old")


TRAIN = """
import numpy as np, preflab.progress
from preflab.actors import roll_out
from preflab.policies import PolicyConfig, train_policy
episodes = roll_out('CartPole-v1', 'random', 5)
def train(rewards, n_updates):
    config = PolicyConfig(n_updates=n_updates, batch_size=8, hidden_sizes=[8])
    return train_policy(episodes, rewards, config, checkpoint=run.scratch / 'c.pt').history
"""


def test_training_says_how_it_starts_and_resumes_only_its_own_checkpoint(cell):
    cell(START), cell(TRAIN)
    said = [
        cell(f"history = train({rewards}, {n_updates})")[0]["text"]
        for rewards, n_updates in [
            ("episodes.rewards", 2),
            ("episodes.rewards * 1.00001", 3),
            ("0 * episodes.rewards", 3),
        ]
    ]
    assert said == [
        "Started afresh: 2 updates.\n",
        "Resumed: 2 of 3 updates were done before.\n",
        "Restarted, since the checkpoint was made with other rewards: 3 updates.\n",
    ]


def test_curves_and_bars_show_while_a_cell_runs_and_leave_nothing(cell):
    cell(START), cell(TRAIN)
    shown = cell(
        "from unittest.mock import patch\n"
        "with patch.multiple(preflab.progress, CURVE_SECONDS=0, INTERVAL_SECONDS=0.01):\n"
        "    history = train(episodes.rewards, 300); run.record('mine', 1, step=1)"
    )
    assert not any(output.get("name") == "stderr" for output in shown)
    displays = [output for output in shown if "data" in output]
    assert len({x["transient"]["display_id"] for x in displays if "image/png" in x["data"]}) == 2
    assert any("/300" in output["data"]["text/plain"] for output in displays)
    last = {output["transient"]["display_id"]: output["data"] for output in displays}
    assert not any(any(data.values()) for data in last.values())


def test_a_full_disk_gets_one_message_and_spares_the_finished_run(cell, tmp_path):
    cell(START + "; run.finish()")
    before = contents(tmp_path)
    cell(START)
    cell(
        "from unittest.mock import patch\n"
        "full = patch('pathlib.Path.write_text', lambda *_, **__: os.write(os.open('/dev/full', 1), b'x'))\n"
        "full.start();"
    )
    try:
        (error,) = cell("run.finish()", fails=True)
    finally:
        cell("full.stop()")
    assert len(error["traceback"]) == 1
    assert "The disk or your quota is full" in error["traceback"][0]
    assert before.items() <= contents(tmp_path).items()

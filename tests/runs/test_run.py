"""Runs in one real kernel, driven as JupyterLab and as papermill drive it."""

import json
import struct

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from preflab.runs import read_results
from preflab.runs.hashing import hash_inputs

from .kernel import PARAMETERS, START, record


def test_results_and_record(cell, tmp_path):
    (tmp_path / "data.txt").write_text("abc")
    cell(START)
    cell("run.record('a', 1); run.record('a', 2); run.record_each('r', [9, 9, 9], step=5)")
    cell("run.record_each('r', [3, 4], step=5); run.task = 'maze'")
    assert record(tmp_path)["status"] == "running"
    assert cell("run.finish()")[0]["text"].strip() == str(tmp_path / "run" / "report.html")
    rows = (tmp_path / "run" / "results.csv").read_text().splitlines()
    assert rows[1:] == ["maze,NA,0,,,a,2.0", "maze,NA,0,5,0,r,3.0", "maze,NA,0,5,1,r,4.0"]
    assert record(tmp_path)["status"] == "finished"
    assert record(tmp_path)["inputs"]["data"]["data.txt"].startswith("ba7816bf")

    cell("old = preflab.runs.read_results('run'); output_dir = 'copy'\n" + START)
    cell("run.record_frame(old); run.record_frame(old); run.finish()")
    assert read_results(tmp_path / "copy").equals(read_results(tmp_path / "run"))


def test_the_report_replaces_what_is_run_again(cell, tmp_path):
    cell(START)
    cell("run.say('first draft')", id="text")
    figure = (
        "import matplotlib.pyplot as plt\nfigure, axes = plt.subplots()\nrun.show(figure, 'a/b', 'A curve')"
    )
    shown = cell("%matplotlib inline\n" + figure)
    assert sum("image/png" in output.get("data", {}) for output in shown) == 1
    cell(figure)
    cell("import pandas as pd\nrun.show(pd.DataFrame({'x': ['<script>|']}), 'table')")
    warned = cell("for _ in 1, 2: warnings.warn(f'{os.getcwd()}/a.csv lost rows', InputWarning)")
    assert [output["text"].count("\n") for output in warned] == [1]
    cell("run.finish()")
    cell("run.say('<b>final</b> ![x](/etc/hosts)')", id="text")
    cell("typo", fails=True)
    assert record(tmp_path)["status"] == "finished"
    cell("run.finish()")

    markdown, page = ((tmp_path / "run" / name).read_text() for name in ("report.md", "report.html"))
    assert "first draft" not in markdown
    assert markdown.index("final") < markdown.index("](figures/") < markdown.index("** a.csv lost rows")
    assert markdown.count("](figures/") == page.count('<img src="data:image/png') == page.count("<img") == 1
    assert "<script>" not in page
    assert "&lt;b&gt;final" in page
    assert str(tmp_path) not in markdown
    assert "Provenance" in page
    assert "Provenance" not in markdown


def test_an_error_is_kept_until_the_run_finishes(cell, tmp_path):
    cell(START + "; path = run.path('model.txt')")
    shown = cell("try: 1 / 0\nexcept Exception as error: raise InputError('bad file') from error", fails=True)
    assert shown[0]["traceback"] == ["InputError: bad file"]
    assert record(tmp_path)["status"] == "failed"
    assert "ZeroDivisionError" in (tmp_path / "run" / "traceback.txt").read_text()
    assert "model.txt was not written" in cell("run.finish()", fails=True)[0]["evalue"]
    cell("path.write_text('1'); run.finish()")
    assert record(tmp_path)["status"] == "finished"
    assert not (tmp_path / "run" / "traceback.txt").exists()
    assert len(read_results(tmp_path / "run")) == 0


def test_scratch_outlives_only_a_restart_of_the_same_run(cell, tmp_path):
    checkpoint, save = tmp_path / "run" / ".scratch" / "step", "; (run.scratch / 'step').touch()"
    cell(START + save)
    cell(START)
    assert checkpoint.exists()
    (tmp_path / "data.txt").write_text("new")
    cell(START)
    assert not checkpoint.exists()
    cell(START + save + "; run.finish()")
    assert not checkpoint.parent.exists()


def test_other_parameters_leave_the_folder_untouched(cell, tmp_path):
    cell(START + "; run.finish()")
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    assert "seed was 0 and is now 1" in cell("seed = 1; " + START, fails=True)[0]["evalue"]
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}


def test_injected_text_is_converted(cell):
    cell('# Parameters\nflag = "false"\ndata = "[a, b]"\n')
    assert cell(START + "; print(flag, data)")[0]["text"] == "False ['a', 'b']\n"


@pytest.mark.parametrize(
    ("line", "message"), [("sead = 3", "Did you mean 'seed'"), ("seed = 0.5", "must be int")]
)
def test_bad_injected_parameters_are_refused(cell, tmp_path, line, message):
    cell(f"# Parameters\n{line}\n")
    assert message in cell(START, fails=True)[0]["evalue"]
    assert not (tmp_path / "run").exists()


def curves(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def test_curves_reach_tensorboard_as_they_are_recorded(cell, tmp_path):
    folder = tmp_path / "run"
    cell(START + "; run.record('loss', 9, step=0)")
    cell(START + "; run.record('loss', 2, step=1); run.record('final', 7)")
    assert curves(folder) == {"loss": [(1, 2)]}
    cell("run.record('loss', 0.5, step=2); run.record_each('return', [1, 2, 6], step=10)")
    cell(
        "import pandas as pd\nrows = [('toy', m, 0, 5, u, 'q', u) for m in ('NA', 'bc') for u in (1, 2)]\n"
        "run.record_frame(pd.DataFrame(rows, columns=preflab.runs.RESULT_COLUMNS)); run.finish()"
    )
    assert curves(folder) == {
        "loss": [(1, 2), (2, 0.5)],
        "return": [(10, 3)],
        "q": [(5, 1.5)],
        "bc/q": [(5, 1.5)],
    }

    # Events carry the time of day, which must not make the runs after this one stale.
    before = hash_inputs({"run": str(folder)}, ["run"])
    next(folder.glob("events.*")).unlink()
    assert hash_inputs({"run": str(folder)}, ["run"]) == before


def wandb_records(path):
    """The file is a LevelDB log: 7 bytes, then blocks of 32 kB in which each piece has a 7-byte header."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, position, pieces = path.read_bytes(), 7, b""
    while position < len(content):
        _, size, kind = struct.unpack_from("<IHB", content, position)
        pieces += content[position + 7 : (position := position + 7 + size)]
        if (room := -position % 2**15) < 7:
            position += room
        if kind in (1, 4):  # whole, or last
            yield Record.FromString(pieces)
            pieces = b""


def test_curves_reach_weights_and_biases_offline(cell, tmp_path):
    settings = {"PREFLAB_WANDB": "lab", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    settings |= {f"WANDB_{kind}_DIR": str(tmp_path / "home") for kind in ("CONFIG", "CACHE", "DATA")}
    cell(f"os.environ.update({settings}, MY_KEY='not for others'); seed = 4")
    try:
        cell(START + "; run.record('loss', 2, step=5); run.record('q', 3, step=1)")
        cell("print('private words'); run.record_each('return', [1, 2]); run.finish()")
    finally:
        cell("del os.environ['PREFLAB_WANDB']")

    [path] = (tmp_path / "run" / ".wandb").glob("wandb/offline-run-*/*.wandb")
    records = list(wandb_records(path))

    def values(items):
        return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}

    [start] = [record.run for record in records if record.HasField("run")]
    assert (start.project, start.job_type, values(start.config.update)["seed"]) == ("lab", "toy", 4)
    first, second = (values(record.history.item) for record in records if record.HasField("history"))
    assert (first["global_step"], first["loss"], second["global_step"], second["q"]) == (5, 2, 1, 3)
    assert values(item for record in records for item in record.summary.update)["return"] == 1.5
    assert b"private words" not in path.read_bytes()
    assert b"not for others" not in path.read_bytes()


def test_a_configuration_is_made_of_the_recorded_parameters_and_refuses_what_it_would_not_read(cell):
    cell(
        "from dataclasses import dataclass\n@dataclass\nclass Config:\n"
        "    size: int\n    seed: int = 5\n    flag: bool = False\n    other: int = 1\n"
        "    def unused(self): return {'flag': 'it is small'} if self.size < 2 else {}"
    )
    cell(START)
    (shown,) = cell("seed = 9\nprint(run.configure(Config, 2, other=3))")
    assert shown["text"] == "Config(size=2, seed=0, flag=True, other=3)\n"
    (error,) = cell("run.configure(Config, 1)", fails=True)
    assert "flag cannot apply: it is small" in error["evalue"]


def test_a_checkpoint_survives_a_restart_but_not_an_edit_of_the_notebooks_own_part(cell, tmp_path):
    cell("from preflab.protocols import Part")
    cell(PARAMETERS + "loss: Part | None = None")
    kept = []
    for body in ("1", "1", "2"):
        cell(f"def own():\n    return {body}\nloss = own")
        cell(START)
        kept.append((tmp_path / "run/.scratch/checkpoint").exists())
        cell("(run.scratch / 'checkpoint').touch()")
    assert kept == [False, True, False]
    assert record(tmp_path)["parameters"]["loss"] == "__main__:own"
    cell("from functools import partial\nloss = partial(own, gamma=2)")
    (error,) = cell(START, fails=True)
    assert "is now ['__main__:own', {'gamma': 2}]" in error["evalue"]

"""The real notebooks for people in Chromium, worked through as their docs describe."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
from playwright.sync_api import expect

from preflab import load_labels, load_reward, save_episodes
from preflab.data.tables import read_table
from preflab.hindsight import save_records
from preflab.hindsight.customer_study import demo_chats

from .jupyter_lab import PANEL
from .samples import HOSTILE, reply_pairs, store

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
OTHER_SIDE = {"left": "right", "right": "left"}


def open_copy(lab, name, stage="annotate", **parameters):
    """Open a copy with `parameters` set in its parameters cell. Returns the index of the widget's cell."""
    notebook = nbformat.read(NOTEBOOKS / f"{stage}.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    for parameter, value in parameters.items():
        cell.source += f"\n{parameter} = {value!r}"
    nbformat.write(notebook, lab.folder / name)
    lab.command("docmanager:open", path=name)
    lab.page.wait_for_function(f"name => {PANEL}?.context?.path === name", arg=name)
    lab.wait_for_kernel()
    return next(index for index, cell in enumerate(notebook.cells) if "Widget(" in cell.source)


def go_to(lab, index):
    """JupyterLab draws only the cells that are in view."""
    lab.page.evaluate(f"index => {{ ({PANEL}).content.activeCellIndex = index }}", index)
    lab.page.evaluate(f"index => {PANEL}.content.scrollToItem(index, 'end')", index)


def run_from(lab, index):
    go_to(lab, index)
    lab.command("notebook:run-all-below")
    outputs = f"{PANEL}.content.model.toJSON().cells.flatMap(cell => cell.outputs ?? [])"
    assert lab.page.evaluate(f"{outputs}.filter(output => output.output_type === 'error')") == []


def test_labeling_retraining_and_analysing_again(lab, lander_episodes, tmp_path):
    folder, run = tmp_path / "labels", tmp_path / "run"
    widget_cell = open_copy(
        lab,
        "copy.ipynb",
        dataset=str(save_episodes(tmp_path / "dataset", lander_episodes)),
        labels=str(folder),
        output_dir=str(run),
        annotator="a",
        num_query=8,
        len_query=5,
        device="cpu",
    )
    run_from(lab, 0)
    assert len(load_labels(run)) == 0

    go_to(lab, widget_cell)
    lab.settle()
    lab.focus()
    for key in "12ts":
        lab.advance(key)
    stored = sorted(load_labels(folder), key=lambda label: label.time)
    on_screen = [OTHER_SIDE.get(x.value, x.value) if x.swapped else x.value for x in stored]
    assert on_screen == ["left", "right", "tie", "skip"]
    assert {(label.annotator, label.source) for label in stored} == {("a", "person")}

    lab.press("r")
    news = lab.root.locator(".pl-news")
    expect(news).to_contain_text("rain")  # success or failure, so that a failure does not wait
    assert "3 labels" in news.inner_text()
    assert len(load_labels(folder).queries) == 10

    run_from(lab, widget_cell + 1)
    assert set(load_labels(run)) == set(stored)
    consensus = read_table(run / "consensus.csv", ["query_id", "label", "confidence", "n_votes"])
    votes = {label.query_id: label.value for label in stored if label.value != "skip"}
    assert dict(zip(consensus["query_id"], consensus["label"], strict=True)) == votes
    rewards = np.asarray(load_reward(run).predict(lander_episodes))
    assert len(rewards) == lander_episodes.lengths.sum() and np.isfinite(rewards).all() and rewards.std() > 0


def test_own_pairs_are_asked_and_exported_across_a_restart(lab, tmp_path):
    pairs, run = tmp_path / "pairs.csv", tmp_path / "run"
    pairs.write_text("prompt,response_a,response_b\nOne?,good 1,bad 1\nTwo?,bad 2,good 2\n")
    folder = store(tmp_path / "labels", reply_pairs(3))  # another file's
    paths = {"queries": str(pairs), "labels": str(folder), "output_dir": str(run)}
    lab.command("notebook:clear-all-cell-outputs")
    widget_cell = open_copy(lab, "pairs.ipynb", export=["trl", "table"], **paths)

    def choose_the_good_one():
        go_to(lab, widget_cell)
        lab.settle()
        lab.focus()
        lab.advance("1" if "good" in lab.root.locator(".pl-panel").first.inner_text() else "2")

    run_from(lab, 0)
    assert "nothing to export to trl.jsonl yet" in (run / "report.md").read_text()
    choose_the_good_one()
    lab.restart_kernel()
    expect(lab.root.locator(".pl-error")).to_contain_text("Run > Run All Cells")
    lab.command("runmenu:run-all")
    choose_the_good_one()
    expect(lab.root).to_contain_text("All done")
    run_from(lab, widget_cell + 1)
    exported = [json.loads(line) for line in (run / "trl.jsonl").read_text().splitlines()]
    found = {tuple(row[name][0]["content"] for name in ("prompt", "chosen", "rejected")) for row in exported}
    assert found == {("One?", "good 1", "bad 1"), ("Two?", "good 2", "bad 2")}
    assert "3 queries from another file" in (run / "report.md").read_text()


def test_a_customer_sees_each_outcome_and_the_notebook_holds_no_results(lab, tmp_path, request):
    request.addfinalizer(partial(lab.page.set_viewport_size, lab.page.viewport_size))
    lab.page.set_viewport_size({"width": 1366, "height": 650})
    chats = demo_chats()[:2]
    for chat in chats:
        chat.assistant = "secret"
        chat.exchanges = [
            replace(one, reply=f"{one.reply} {HOSTILE}" + "\nMore." * 30) for one in chat.exchanges
        ]
    save_records(prepared := tmp_path / "prepared.jsonl", chats)
    folder, run = tmp_path / "labels", tmp_path / "run"
    paths = {"dialogues": [str(prepared)], "labels": str(folder), "output_dir": str(run)}
    lab.command("notebook:clear-all-cell-outputs")  # of the notebook before, with its widget
    widget_cell = open_copy(lab, "shop.ipynb", "customer_study", n_scenarios=2, **paths)

    def assert_no_results():
        cells = lab.page.evaluate(f"{PANEL}.content.model.toJSON().cells")
        shown = str([cell.get("outputs") for cell in cells])
        assert not [text for text in ("secret", "Participants", "image/png") if text in shown]

    def run_all():
        run_from(lab, 0)
        assert_no_results()
        assert "secret" not in (run / "report.md").read_text()
        go_to(lab, widget_cell)
        lab.settle()
        lab.focus()

    run_all()
    lab.advance("f")
    expect(lab.root.locator(".pl-chat")).to_contain_text(HOSTILE)
    lab.root.get_by_role("button", name="Ask: What does").click()
    expect(lab.root).to_contain_text("Now decide")
    lab.settle()
    lab.advance("b")
    expect(lab.root.locator(".pl-outcome")).to_have_count(0)
    lab.advance("5")
    outcome = lab.root.locator(".pl-outcome")
    expect(outcome).to_contain_text("Option B cost")
    for shown in (outcome, lab.root.locator(".pl-form")):
        expect(shown).to_be_in_viewport(ratio=0.99)
    assert len({line.bounding_box()["y"] for line in outcome.locator("li").all()}) == 7
    lab.advance("2")
    lab.advance("r")
    run_all()
    expect(lab.root).to_contain_text("Visit 2 of 2")
    lab.advance("n")
    # An outcome that cannot be seen takes no rating.
    cover = lab.page.add_style_tag(content=".pl-outcome { position: fixed; top: 100vh }")
    lab.advance("3")
    lab.press("1")
    expect(lab.root.locator(".pl-hint")).to_contain_text("first read how it turned out")
    cover.evaluate("style => style.remove()")
    lab.page.wait_for_selector(".pl-root[data-early]")
    lab.settle()
    lab.advance("4")
    expect(lab.root).to_contain_text("All done")

    run_from(lab, widget_cell + 1)
    visits = read_table(run / "visits.csv", [])[["asked", "choice", "rating", "rating_phs", "returned"]]
    assert visits.to_numpy().tolist() == [["feature price", "B", "5", "2", "1"], ["", "D", "3", "4", ""]]
    page = (run / "report.html").read_text()
    assert "people/secret" in page and "Finished: everyone" in page and "Waiting for people" not in page
    assert_no_results()

    for path in folder.glob("*.visits"):
        path.unlink()
    run_from(lab, widget_cell + 1)
    assert "satisfaction" not in (run / "results.csv").read_text() and len(load_labels(run)) == 0

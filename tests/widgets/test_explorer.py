"""The run explorer in Chromium, against a real JupyterLab."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from preflab.files import write_json
from preflab.runs.markup import frame_table, to_page
from preflab.runs.results import write_results
from preflab.widgets import RunExplorer

ODD = "<b>$5 or $6</b>"


@pytest.fixture
def runs(tmp_path):
    """Two methods with three seeds. A run scores its rate plus its seed, and the last one failed."""
    for index, (method, rate) in enumerate([("plain", 1)] * 3 + [(ODD, 10)] * 3):
        folder, seed = tmp_path / f"run{index}", index % 3
        record = {"version": 1, "stage": "play", "status": "failed" if index == 5 else "finished"}
        write_json(
            folder / "run.json", record | {"parameters": {"method": method, "seed": seed, "rate": rate}}
        )
        rows = pd.DataFrame({"step": [None, 1, 2], "value": [rate + seed, 0, rate], "unit": 0})
        write_results(
            rows.assign(task="t", method=method, seed=seed, metric="return"), folder / "results.csv"
        )
    (folder / "traceback.txt").write_text("Traceback:\n  File x\nValueError: no steps")
    return sorted(map(str, tmp_path.iterdir()))


def test_filtering_and_comparing(lab, runs):
    (lab.folder / "scene.py").write_text(
        f"from preflab.widgets import RunExplorer\ndisplay(explorer := RunExplorer({runs!r}))"
    )
    lab.command("notebook:run-cell")
    root = lab.page.locator(".pl-explorer")
    cells, picture = root.locator("tbody tr").last.locator("td"), root.locator("img")

    def keep(column, *values):
        root.locator(f".pl-filter:has(b:text-is('{column}')) select").select_option(label=values)

    def view(name):
        root.get_by_role("button", name=name).click()

    expect(cells).to_contain_text([ODD, "10.5", "2 of 3"])
    expect(root).to_contain_text("1 run did not finish")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    view("Runs")
    expect(root.locator("tbody tr").first.locator("td")).to_contain_text(
        [ODD, "failed: ValueError: no steps", "missing"]
    )
    keep("seed", "0", "1")
    expect(root.locator("tbody tr")).to_have_count(4)
    assert lab.evaluate("sorted(map(int, set(explorer.rows['seed'])))") == [0, 1]
    view("Compare")
    expect(root.locator("tbody tr").first.locator("td")).to_contain_text([ODD, "-9", "paired seeds"])
    expect(root.locator("tr:has(td:text-is('rate')) td")).to_have_text(["rate", "1", "10"])
    keep("method", "plain")
    expect(root).to_contain_text("To compare, keep two groups")
    view("Curves")
    expect(picture).to_be_visible()


def test_with_nobody_watching_it_lists_the_runs(runs, monkeypatch):
    monkeypatch.setenv("PREFLAB_HEADLESS", "1")
    shown = RunExplorer(runs)._repr_mimebundle_()
    assert set(shown) == {"text/plain", "text/html"}
    assert shown["text/html"].count("<tr>") == 7 and "<b>" not in shown["text/html"]


def test_links_open_a_runs_report_and_folder(lab):
    (lab.folder / "scene.py").write_text(
        "import preflab, preflab.widgets\n"
        "get_ipython().history_manager.input_hist_parsed.append(cell := 'output_dir: str = \"my run\"\\n'"
        "'seed: int = 0\\nmethod: str = \"m\"')\n"
        "exec(cell)\nrun = preflab.start_run('toy')\nrun.record('x', 1)\nrun.finish()\n"
        "display(preflab.widgets.RunExplorer(run.dir))"
    )
    lab.command("notebook:run-cell")
    lab.page.get_by_role("button", name="Runs").click()
    for place in (".pl-explorer tbody", "p:has-text('Open this run')"):
        lab.page.locator(place).get_by_role("link", name="report").click()
        expect(lab.page.frame_locator(".jp-HTMLViewer iframe").locator("h1")).to_have_text("toy")
        lab.command("application:close")
    lab.page.locator(place).get_by_role("link", name="folder").click()
    expect(lab.page.locator(".jp-DirListing-content")).to_contain_text("results.csv")


def test_on_a_phone_every_number_of_a_report_is_whole(lab):
    table = pd.DataFrame({f"a_long_name_of_metric_{n}": [-0.75, 123456.0] for n in range(8)})
    page = lab.page.context.browser.new_page(viewport={"width": 390, "height": 800})
    page.set_content(to_page("title", frame_table(table), {}))
    edges = page.locator("td").evaluate_all("""cells => cells.map(cell => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return [...range.getClientRects()].map(line => line.right);
    })""")
    page.close()
    assert len(edges) == 16
    assert all(len(lines) == 1 and lines[0] <= 390 for lines in edges)

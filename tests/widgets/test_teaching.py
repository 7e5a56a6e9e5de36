"""The notebook online_rl in Chromium, with a script at the keys."""

from playwright.sync_api import expect

from preflab import load_labels
from preflab.feedback.annotation import LabelingTask, Session

from .test_notebook import go_to, open_copy, run_from


def test_teaching_an_agent_live_with_a_restart_and_a_second_teacher(lab, tmp_path):
    folder, run = tmp_path / "labels", tmp_path / "run"
    tiny = {"num_query": 5, "n_steps": 60, "n_rounds": 2, "n_exploration_steps": 20, "query_share": 1}
    tiny |= {"max_episode_steps": 10, "len_query": 4, "n_episodes": 1, "clips": False}
    places = {"shared_folder": str(folder), "output_dir": str(run)}
    widget_cell = open_copy(lab, "live.ipynb", "online_rl", teacher="human", **tiny, **places)

    def start():
        run_from(lab, 0)
        go_to(lab, widget_cell)
        expect(lab.root).to_have_attribute("data-status", "shown")
        lab.settle()
        lab.focus()

    start()
    assert "Waiting for people" in (run / "report.md").read_text()
    lab.advance("1")
    lab.restart_kernel()
    start()
    for _ in range(3):
        lab.advance("2")
    expect(lab.page.get_by_text("Step 60 of 60. Answers used: 4.")).to_be_visible()
    expect(lab.page.locator(".widget-image:visible")).to_have_count(2)
    expect(lab.root).to_have_attribute("data-status", "shown")  # the second round's, unasked

    other = Session(folder, "other", LabelingTask())
    other.answer(other.turn, "tie")
    expect(lab.page.get_by_text("Finished. Run the cells below.")).to_be_visible()
    run_from(lab, widget_cell + 1)
    assert sorted(label.annotator for label in load_labels(run)) == [*["me"] * 4, "other"]
    assert len(load_labels(folder).queries) == 5
    assert "Waiting for people" not in (run / "report.md").read_text()

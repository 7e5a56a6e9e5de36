"""The widgets in Chromium, against a real JupyterLab. The tests share one page and one kernel."""

from dataclasses import astuple

import pytest
from own_parts import Fickle
from playwright.sync_api import expect

from preflab.actors import language_actors, make_mixture, roll_out
from preflab.data import Query, load_labels, save_episodes
from preflab.envs import env_recipe

from .jupyter_lab import PANEL
from .samples import HOSTILE, altered, chat, gray_frames, played, reply_pairs, segment

GRAYS = "all => all.map(canvas => canvas.getContext('2d').getImageData(5, 5, 1, 1).data[0])"


@pytest.fixture(scope="module")
def grays(make_episodes):
    return altered(make_episodes(2), frames=lambda index: gray_frames(31, first=100 * index))


def part(lab, name):
    return lab.root.locator(f".pl-{name}")


def values(folder):
    return [label.value for label in sorted(load_labels(folder), key=lambda label: label.time)]


def test_clips_play_in_step_and_the_side_chosen_is_the_item_stored(lab, show, grays):
    folder = show([Query.of(segment(grays, 0, i, 20), segment(grays, 1, i, 15)) for i in range(6)], grays)
    expect(part(lab, "counter")).not_to_have_text("0 / 20")
    lab.press("Home", "Shift+ArrowRight", "ArrowRight", "ArrowLeft", "+")
    expect(part(lab, "counter")).to_have_text("10 / 20")
    expect(part(lab, "speed")).to_have_text("2\N{MULTIPLICATION SIGN}")
    dark, light = sorted(lab.root.locator("canvas").evaluate_all(GRAYS))
    assert light - dark == 100 and dark in range(40, 64, 4)
    timeline = part(lab, "timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 0.9, "y": 10})
    expect(part(lab, "counter")).to_have_text("18 / 20")
    expect(lab.root.locator(".pl-ended:visible")).to_have_count(1)
    for _ in range(6):
        lab.press("Home")
        expect(part(lab, "counter")).to_have_text("0 / 20")
        left, right = lab.root.locator("canvas").evaluate_all(GRAYS)
        lab.advance("1" if left > right else "2")
    assert values(folder) == ["right"] * 6
    assert {label.swapped for label in load_labels(folder)} == {True, False}
    expect(lab.root).to_contain_text("All done")


def test_undo_going_back_notes_and_buttons(lab, show):
    folder = show(reply_pairs(4))
    first = part(lab, "context").inner_text()
    lab.advance("1")
    lab.advance("u")
    assert (part(lab, "context").inner_text(), values(folder)) == (first, [])
    lab.press("n")
    lab.page.keyboard.type("1 is subtle")
    lab.advance("Enter", "t")
    assert [(label.value, label.note) for label in load_labels(folder)] == [("tie", "1 is subtle")]
    lab.advance("n", "x", "Escape", "b")
    expect(lab.root.locator("[aria-pressed=true]")).to_contain_text("Tie")
    expect(part(lab, "note")).to_have_value("1 is subtle")
    lab.advance("s")
    expect(part(lab, "note")).to_have_value("x")
    lab.root.get_by_role("button", name="Tie").click()
    expect(part(lab, "progress")).to_contain_text("2 done · 2 left")
    lab.settle()
    lab.advance("s")
    assert values(folder) == ["skip", "tie", "skip"]


def test_moving_on_saves_an_edit_and_undo_takes_it_back(lab, show, grays):
    folder = show([Query.of(segment(grays, 0, i, 20)) for i in range(3)], grays, "'keypoint'")

    def stored():
        return sorted((label.value, label.note) for label in load_labels(folder))

    lab.advance("Home", "m", "Enter")
    lab.advance("End", "m", "Enter")
    lab.advance("b")
    lab.advance("n", "x", "Enter", "b")
    lab.advance("End", "m", "Shift+F")
    assert stored() == [((0, 20), ""), ((20,), "x")]
    lab.advance("u")
    expect(part(lab, "banner")).to_contain_text("Your answer 1 of 2")
    assert stored() == [((0,), ""), ((20,), "x")]
    lab.press("n", "y", "Enter", "Escape")  # leaving the widget
    expect(part(lab, "hint")).to_have_text("Your edit is saved.")
    assert stored() == [((0,), "y"), ((20,), "x")]


def test_an_incomplete_edit_stays_on_screen(lab, show):
    folder = show(reply_pairs(2), task="'attribute', ['fast', 'safe']")
    lab.advance("s")
    lab.advance("b")
    lab.press("t", "f")
    expect(part(lab, "error")).to_contain_text("Not saved. Answer every question")
    lab.advance("t", "f")
    expect(part(lab, "error")).to_be_hidden()
    assert values(folder) == ["tie", "tie"]


def test_markdown_is_rendered_safely_and_has_a_raw_view(lab, show):
    address = lab.page.evaluate("location.origin") + "/cat"
    others = r"[x](javascript:alert(1)) [y](/logout) \(z\)"
    reply = f"**Yes**\n\n```py\nif a < b:\n    go()\n```\n\n![cat]({address}) [docs]({address}) {others}"
    show([Query.of(chat("Hi", reply), chat("Hi", "No"))])
    expect(lab.root.locator("strong")).to_have_text("Yes")
    assert lab.root.locator("pre").inner_text() == "if a < b:\n    go()\n"
    assert f"[image: cat] docs {others}" in part(lab, "panels").inner_text()
    assert lab.root.locator("a, img").evaluate_all("all => all.map(x => x.href)") == [address]
    lab.press("v")
    assert reply in part(lab, "panels").inner_text()


@pytest.mark.parametrize("medium", ["text", "clips"])
def test_all_is_in_view_in_a_small_window_and_text_opens_at_its_top(lab, show, grays, medium):
    size, long = lab.page.viewport_size, "A line.\n" * 80
    lab.page.set_viewport_size({"width": 1366, "height": 650})
    try:
        if medium == "text":
            show([Query.of(chat(long, long), chat(long, long * 2))], task=f"instructions={long!r}")
            assert part(lab, "chat").evaluate_all("all => all.map(chat => chat.scrollTop)") == [0, 0, 0]
        else:
            show([Query.of(segment(grays, 0), segment(grays, 1))], grays, "hindsight=5")
        for name in ("header", "panels", "form", "footer"):
            expect(part(lab, name)).to_be_in_viewport(ratio=0.99, timeout=5000)
    finally:
        lab.page.set_viewport_size(size)


def test_a_greeting_that_is_lost_at_the_start_is_sent_again(lab, show):
    before = (
        "class LabelingWidget(LabelingWidget):\n"
        "    def _receive(self, message):\n"
        "        self._receive = super()._receive"
    )
    show(reply_pairs(1), before=before)
    expect(part(lab, "error")).to_be_hidden()


def test_keys_stay_in_the_widget_until_it_is_left(lab, show):
    show(reply_pairs(3))
    cells = f"[...{PANEL}.model.cells].map(cell => [cell.type, cell.sharedModel.source])"
    before = lab.page.evaluate(cells)
    lab.press(*"abxddmyriiz00", "Shift+Enter", "Shift+M")
    lab.advance("1")
    assert lab.page.evaluate(cells) == before
    expect(part(lab, "cue-on")).to_be_visible()
    lab.press("Escape", "b")
    expect(part(lab, "cue-off")).to_be_visible()
    expect(lab.page.locator(".jp-Cell")).to_have_count(2)
    lab.command("notebook:delete-cell")


def test_a_held_or_doubled_key_answers_once(lab, show):
    folder = show(reply_pairs(5))
    lab.page.keyboard.down("t")
    expect(part(lab, "progress")).to_contain_text("1 done")
    lab.settle()
    lab.page.keyboard.down("t")  # now an auto-repeat
    lab.page.keyboard.up("t")
    # Twice at once, and again the moment that the next query shows.
    lab.root.evaluate("""root => new Promise(resolve => {
        const press = () => root.dispatchEvent(new KeyboardEvent("keydown", {key: "s"}));
        const observer = new MutationObserver(() => {
            if (root.dataset.status === "shown") resolve(observer.disconnect(), press());
        });
        observer.observe(root, {attributeFilter: ["data-status"]});
        press(), press();
    })""")
    lab.settle()
    lab.advance("b")
    assert values(folder) == ["tie", "skip"]


def test_attributes_after_instructions_and_an_example_on_traces(lab, show, make_episodes):
    episodes = make_episodes(2)
    example, query = (Query.of(segment(episodes, 0, i), segment(episodes, 1, i)) for i in range(2))
    examples = f"[Example({example!r}, dict(fast='right', safe='tie'), 'It is quicker.')]"
    task = f"'attribute', ['fast', 'safe'], instructions='Look closely.', examples={examples}"
    folder = show([query], episodes, task)
    expect(part(lab, "instructions")).to_be_visible()
    expect(part(lab, "banner")).to_have_text("Example 1 of 1. It is quicker.")
    expect(lab.root.locator("[aria-pressed=true]")).to_contain_text(["Right", "Tie"])
    expect(part(lab, "trace")).to_have_count(10)
    expect(part(lab, "remark")).to_contain_text("has no frames")
    lab.advance("i", "1", "Enter")
    expect(part(lab, "instructions")).to_be_hidden()
    lab.press("2", "Enter")
    expect(part(lab, "hint")).to_have_text("Answer every question first.")
    lab.advance("t", "ArrowUp", "1", "Enter")
    fast, safe = load_labels(folder)
    assert (fast.question, fast.value) == ("fast", "right" if fast.swapped else "left")
    assert (safe.question, safe.value) == ("safe", "tie")


def test_rating_a_replayed_episode_with_its_words(lab, show, lander_episodes):
    episodes = altered(lander_episodes, texts=lambda _: [f"{HOSTILE} {step}" for step in range(61)])
    folder = show([Query.of(segment(episodes, 0, 5))], episodes, "'evaluative', scale=7")
    lab.press("End", "ArrowLeft", "8")
    expect(lab.root.locator(".pl-step.pl-current")).to_contain_text(f"{HOSTILE} 14")
    expect(lab.root.locator("canvas")).to_have_attribute("width", "600")
    lab.advance("7")
    assert [(label.value, label.scale) for label in load_labels(folder)] == [(7, 7)]


def test_keypoints(lab, show, grays):
    folder = show([Query.of(segment(grays, 0, 5, 20))], grays, "'keypoint'")
    lab.press("Home", "ArrowRight", "m", "Shift+ArrowRight", "m", "End", "m", "j", "m")
    expect(part(lab, "mark")).to_have_count(2)
    lab.advance("Enter")
    assert values(folder) == [(1, 20)]
    lab.advance("b")
    lab.advance("Home", "m", "Enter")
    assert values(folder) == [(0, 1, 20)]


def test_boxes_by_mouse_and_by_keys(lab, show, grays):
    folder = show([Query.of(segment(grays, 0))], grays, "'visual'")
    area, mouse = part(lab, "boxes").bounding_box(), lab.page.mouse

    def drag(*points):
        for point, button in zip(points, [mouse.down, mouse.up], strict=True):
            mouse.move(area["x"] + point[0] * area["width"], area["y"] + point[1] * area["height"])
            button()

    drag((0.3, 0.5), (0.1, 0.2))
    drag((0.2, 0.3), (0.3, 0.3))  # moves it
    drag((0.9, 0.9), (0.9, 0.9))  # a click draws nothing
    lab.press("ArrowRight", "m", "ArrowDown", "Shift+ArrowRight", "m", "x", ".", "c", "o", "ArrowLeft")
    lab.advance("Enter")
    (boxes,) = values(folder)
    expected = [(0, 0.2, 0.2, 0.2, 0.3), (1, 0.4, 0.41, 0.21, 0.2), (2, 0.39, 0.41, 0.21, 0.2)]
    assert [astuple(box) for box in boxes] == [pytest.approx(box, abs=0.004) for box in expected]


def test_html_stays_text(lab, show):
    pair = Query.of(chat(HOSTILE, HOSTILE + "1"), chat(HOSTILE, ""))
    task = f"questions=[{HOSTILE!r}], instructions={HOSTILE!r}"
    folder = show([pair], task=task, annotator=HOSTILE, retrain=f"lambda: ({HOSTILE!r}, [])")
    part(lab, "note").fill(HOSTILE)
    lab.advance("Enter", "t")
    lab.advance("b")
    lab.press("r")
    for name in ["question", "instructions", "name", "context", "panels", "news"]:
        expect(part(lab, name)).to_contain_text(HOSTILE)
    expect(part(lab, "empty")).to_have_count(1)
    assert lab.root.locator("img, b").count() == 0 and lab.page.evaluate("window.hacked") is None
    assert [(label.annotator, label.note) for label in load_labels(folder)] == [(HOSTILE, HOSTILE)]


def test_a_full_disk_shows_and_nothing_advances(lab, show):
    before = (
        "from unittest import mock\n"
        "full_disk = mock.patch('os.fsync', side_effect=OSError(28, 'No space left on device'))"
    )
    folder = show(reply_pairs(2), before=before)
    shown = part(lab, "context").inner_text()
    lab.evaluate("bool(full_disk.start())")
    try:
        lab.press("n", "x", "Enter", "t")
        expect(part(lab, "error")).to_contain_text("Not saved. OSError: [Errno 28] No space left")
    finally:
        lab.evaluate("bool(full_disk.stop())")
    assert (part(lab, "context").inner_text(), values(folder)) == (shown, [])
    (folder / "killed.jsonl").write_text('{"version":1,"lab')
    lab.advance("t")
    expect(part(lab, "error")).to_be_hidden()
    expect(part(lab, "warning")).to_contain_text("killed.jsonl, line 1: skipped a half-written last line")
    (folder / "killed.jsonl").unlink()
    assert [label.note for label in load_labels(folder)] == ["x"]


def test_a_clip_that_cannot_be_rendered_can_only_be_skipped(lab, show, lander_episodes):
    episodes = altered(lander_episodes, seed=lambda index: 99)
    folder = show([Query.of(segment(episodes, 0), segment(episodes, 1))], episodes)
    expect(part(lab, "placeholder")).to_contain_text("departs from its stored observations")
    lab.advance("1", "s")
    assert values(folder) == ["skip"]


def test_retraining_refills_the_queue_while_labeling_goes_on(lab, show):
    *queries, new = reply_pairs(5)
    before = (
        "import queue\nresults = queue.Queue()\n"
        f"def retrain():\n    return f'Accuracy {{1 / results.get()}}', [{new!r}]"
    )
    show(queries, retrain="retrain", before=before)
    lab.press("r")
    expect(lab.root.get_by_role("button", name="Retraining…")).to_be_disabled()
    lab.advance("t")
    lab.evaluate("results.put(0)")
    expect(part(lab, "news")).to_have_text("Retraining failed. ZeroDivisionError: division by zero")
    lab.advance("t")
    expect(part(lab, "news")).to_be_hidden()
    lab.press("r")
    lab.evaluate("results.put(2)")
    expect(part(lab, "news")).to_have_text("Accuracy 0.5")
    lab.advance("t")
    expect(part(lab, "context")).to_contain_text("prompt 4")


def test_two_views_stay_together_and_fit_a_narrow_window(lab, show, grays):
    folder = show([Query.of(segment(grays, 0, i), segment(grays, 1, i)) for i in range(2)], grays)
    lab.run(show.code + "display(widget)")
    lab.advance("t")
    expect(lab.page.locator(".pl-progress")).to_contain_text(["1 done", "1 done"])
    expect(lab.page.locator(".pl-root canvas")).to_have_count(4)
    size = lab.page.viewport_size
    lab.page.set_viewport_size({"width": 450, "height": 1000})
    lab.page.wait_for_function("document.querySelector('.pl-root').clientWidth < 450")
    is_within = lab.root.evaluate("root => root.scrollWidth <= root.clientWidth")
    lab.page.set_viewport_size(size)
    assert is_within and values(folder) == ["tie"]


def test_hindsight_continues_the_same_clips_after_the_first_answer(lab, show, grays):
    episodes = played(grays)
    folder = show([Query.of(segment(episodes, 0, 5), segment(episodes, 1, 18))], episodes, "hindsight=5")
    lab.press("Home")
    expect(part(lab, "counter")).to_have_text("0 / 10")
    expect(part(lab, "goal")).to_have_text([f"Leave. {HOSTILE}"])
    expect(part(lab, "step-action").first).to_contain_text("move ")
    sides = lab.root.locator("canvas").evaluate_all(GRAYS)
    lab.advance("1")
    lab.press("u", "Home")
    expect(part(lab, "counter")).to_have_text("0 / 15")
    assert lab.root.locator("canvas").evaluate_all(GRAYS) == sides
    assert sorted(part(lab, "sequel").all_inner_texts()) == [
        "What followed step 10: 2 steps, and then the episode ended.",
        "What followed step 10: 5 steps.",
    ]
    expect(part(lab, "progress")).to_contain_text("0 done · 1 left")
    lab.advance("2")
    first, second = load_labels(folder)
    assert (first.revealed, second.revealed) == ("", "next 5 steps") and first.value != second.value


def test_the_viewer_steps_through_tasks_and_episodes(lab, tmp_path, make_episodes):
    long = played(altered(make_episodes(2, length=64), frames=lambda i: gray_frames(65, first=i, step=2)))
    paths = {
        HOSTILE: save_episodes(tmp_path / "a", long),
        "bare": save_episodes(tmp_path / "b", make_episodes(1)),
    }
    paths = {name: str(path) for name, path in paths.items()}
    lab.run(f"from preflab.widgets import EpisodeViewer\ndisplay(EpisodeViewer({paths!r}, episode=1))")
    expect(part(lab, "invalid")).to_have_count(0)
    lab.press("k")
    expect(part(lab, "invalid")).to_be_visible()
    for name in ["observation", "prompt", "reasoning", "reply"]:
        expect(part(lab, name)).to_contain_text(f"{HOSTILE} 2")
    expect(part(lab, "odds")).to_have_text([f"{HOSTILE}75.0%", "move 225.0%"])
    expect(lab.root.locator(".pl-odds.pl-chosen")).to_contain_text("move 2")
    assert lab.root.locator("img, b").count() == 0
    lab.press("End")
    expect(part(lab, "decision")).to_have_text("Outcome won")
    assert lab.root.locator("canvas").evaluate_all(GRAYS) == [129]
    lab.press("ArrowLeft")
    expect(part(lab, "decision")).to_contain_text("Action move 63")
    lab.press("ArrowUp")
    expect(part(lab, "counter")).to_have_text("0 / 64")
    assert lab.root.locator("canvas").evaluate_all(GRAYS) == [0]
    lab.root.get_by_label("Task").select_option("bare")
    expect(part(lab, "remark")).to_contain_text("No screen is shown")
    expect(lab.root.locator(".pl-panel-title:visible")).to_have_text(["Observation"])


def test_the_viewer_shows_each_prompt_and_reply_of_a_language_actor(lab, tmp_path):
    game = env_recipe("CartPole", {}, 3)
    episodes = roll_out(game, make_mixture("chat", game, named=language_actors(Fickle, n_retries=0)), 1)
    path, noted = str(save_episodes(tmp_path / "chat", episodes)), episodes[0].infos
    lab.run(f"from preflab.widgets import EpisodeViewer\ndisplay(EpisodeViewer({path!r}))")
    expect(part(lab, "progress")).to_contain_text("out of time")
    for step, texts in enumerate([*zip(noted["prompts"], noted["replies"], strict=True), ("", "")]):
        expect(part(lab, "counter")).to_have_text(f"{step} / 3")
        assert (part(lab, "prompt").inner_text(), part(lab, "reply").inner_text()) == texts
        above, below = part(lab, "prompt").evaluate("x => [x.scrollTop, x.scrollHeight - x.clientHeight]")
        assert above == pytest.approx(below, abs=1) and (above > 0) == (step < 3)
        lab.press("ArrowRight")
    expect(part(lab, "decision")).to_have_text("Outcome out of time")


def test_a_reloaded_page_and_a_restarted_kernel_carry_on(lab, show):
    folder = show(reply_pairs(4))
    lab.advance("t")
    shown = part(lab, "context").inner_text()
    lab.reload()
    lab.settle()
    assert part(lab, "context").inner_text() == shown
    lab.focus()
    lab.advance("t")
    shown = part(lab, "context").inner_text()
    lab.restart_kernel()
    expect(part(lab, "error")).to_contain_text("The kernel is not answering")
    lab.focus()
    lab.press("1")
    expect(part(lab, "hint")).to_contain_text("Not counted")
    lab.run(show.code)
    assert part(lab, "context").inner_text() == shown
    lab.advance("s")
    assert values(folder) == ["tie", "tie", "skip"]

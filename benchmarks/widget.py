"""How fast the labeling widget opens and answers, and whether its memory stays flat.

It drives Chromium against a real JupyterLab, on LunarLander clips that are replayed from their seeds.
"""

import argparse
import itertools
import platform
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from preflab.data import Episodes, Label, LabelWriter, Query, save_episodes

sys.path.extend(str(Path(__file__).parents[1] / name) for name in ("tests", "tests/widgets"))
from jupyter_lab import Lab, open_lab
from samples import landers, segment, store

FIRST_LOOK_SECONDS = 3.0
# Notes when each query is painted: on the wall clock, and since the key that brought it.
STOPWATCH = """() => {
    let pressed;
    window.shown = [];
    document.addEventListener("keydown", event => pressed = event.timeStamp, true);
    new MutationObserver(changes => {
        if (changes.at(-1).target.dataset.status !== "shown") return;
        requestAnimationFrame(() => shown.push({at: Date.now() / 1000, ms: performance.now() - pressed}));
    }).observe(document.body, {subtree: true, attributeFilter: ["data-status"]});
}"""
# Answers the moment that a query shows, lifting the guard against double presses.
ANSWER_AT_ONCE = """async (root, count) => {
    for (; count > 0; count--) {
        const turn = root.dataset.turn;
        delete root.dataset.early;
        root.dispatchEvent(new KeyboardEvent("keydown", {key: "1"}));
        while (root.dataset.turn === turn || root.dataset.status !== "shown") {
            await new Promise(requestAnimationFrame);
        }
    }
}"""


def make_dataset(n_steps: int) -> Episodes:
    """Twenty real episodes, repeated."""
    real = landers(20)
    repeats = -(-n_steps // real.n_steps)
    return Episodes(list(real) * repeats, real.observation_space, real.action_space, env=real.env)


def make_pairs(episodes: Episodes, count: int, length: int) -> list[Query]:
    rng = np.random.default_rng(0)
    indices = rng.choice(np.flatnonzero(episodes.lengths >= length), size=2 * count)
    starts = rng.integers(episodes.lengths[indices] - length + 1)
    items = [segment(episodes, int(i), int(start), length) for i, start in zip(indices, starts, strict=True)]
    return [Query(id=f"q{n}", items=(items[2 * n], items[2 * n + 1])) for n in range(count)]


def open_widget(lab: Lab, folder: str) -> float:
    """Seconds from the constructor's call to the first pair on screen."""
    lab.page.evaluate("shown = []")
    lab.run(
        "import time\nfrom preflab.widgets import LabelingWidget\nstarted = time.time()\n"
        f"display(LabelingWidget({folder!r}, annotator='a', dataset='dataset'))"
    )
    return lab.page.evaluate("shown[0].at") - lab.evaluate("started")


def time_imports(lab: Lab) -> float:
    started = time.perf_counter()
    lab.evaluate("bool(__import__('preflab.widgets'))")
    return time.perf_counter() - started


def time_keys(lab: Lab, count: int, seconds_each: float) -> str:
    time.sleep(FIRST_LOOK_SECONDS)
    lab.page.evaluate("shown = []")
    started = time.perf_counter()
    for _ in range(count):
        due = time.perf_counter() + seconds_each
        lab.advance("1")
        time.sleep(max(due - time.perf_counter(), 0))
    rate = count / (time.perf_counter() - started)
    median, high = np.percentile(lab.page.evaluate("shown.map(query => query.ms)"), [50, 95])
    return f"p50 {median:.0f} ms, p95 {high:.0f} ms ({count} answers, {rate:.1f} a second)"


def report_memory(lab: Lab, count: int) -> None:
    kernel = psutil.Process(lab.evaluate("__import__('os').getpid()"))
    children = psutil.Process().children(recursive=True)
    renderers = [child for child in children if "--type=renderer" in " ".join(child.cmdline())]
    tools = lab.page.context.new_cdp_session(lab.page)
    # JupyterLab fetches its busy icon for every kernel message, widget or not. Under Playwright, which
    # records requests, the page grows by about 50 KB with each.
    lab.page.evaluate("document.querySelectorAll('link[rel*=icon]').forEach(link => link.remove())")
    print("labels  kernel MB  page process MB  script heap MB  DOM nodes")
    for before, done in itertools.pairwise([0, *np.linspace(0, count, 6).astype(int).tolist()]):
        lab.root.evaluate(ANSWER_AT_ONCE, done - before)
        lab.page.evaluate("shown = []")
        tools.send("HeapProfiler.collectGarbage")
        page = max(renderer.memory_info().rss for renderer in renderers if renderer.is_running())
        heap = tools.send("Runtime.getHeapUsage")["usedSize"]
        nodes = tools.send("Memory.getDOMCounters")["nodes"]
        print(f"{done:6}{kernel.memory_info().rss / 1e6:11.0f}{page / 1e6:17.0f}{heap / 1e6:16.1f}{nodes:11}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000, help="in the dataset")
    parser.add_argument("--stored", type=int, default=100_000, help="labels stored, each on its own query")
    parser.add_argument("--clip-steps", type=int, default=50)
    parser.add_argument("--answers", type=int, default=40, help="key presses timed at each pace")
    parser.add_argument("--pace", type=float, default=1.0, help="seconds between a person's answers")
    parser.add_argument("--memory-labels", type=int, default=1000)
    parser.add_argument("--memory-clip-steps", type=int, default=5, help="short, as rendering takes the time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, episodes = Path(name), make_dataset(options.steps)
        save_episodes(folder / "dataset", episodes)
        pairs = make_pairs(episodes, options.stored + 2 * options.answers + 10, options.clip_steps)
        labels = [
            Label(query_id=query.id, annotator="abcde"[n % 5], value="left", source="person", duration=2.0)
            for n, query in enumerate(pairs[: options.stored])
        ]
        LabelWriter(folder / "full").add(queries=pairs, labels=labels)
        store(folder / "empty", make_pairs(episodes, options.memory_labels + 10, options.memory_clip_steps))
        print(f"{platform.machine()}, {psutil.cpu_count()} cores; clips of {options.clip_steps} steps")
        with open_lab(folder) as lab:
            lab.page.evaluate(STOPWATCH)
            print(f"Imports: {time_imports(lab):.2f} s")
            seconds = open_widget(lab, "full")
            print(f"Opening on {episodes.n_steps:,} steps and {len(labels):,} labels: {seconds:.2f} s")
            print("Key to next pair, at a person's pace:", time_keys(lab, options.answers, options.pace))
            print("Key to next pair, flat out:", time_keys(lab, options.answers, 0))
            lab.restart_kernel()
            open_widget(lab, "empty")
            report_memory(lab, options.memory_labels)


if __name__ == "__main__":
    main()

"""How fast a key shows the next pair while a lander learns in the same kernel, in Chromium and JupyterLab."""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from widget import STOPWATCH, open_lab

START = """
from pathlib import Path
from preflab.data import EnvRecipe
from preflab.online import LiveLoop, OnlineConfig
from preflab.rewards import RewardConfig
from preflab.widgets import TeachingWidget

config = OnlineConfig(num_query=300, n_steps=300_000, only_in_view=True)
lander = EnvRecipe("LunarLander-v3", {"continuous": True})
loop = LiveLoop(lander, config, RewardConfig(structure="linear"), Path("labels"), checkpoints=Path("scratch"))
display(TeachingWidget(loop, annotator="a"))
"""


def main(n_answers: int = 150, pace: float = 1.5):
    """`pace` is the seconds between answers. The first round's are given while the agent waits."""
    with tempfile.TemporaryDirectory() as name, open_lab(Path(name)) as lab:
        lab.page.evaluate(STOPWATCH)
        lab.run(START)
        times = {"learning": [], "waiting": []}
        for _ in range(n_answers):
            lab.page.wait_for_selector(".pl-root[data-status=shown]")  # between rounds there is no pair
            time.sleep(pace)
            state = "learning" if lab.page.get_by_text("Learning.", exact=True).count() else "waiting"
            lab.advance("1")
            lab.page.evaluate("new Promise(requestAnimationFrame)")
            times[state].append(lab.page.evaluate("shown.at(-1).ms"))
        for state, own in times.items():
            median, high = np.percentile(own, [50, 95])
            print(f"While it is {state}: p50 {median:.0f} ms, p95 {high:.0f} ms ({len(own)} answers)")


if __name__ == "__main__":
    typer.run(main)

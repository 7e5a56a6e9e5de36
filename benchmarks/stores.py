"""Saving and loading many short episodes, and the consensus of many votes.

It uses only released names, so that `PYTHONPATH` can point it at another checkout.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import typer

import preflab
from preflab import feedback
from preflab.data import Label, Labels


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def crowd(n_votes, rng):
    """Three of 200 annotators answer each query. They are right 55% to 95% of the time."""
    skills, labels = rng.uniform(0.55, 0.95, 200), []
    for query in range(n_votes // 3):
        truth = rng.integers(2)
        for who in rng.choice(200, 3, replace=False):
            value = ("left", "right")[truth ^ (rng.random() > skills[who])]
            labels.append(Label(query_id=f"q{query}", annotator=f"a{who}", value=value, source="script"))
    return Labels(labels)


def main(n_episodes: int = 100_000, n_votes: list[int] = (10_000, 100_000)):
    rng = np.random.default_rng(0)
    shapes = {"observations": (11, 8), "actions": (10, 2), "rewards": (10,)}
    episodes = [{name: rng.random(x, np.float32) for name, x in shapes.items()} for _ in range(n_episodes)]
    with tempfile.TemporaryDirectory() as name:
        preflab.save_episodes(Path(name, "first"), episodes[:2])  # for its imports
        saving = timed(preflab.save_episodes, Path(name, "all"), episodes)
        loading = timed(preflab.load_episodes, Path(name, "all"))
    print(f"{n_episodes:,} episodes of ten steps: {saving:.1f} s to save, {loading:.1f} s to load")
    feedback.assess_labels(crowd(300, rng), aggregation="dawid_skene")
    for count in n_votes:
        seconds = timed(feedback.assess_labels, crowd(count, rng), aggregation="dawid_skene")
        print(f"Assessing {count:,} votes, with Dawid-Skene: {seconds:.2f} s")


if __name__ == "__main__":
    typer.run(main)

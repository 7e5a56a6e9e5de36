"""Load a D4RL-style file, fit three members on 2,000 pairs of 200 steps, and relabel every step.

The data is random, at walker2d's sizes, with a reward that is linear in it. Each size is measured in a new
process, imports included.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import typer

import preflab
from preflab.data.labels.unirlhf import write_unirlhf
from preflab.runs.provenance import hardware

EPISODE, SEGMENT, N_PAIRS = 1000, 200, 2000


def write(folder, n_steps):
    rng = np.random.default_rng(0)
    observations = rng.standard_normal((n_steps, 17), dtype=np.float32)
    actions = 2 * rng.random((n_steps, 6), dtype=np.float32) - 1
    rewards, timeouts = observations[:, 8] - actions[:, 0], np.arange(n_steps) % EPISODE == EPISODE - 1
    with h5py.File(folder / "walker2d.hdf5", "w") as file:
        file.update(observations=observations, actions=actions, rewards=rewards, timeouts=timeouts)
    kept = rewards[~timeouts]
    starts = (EPISODE - 1) * rng.integers(n_steps // EPISODE, size=(N_PAIRS, 2))
    starts += rng.integers(EPISODE - SEGMENT, size=starts.shape)
    returns = kept[starts[..., None] + np.arange(SEGMENT)].sum(axis=2)
    votes = [
        (*pair, "left" if a > b else "right") for pair, (a, b) in zip(starts.tolist(), returns, strict=True)
    ]
    write_unirlhf(folder / "labels", votes, task="walker2d", length=SEGMENT, scripted=True)


def measure(folder):
    times = [time.perf_counter()]
    from preflab.policies import relabel
    from preflab.rewards import Comparisons, RewardConfig, fit_reward

    episodes = preflab.load_episodes(folder / "walker2d.hdf5")
    comparisons = Comparisons.of(episodes, preflab.load_labels(folder / "labels"))
    times.append(time.perf_counter())
    model, _ = fit_reward(comparisons, RewardConfig(device="cpu"))
    times.append(time.perf_counter())
    rewards = relabel(episodes, "learned", model)
    times.append(time.perf_counter())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    correlation = np.corrcoef(rewards, episodes.rewards)[0, 1]
    return (
        f"{episodes.n_steps:,} steps: {times[-1] - times[0]:.0f} s, {peak:.2f} GB. Load, fit, relabel: "
        f"{np.diff(times).round(1)}. Correlation with the true reward: {correlation:.3f}"
    )


def main(n_steps: list[int] = (1_000_000, 10_000_000)):
    print(hardware())
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    for size in n_steps:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, **fresh) as pool:
            pool.submit(write, Path(folder), size).result()
            print(pool.submit(measure, Path(folder)).result(), flush=True)


if __name__ == "__main__":
    typer.run(main)

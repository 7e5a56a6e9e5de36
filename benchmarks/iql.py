"""IQL updates per second at Uni-RLHF's sizes (walker2d: 17 observations, 6 actions), against plain IQL."""

import statistics
import time

import numpy as np
import plain
import torch
import typer
from gymnasium import spaces

from preflab.compute import has_native_bf16
from preflab.data import Episode, Episodes
from preflab.policies import PolicyConfig, train_policy
from preflab.runs.provenance import hardware

N_STEPS = 100_000


def main(n_updates: int = 500, repeats: int = 5, threads: list[int] = (1, 2)):
    rng = np.random.default_rng(0)
    states = rng.standard_normal((N_STEPS + 1, 17), dtype=np.float32)
    actions = rng.uniform(-1, 1, (N_STEPS, 6)).astype(np.float32)
    rewards, ends = rng.standard_normal(N_STEPS, dtype=np.float32), np.arange(N_STEPS) == N_STEPS - 1
    episode = Episode(observations=states, actions=actions, terminations=ends, truncations=ends)
    episodes = Episodes([episode], spaces.Box(-np.inf, np.inf, (17,)), spaces.Box(-1, 1, (6,)))
    columns = [
        torch.tensor(x, dtype=torch.float32) for x in (states[:-1], actions, states[1:], rewards, ~ends)
    ]

    def run_plain():
        learner = plain.IQL(17, 6)
        for _ in range(n_updates):
            rows = torch.randint(N_STEPS, (256,))
            learner.update(*(column[rows] for column in columns))

    def ours(precision):
        paper = {
            "hidden_sizes": (256, 256),
            "learning_rate": 3e-4,
            "expectile": 0.7,
            "beta": 3,
            "polyak": 0.005,
        }
        config = PolicyConfig(n_updates=n_updates, device="cpu", precision=precision, **paper)
        return lambda: train_policy(episodes, rewards, config)

    contenders = {"plain fp32": run_plain, "preflab fp32": ours("fp32")}
    if has_native_bf16(torch.device("cpu")):
        contenders["preflab bf16"] = ours("bf16")
    print(hardware())
    for n_threads in threads:
        torch.set_num_threads(n_threads)
        seconds = {name: [] for name in contenders}
        for _ in range(repeats):  # in turns, so that a slow spell of the machine hits all alike
            for name, run in contenders.items():
                started = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - started)
        rates = {name: n_updates / statistics.median(times) for name, times in seconds.items()}
        for name, rate in rates.items():
            print(f"{n_threads} thread(s), {name}: {rate:.0f} updates/s, {rate / rates['plain fp32']:.2f}x")


if __name__ == "__main__":
    typer.run(main)

"""Updates per second of each algorithm at Uni-RLHF's sizes (walker2d: 17 observations, 6 actions).

Against the plain versions and, given the Python of an environment that has it, against d3rlpy.
"""

import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import plain_policies
import torch
import typer
from gymnasium import spaces

from preflab.data import Episode, Episodes
from preflab.nn.devices import has_native_bf16
from preflab.policies import PolicyConfig, train_policy
from preflab.runs.provenance import hardware

N_STEPS = 20_000
# Each with the updates of one turn, which then takes a few seconds.
PLAIN = {
    "iql": (plain_policies.IQL, 500),
    "td3bc": (plain_policies.TD3BC, 500),
    "cql": (plain_policies.CQL, 30),
}


def main(repeats: int = 5, threads: list[int] = (1, 2), d3rlpy_python: Path | None = None):
    rng = np.random.default_rng(0)
    states = rng.standard_normal((N_STEPS + 1, 17), dtype=np.float32)
    actions = rng.uniform(-1, 1, (N_STEPS, 6)).astype(np.float32)
    rewards, ends = rng.standard_normal(N_STEPS, dtype=np.float32), np.arange(N_STEPS) == N_STEPS - 1
    episode = Episode(observations=states, actions=actions, terminations=ends, truncations=ends)
    episodes = Episodes([episode], spaces.Box(-np.inf, np.inf, (17,)), spaces.Box(-1, 1, (6,)))
    columns = [
        torch.tensor(x, dtype=torch.float32) for x in (states[:-1], actions, states[1:], rewards, ~ends)
    ]

    def run_plain(kind, n_updates):
        learner = kind(17, 6)
        for _ in range(n_updates):
            rows = torch.randint(N_STEPS, (256,))
            learner.update(*(column[rows] for column in columns))

    print(hardware())
    for n_threads in threads:
        torch.set_num_threads(n_threads)
        for algorithm, (kind, n_updates) in PLAIN.items():
            contenders = {"plain": partial(run_plain, kind, n_updates)}
            for precision in ["fp32", "bf16"][: 1 + has_native_bf16(torch.device("cpu"))]:
                config = PolicyConfig.of(
                    "mujoco", algorithm, n_updates=n_updates, device="cpu", precision=precision
                )
                contenders[precision] = partial(train_policy, episodes, rewards, config)
            seconds = {name: [] for name in contenders}
            for _ in range(repeats):  # in turns, so that a slow spell of the machine hits all alike
                for name, run in contenders.items():
                    started = time.perf_counter()
                    run()
                    seconds[name].append(time.perf_counter() - started)
            if d3rlpy_python:
                script = Path(__file__).with_name("updates_d3rlpy.py")
                command = [d3rlpy_python, script, algorithm, *map(str, (n_updates, repeats, n_threads))]
                last_line = subprocess.check_output(command, text=True).splitlines()[-1]
                seconds["d3rlpy"] = list(map(float, last_line.split()))
            rates = {name: n_updates / statistics.median(times) for name, times in seconds.items()}
            figures = (f"{name} {rate:.1f}/s ({rate / rates['plain']:.2f}x)" for name, rate in rates.items())
            print(f"{n_threads} thread(s), {algorithm}:", ", ".join(figures), flush=True)


if __name__ == "__main__":
    typer.run(main)

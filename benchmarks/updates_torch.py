"""Our side of updates.py and gpu.py, and the plain one. Prints a turn's seconds, set-up included."""

import json
import sys
import time
from functools import partial

import numpy as np
import plain_policies
import torch
from gymnasium import spaces

from preflab.data import Episode, Episodes
from preflab.policies import PolicyConfig, train_policy

N_STEPS = 20_000


def contender(side, algorithm, n_states, n_actions, width, device="cpu", n_runs=1):
    """What trains new policies for a number of updates. `side` is plain, or our precision."""
    rng = np.random.default_rng(0)
    states = rng.standard_normal((N_STEPS + 1, n_states), dtype=np.float32)
    actions = rng.uniform(-1, 1, (N_STEPS, n_actions)).astype(np.float32)
    rewards, ends = rng.standard_normal(N_STEPS, dtype=np.float32), np.arange(N_STEPS) == N_STEPS - 1
    episode = Episode(observations=states, actions=actions, terminations=ends, truncations=ends)
    episodes = Episodes([episode], spaces.Box(-np.inf, np.inf, (n_states,)), spaces.Box(-1, 1, (n_actions,)))
    sizes = (width,) * (3 if algorithm == "cql" else 2)

    def ours(n_updates):
        settings = {"hidden_sizes": sizes, "n_updates": n_updates, "device": device, "precision": side}
        configs = [PolicyConfig.of("mujoco", algorithm, **settings, seed=seed) for seed in range(n_runs)]
        if n_runs == 1:
            train_policy(episodes, rewards, configs[0], n_evaluations=0)
        else:  # an older checkout lacks these
            from preflab.policies.offline.policy_training import Trainee, train

            train([Trainee(episodes, rewards, config, n_evaluations=0) for config in configs])

    def plain(n_updates):
        on_device = partial(torch.tensor, dtype=torch.float32, device=device)
        columns = list(map(on_device, (states[:-1], actions, states[1:], rewards, ~ends)))
        with torch.device(device):
            learner = getattr(plain_policies, algorithm.upper())(n_states, n_actions, sizes)
        for _ in range(n_updates):
            rows = torch.randint(N_STEPS, (256,), device=device)
            losses = learner.update(*(column[rows] for column in columns))
        losses["q_loss"].item()  # a GPU must have finished

    return plain if side == "plain" else ours


def turns(n_updates, repeats, **case):
    (train := contender(**case))(2)
    for _ in range(repeats):
        started = time.perf_counter()
        train(n_updates)
        yield time.perf_counter() - started


if __name__ == "__main__":
    print(*turns(repeats=1, **json.loads(sys.argv[1])))

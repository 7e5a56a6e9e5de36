"""d3rlpy's side of updates.py, which runs it in an environment of its own. Prints a turn's seconds."""

import json
import sys
import time

import d3rlpy
import numpy as np

N_STEPS = 20_000

case = json.loads(sys.argv[1])
algorithm, n_updates = case["algorithm"], case["n_updates"]
rng = np.random.default_rng(0)
dataset = d3rlpy.dataset.MDPDataset(
    observations=rng.standard_normal((N_STEPS, 17), dtype=np.float32),
    actions=rng.uniform(-1, 1, (N_STEPS, 6)).astype(np.float32),
    rewards=rng.standard_normal(N_STEPS, dtype=np.float32),
    terminals=np.arange(N_STEPS) == N_STEPS - 1,
)
layers = d3rlpy.models.VectorEncoderFactory([256] * (3 if algorithm == "cql" else 2))
config = {
    "iql": d3rlpy.algos.IQLConfig,
    "td3bc": d3rlpy.algos.TD3PlusBCConfig,
    "cql": d3rlpy.algos.CQLConfig,
}[algorithm]
untuned = {"alpha_learning_rate": 0.0} if algorithm == "cql" else {}  # as in the MuJoCo preset
learner = config(
    batch_size=256, actor_encoder_factory=layers, critic_encoder_factory=layers, **untuned
).create("cpu:0")
learner.build_with_dataset(dataset)

started = time.perf_counter()
for _ in range(n_updates):
    learner.update(dataset.sample_transition_batch(256))
print(time.perf_counter() - started)

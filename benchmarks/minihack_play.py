"""Steps per second of random play on the 24 MiniHack tasks, with descriptions, resets and set-up."""

import time

from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.envs import env_names

N_EPISODES = 50

names = env_names("minihack")
roll_out(EnvRecipe(names[0]), "random", 1)  # imports are not timed
all_steps, all_seconds = 0, 0.0
for name in names:
    start = time.perf_counter()
    steps = sum(map(len, roll_out(EnvRecipe(name), "random", N_EPISODES)))
    seconds = time.perf_counter() - start
    all_steps, all_seconds = all_steps + steps, all_seconds + seconds
    print(f"{name}: {steps / seconds:,.0f} steps/s ({steps:,} steps)", flush=True)
print(f"all tasks: {all_steps / all_seconds:,.0f} steps/s")

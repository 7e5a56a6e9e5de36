"""Labels, seconds and return of the live loop on Pendulum, beside imitation's preference comparisons."""

import subprocess
import time
from pathlib import Path

import typer

from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.feedback import ScriptedTeacher
from preflab.online import LiveLoop, OnlineConfig
from preflab.rewards import RewardConfig

PENDULUM = EnvRecipe("Pendulum-v1")
IMITATION_LABELS, IMITATION_STEPS = 200, 50_000


def ours(config):
    started, seed = time.perf_counter(), config.seed
    reward = RewardConfig(structure="linear", device="cpu", seed=seed)
    # As imitation's, this teacher answers by a sigmoid of the lead.
    loop = LiveLoop(PENDULUM, config, reward, lambda x: ScriptedTeacher(episodes=x, beta=1, seed=seed))
    policy = loop.run().policy
    seconds = time.perf_counter() - started
    return seconds, roll_out(PENDULUM, policy, 30, seed=seed, purpose="evaluation").returns.mean()


def theirs(python, seed):
    script = Path(__file__).with_name("online_imitation.py")
    command = [python, script, *map(str, (seed, IMITATION_LABELS, IMITATION_STEPS))]
    return map(float, subprocess.check_output(command, text=True).splitlines()[-1].split())


def main(seeds: list[int] = (5, 6), imitation_python: Path | None = None):
    """`imitation_python` is the Python of an environment that has imitation, whose Gymnasium is older."""
    line = "{}, seed {}: {} labels, {:.0f} s, return {:.0f}"
    for seed in seeds:
        config = OnlineConfig(seed=seed)
        print(line.format("preflab", seed, config.num_query, *ours(config)), flush=True)
        if imitation_python:
            print(
                line.format("imitation", seed, IMITATION_LABELS, *theirs(imitation_python, seed)), flush=True
            )


if __name__ == "__main__":
    typer.run(main)

"""How often 30 answers stand a pendulum up, from a script that judges by eye and answers as people do."""

import tempfile
import threading
from pathlib import Path

import numpy as np
import typer

from preflab.actors import roll_out
from preflab.data import EnvRecipe
from preflab.feedback.annotation import Session
from preflab.online import LiveLoop, OnlineConfig
from preflab.rewards import RewardConfig

PENDULUM = EnvRecipe("Pendulum-v1")


class Person(threading.Event):
    """Whenever the loop waits, it answers all that is open: the higher and calmer clip, with some noise."""

    def __init__(self, loop):
        super().__init__()
        self.loop, self.rng = loop, np.random.default_rng(loop.config.seed)

    def wait(self, timeout=None):
        session = Session(self.loop.folder, "me")
        while shown := session.current:
            first, second = map(self.liking, shown.query.items)
            is_first = first - second + 0.1 * self.rng.logistic() > 0
            session.answer(session.turn, "left" if is_first != shown.swapped else "right")
        return False

    def liking(self, segment):
        episode = self.loop.taught.episodes[segment.episode]
        cosine, sine, speed = episode.observations[segment.start : segment.start + segment.length].T
        return np.mean(-abs(np.arctan2(sine, cosine)) - 0.15 * abs(speed))


def main(first_seed: int = 5, n_seeds: int = 20, n_recent_episodes: int | None = None):
    for seed in range(first_seed, first_seed + n_seeds):
        config = OnlineConfig(seed=seed, n_recent_episodes=n_recent_episodes, n_curve_episodes=1)
        reward = RewardConfig(structure="linear", precision="fp32", seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            loop = LiveLoop(PENDULUM, config, reward, Path(folder), explorer="biased_random")
            policy = loop.run(Person(loop)).policy
        print(f"Seed {seed}: return {roll_out(PENDULUM, policy, 10, seed=1).returns.mean():.0f}", flush=True)


if __name__ == "__main__":
    typer.run(main)

"""The transformer reward at its defaults: 2,000 scripted comparisons on 100,000 steps of HalfCheetah."""

import time

import typer

from preflab import feedback
from preflab.actors import roll_out
from preflab.rewards import Comparisons, HeldOut, RewardConfig, fit_reward


def compared(n_episodes, n_pairs, length, seed):
    episodes = roll_out("HalfCheetah-v5", "random", n_episodes, seed=seed)
    queries = feedback.sample_queries(episodes, n_pairs, length, seed=seed)
    return Comparisons.of(episodes, feedback.ask(feedback.ScriptedTeacher(episodes=episodes), queries))


def main(len_query: int = 50, limits: list[int] = (RewardConfig.max_steps_read, 0)):
    """A limit of 0 is none, which makes all 30 passes."""
    training, test = compared(100, 2000, len_query, seed=0), compared(20, 2000, len_query, seed=1)
    for limit in limits:
        started = time.perf_counter()
        model, losses = fit_reward(
            training, RewardConfig(structure="transformer", max_steps_read=limit or None)
        )
        seconds, accuracy = time.perf_counter() - started, HeldOut.of(model, test).accuracy
        print(f"{len(losses)} passes: {seconds:.0f} s; accuracy {accuracy:.3f} on other episodes", flush=True)


if __name__ == "__main__":
    typer.run(main)

"""How often the 95% intervals of preflab.stats hold the true value, in simulated experiments.

In percent. In brackets is the share for the plain percentile bootstrap, where that differs from our interval.
"""

import numpy as np
import typer
from scipy.stats import trim_mean

from preflab.progress import progress
from preflab.runs.markup import table
from preflab.stats import interquartile_mean, performance_profile, stratified_bootstrap
from preflab.stats.improvement import compare_runs

NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 0.75, shape),
}
SIZES = [(1, 3), (1, 5), (1, 10), (5, 3), (5, 5), (5, 10)]
STATISTICS = ["IQM", "profile", "improvement", "paired improvement", "difference", "paired difference"]
GAIN = 0.5


def experiment(noise, n_tasks, n_seeds, rng):
    """A method, a worse one, and a worse one that shares half of the first one's luck."""
    levels = np.linspace(0, 1, n_tasks)
    ours, theirs, own = (levels + noise(rng, (n_seeds, n_tasks)) for _ in range(3))
    return ours, theirs - GAIN, (ours + own) / 2 - GAIN


def coverage(noise, n_tasks, n_seeds, n_experiments):
    rng = np.random.default_rng(0)
    ours, theirs, twin = experiment(noise, n_tasks, 1_000_000, rng)
    median = np.median(ours)
    truths = [trim_mean(ours.ravel(), 0.25), 0.5, (ours > theirs).mean(), (ours > twin).mean(), GAIN, GAIN]
    hits = np.zeros((len(STATISTICS), 2))
    for seed in progress(range(n_experiments), f"{n_tasks} tasks, {n_seeds} seeds"):
        ours, theirs, twin = experiment(noise, n_tasks, n_seeds, rng)
        for column, widen in enumerate([True, False]):
            chance, difference = compare_runs(ours, theirs, False, widen, seed)
            paired_chance, paired_difference = compare_runs(ours, twin, True, widen, seed)
            iqm, profile = (
                stratified_bootstrap(statistic, ours, widen=widen, seed=seed)
                for statistic in (interquartile_mean, lambda runs: performance_profile(runs, median)[..., 0])
            )
            estimates = [iqm, profile, chance, paired_chance, difference, paired_difference]
            hits[:, column] += [e.low <= truth <= e.high for e, truth in zip(estimates, truths, strict=True)]
    return 100 * hits / n_experiments


def main(n_experiments: int = 500):
    rows = []
    for name, noise in NOISES.items():
        for size in SIZES:
            shares = coverage(noise, *size, n_experiments)
            cells = [f"{ours:.0f}" + f" ({plain:.0f})" * int(plain != ours) for ours, plain in shares]
            rows.append([name, *map(str, size), *cells])
    print(table(["noise", "tasks", "seeds", *STATISTICS], rows))


if __name__ == "__main__":
    typer.run(main)

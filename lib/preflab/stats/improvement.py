"""One group against each of the others: the probability of improvement, and the mean difference."""

from functools import partial

import numpy as np
import pandas as pd

from preflab.errors import InputError, check_choice
from preflab.stats import estimators
from preflab.stats.aggregates import scale_of_scores, seeds_by_tasks
from preflab.stats.estimators import Estimate, seed_interval, welch_interval, wilson_interval
from preflab.stats.scales import Better, Ranges, direction_of

_COLUMNS = [
    *("focus", "group", "metric", "n_tasks", "all_tasks", "paired", "over"),
    *(name + end for name in ("probability", "difference") for end in ("", "_low", "_high")),
]


def compare_groups(
    main: pd.DataFrame,
    focus: str | None = None,
    *,
    paired: bool | None = None,
    widen: bool = True,
    seed: int = 0,
    better: Better | None = None,
    ranges: Ranges | None = None,
) -> pd.DataFrame:
    """`focus`, by default the best group of `normalized_scores`, against each other on the tasks of both.

    Two groups are paired if they have the same seeds and units, unless `paired` says otherwise. Runs are
    compared, or episodes where both groups have a single seed; `over` tells which. Higher counts as an
    improvement, unless the metric's name or `better` says otherwise.
    """
    runs = seeds_by_tasks(main)
    sign = 1 if (metric := main["metric"].iloc[0]).startswith("normalised ") else direction_of(metric, better)
    if focus is None:
        focus = max(runs, key=lambda name: (runs[name].shape[1], (sign or 1) * runs[name].mean().mean()))
    check_choice("focus", focus, runs)
    values = dict(list(main.set_index(["task", "seed", "unit"]).sort_index().groupby("group")["value"]))
    rows, width = [], np.ptp(scale_of_scores(main, ranges))
    for name in (name for name in runs if name != focus):
        tasks = list(runs[focus].columns.intersection(runs[name].columns))
        labels = (focus, name, metric, len(tasks), main["task"].nunique())
        if not tasks:
            rows.append((*labels, False, "", *[np.nan] * 6))
            continue
        ours, theirs = (runs[group][tasks].dropna(how="all") for group in (focus, name))
        episodes = [values[group].loc[tasks] for group in (focus, name)]
        is_shared = episodes[0].index.equals(episodes[1].index)
        has_seeds = max(ours.count().max(), theirs.count().max()) > 1
        is_paired = is_shared and "" not in episodes[0].index.unique("unit") if paired is None else paired
        if is_paired and not (ours.isna().equals(theirs.isna()) if has_seeds else is_shared):
            lacking = "seeds" if has_seeds else "episodes"
            raise InputError(f"paired: {focus} and {name} do not have the same {lacking} on every task.")
        if has_seeds:
            chance, difference = compare_runs(ours.to_numpy(), theirs.to_numpy(), is_paired, widen, seed)
        else:
            pairs = [(episodes[0].loc[task].to_numpy(), episodes[1].loc[task].to_numpy()) for task in tasks]
            chance, difference = _compare_episodes(pairs, is_paired)
        chance = Estimate(1 - chance.value, 1 - chance.high, 1 - chance.low) if sign < 0 else chance
        difference = Estimate(*np.clip(difference, -width, width))
        rows.append((*labels, is_paired, "seeds" if has_seeds else "episodes", *chance, *difference))
    return pd.DataFrame(rows, columns=_COLUMNS)


def compare_runs(
    ours: np.ndarray, theirs: np.ndarray, paired: bool, widen: bool = True, seed: int = 0
) -> tuple[Estimate, Estimate]:
    """The probability of improvement and the mean difference, from two arrays of runs by tasks."""
    statistic = partial(estimators.probability_of_improvement, paired=paired)
    chance = estimators.stratified_bootstrap(statistic, ours, theirs, paired=paired, widen=widen, seed=seed)
    n_runs = min(np.isfinite(ours).sum(), np.isfinite(theirs).sum())
    difference = seed_interval(ours - theirs) if paired else seed_interval(ours, -theirs)
    return _as_probability(chance, n_runs) if widen else chance, difference


def _compare_episodes(tasks: list[tuple[np.ndarray, np.ndarray]], paired: bool) -> tuple[Estimate, Estimate]:
    """Episodes may be too many to resample, and are enough for Student's intervals."""
    if paired:
        chance = welch_interval([(np.sign(x - y) + 1) / 2 / len(tasks) for x, y in tasks])
    else:
        # Brunner and Munzel's interval: each side's spread counts, and the second adds nothing to the mean.
        shares = [(_share_beaten(x, y), _share_beaten(y, x)) for x, y in tasks]
        chance = welch_interval([part / len(tasks) for x, y in shares for part in (x, y - y.mean())])
    count = sum(min(map(len, pair)) for pair in tasks)
    return _as_probability(chance, count), estimators.episode_difference(tasks, paired)


def _share_beaten(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / 2 / len(others)


def _as_probability(chance: Estimate, count: int) -> Estimate:
    """Three wins of three have no spread, but are no certainty: they get Wilson's interval."""
    if chance.high - chance.low < 1e-9:
        return Estimate(chance.value, *wilson_interval(np.clip(chance.value, 0, 1), count))
    return Estimate(*np.clip(chance, 0, 1))

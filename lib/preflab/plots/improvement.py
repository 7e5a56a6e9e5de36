"""One group against each of the others: the probability of improvement, and the mean difference."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError, check_choice
from preflab.plots.aggregates import draw_estimates, seeds_by_tasks
from preflab.plots.estimators import (
    Estimate,
    mean_over_tasks,
    probability_of_improvement,
    stratified_bootstrap,
    sum_of_means,
)
from preflab.plots.statistics import wilson, with_interval
from preflab.plots.style import GREY, group_order, panels, styled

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
) -> pd.DataFrame:
    """`focus`, by default the highest group of `main_scores`, against each other one on the tasks of both.

    Two groups are paired if they have the same seeds and units, unless `paired` says otherwise. Runs are
    compared, or episodes where both groups have a single seed; `over` tells which.
    """
    runs = seeds_by_tasks(main)
    if focus is None:
        focus = max(runs, key=lambda name: (runs[name].shape[1], mean_over_tasks(runs[name])))
    check_choice("focus", focus, runs)
    values = dict(list(main.set_index(["task", "seed", "unit"]).sort_index().groupby("group")["value"]))
    rows = []
    for name in (name for name in runs if name != focus):
        tasks = list(runs[focus].columns.intersection(runs[name].columns))
        labels = (focus, name, main["metric"].iloc[0], len(tasks), main["task"].nunique())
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
        rows.append((*labels, is_paired, "seeds" if has_seeds else "episodes", *chance, *difference))
    return pd.DataFrame(rows, columns=_COLUMNS)


def compare_runs(
    ours: np.ndarray, theirs: np.ndarray, paired: bool, widen: bool = True, seed: int = 0
) -> tuple[Estimate, Estimate]:
    """The probability of improvement and the mean difference, from two arrays of runs by tasks."""
    statistic = partial(probability_of_improvement, paired=paired)
    chance = stratified_bootstrap(statistic, ours, theirs, paired=paired, widen=widen, seed=seed)
    n_runs = min(np.isfinite(ours).sum(), np.isfinite(theirs).sum())
    tasks = [(x[~np.isnan(x)], y[~np.isnan(y)]) for x, y in zip(ours.T, theirs.T, strict=True)]
    return _as_probability(chance, n_runs) if widen else chance, _difference(tasks, paired)


def _compare_episodes(tasks: list[tuple[np.ndarray, np.ndarray]], paired: bool) -> tuple[Estimate, Estimate]:
    """Episodes may be too many to resample, and are enough for Student's intervals."""
    if paired:
        chance = sum_of_means([(np.sign(x - y) + 1) / 2 / len(tasks) for x, y in tasks])
    else:
        # Brunner and Munzel's interval: each side's spread counts, and the second adds nothing to the mean.
        shares = [(_share_beaten(x, y), _share_beaten(y, x)) for x, y in tasks]
        chance = sum_of_means([part / len(tasks) for x, y in shares for part in (x, y - y.mean())])
    return _as_probability(chance, sum(min(map(len, pair)) for pair in tasks)), _difference(tasks, paired)


def _difference(tasks: list[tuple[np.ndarray, np.ndarray]], paired: bool) -> Estimate:
    return sum_of_means([part / len(tasks) for x, y in tasks for part in ([x - y] if paired else [x, -y])])


def _share_beaten(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / 2 / len(others)


def _as_probability(chance: Estimate, count: int) -> Estimate:
    """Three wins of three have no spread, but are no certainty: they get Wilson's interval."""
    if chance.high - chance.low < 1e-9:
        return Estimate(chance.value, *wilson(np.clip(chance.value, 0, 1), count))
    return Estimate(*np.clip(chance, 0, 1))


def comparison_table(comparisons: pd.DataFrame, units: str = "episodes") -> pd.DataFrame:
    """`compare_groups` for reading."""
    table = pd.DataFrame(
        {
            f"{row.focus} against": row.group,
            "probability of improvement": with_interval(
                *np.round([row.probability, row.probability_low, row.probability_high], 2)
            ),
            f"difference in {row.metric}": with_interval(
                row.difference, row.difference_low, row.difference_high
            ),
            "compared": f"{'paired ' * row.paired}{row.over.replace('episodes', units)}",
            "tasks": f"{row.n_tasks}" + f" of {row.all_tasks}" * (row.n_tasks < row.all_tasks),
        }
        for row in comparisons.itertuples()
    )
    return table.drop(columns="tasks") if comparisons["all_tasks"].max() == 1 else table


@styled
def plot_improvement(comparisons: pd.DataFrame, groups: Iterable[str] = ()) -> Figure:
    """The probabilities of `compare_groups`. `groups` are those of other figures, for colours."""
    if comparisons.empty:
        raise InputError("There is no second group to compare with.")
    focus = comparisons["focus"].iloc[0]
    figure, (ax,) = panels(1, height=1 + 0.4 * len(comparisons))
    draw_estimates(ax, comparisons, "probability", group_order([focus, *comparisons["group"], *groups]))
    ax.axvline(0.5, color=GREY, linewidth=1, zorder=1)
    ax.set(xlabel=f"probability that {focus} scores higher", xlim=(-0.03, 1.03))
    return figure

"""One metric over all tasks: each group's interquartile mean and performance profile."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from preflab.errors import InputError, check_choice, warn
from preflab.stats import estimators
from preflab.stats.grouping import group_columns, group_names
from preflab.stats.scales import UNBOUNDED, Ranges, Scale, clip_to_ranges, scale_of

N_THRESHOLDS = 101


def normalized_scores(
    results: pd.DataFrame,
    by: Sequence[str] = (),
    *,
    metric: str | None = None,
    baseline: str | None = None,
    oracle: str | None = None,
) -> pd.DataFrame:
    """The final values of `metric`, by default the first, for each task, group, seed and unit.

    Given `baseline` and `oracle`, several tasks are put on one scale, on which their means are 0 and 1.
    """
    is_final = results["step"].isna() & np.isfinite(results["value"])
    if not (known := list(results.loc[is_final, "metric"].unique())):
        raise InputError("The results hold no final values.")
    check_choice("metric", metric := metric or known[0], known)
    rows = results[is_final & (results["metric"] == metric)]
    rows = rows.assign(group=group_names(rows, group_columns(results, by)), unit=rows["unit"].fillna(""))
    rows["seed"] = rows["seed"].astype("Int64").fillna(-1).astype(int)
    rows = rows.groupby(["task", "group", "seed", "unit"], sort=False)["value"].mean().reset_index()
    if (baseline is None and oracle is None) or rows["task"].nunique() == 1:
        return rows.assign(metric=metric)
    means = _seed_means(rows).groupby(["task", "group"]).mean().unstack().reindex(columns=[baseline, oracle])
    start, gap = means.iloc[:, 0], means.iloc[:, 1] - means.iloc[:, 0]
    if not (is_usable := gap.abs() > 0).any():
        warn(f"No task has a gap in {metric} from {baseline} to {oracle}, so each keeps its own scale.")
        return rows.assign(metric=metric)
    if not is_usable.all():
        tasks = ", ".join(gap.index[~is_usable])
        warn(f"Left out of the scores over all tasks, with no gap from {baseline} to {oracle}: {tasks}.")
    if gap.min() < 0 < gap.max():
        warn(f"{oracle} is below {baseline} on {', '.join(gap.index[gap < 0])}, which turns that scale.")
    rows["value"] = (rows["value"] - rows["task"].map(start)) / rows["task"].map(gap[is_usable])
    return rows.dropna(subset="value").assign(metric=f"normalised {metric}")


def _seed_means(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby(["group", "seed", "task"], sort=False)["value"].mean()


def seeds_by_tasks(main: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each group's runs, with a column for each task that it has."""
    means = _seed_means(main)
    return {name: means.xs(name).unstack("task").sort_index() for name in main["group"].unique()}


def scale_of_scores(main: pd.DataFrame, ranges: Ranges | None = None) -> Scale:
    """Normalised ones have none."""
    metric = main["metric"].iloc[0]
    is_normalised = metric.startswith("normalised ")
    return UNBOUNDED if is_normalised else scale_of(metric, main["value"].min(), main["value"].max(), ranges)


def aggregate_scores(
    main: pd.DataFrame, *, widen: bool = True, seed: int = 0, ranges: Ranges | None = None
) -> pd.DataFrame:
    """The interquartile mean and the mean of `normalized_scores`, with a bootstrap interval and a t interval.

    A group that lacks a task has neither, since its figure would not compare with the others'.
    """
    rows, n_tasks = [], main["task"].nunique()
    low, high = map(float, scale_of_scores(main, ranges))
    by_task = clip_to_ranges(main.drop_duplicates("task").assign(mean=np.nan, low=low, high=high), ranges)
    scale = by_task["low"].min(), by_task["high"].max()
    for name, runs in seeds_by_tasks(main).items():
        values = [np.nan] * 6
        if runs.shape[1] == n_tasks:
            values = [
                *estimators.stratified_bootstrap(estimators.interquartile_mean, runs, widen=widen, seed=seed),
                *estimators.seed_interval(runs),
            ]
        rows.append((name, runs.shape[1], runs.count().sum(), *np.clip(values, *scale)))
    columns = ["group", "n_tasks", "n_runs", "iqm", "iqm_low", "iqm_high", "mean", "mean_low", "mean_high"]
    return pd.DataFrame(rows, columns=columns).assign(metric=main["metric"].iloc[0], all_tasks=n_tasks)


def profile_scores(main: pd.DataFrame, *, widen: bool = True, seed: int = 0) -> pd.DataFrame:
    """The `share` of runs above each `threshold`, with its interval, for the groups that have every task."""
    levels = _seed_means(main)
    margin = 0.03 * (np.ptp(levels) or 1)
    thresholds = np.linspace(levels.min() - margin, levels.max() + margin, N_THRESHOLDS)
    profile, rows = partial(estimators.performance_profile, thresholds=thresholds), []
    for name, runs in seeds_by_tasks(main).items():
        if runs.shape[1] == main["task"].nunique():
            shares = estimators.stratified_bootstrap(profile, runs, widen=widen, n_resamples=2000, seed=seed)
            rows += [(name, *point) for point in zip(thresholds, *np.clip(shares, 0, 1), strict=True)]
    return pd.DataFrame(rows, columns=["group", "threshold", "share", "low", "high"])

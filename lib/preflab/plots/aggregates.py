"""One metric over all tasks: each group's interquartile mean and performance profile."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from preflab.errors import InputError, check_choice, warn
from preflab.plots.estimators import (
    interquartile_mean,
    performance_profile,
    stratified_bootstrap,
    sum_of_means,
)
from preflab.plots.statistics import check_columns, default_groups, group_names, with_interval
from preflab.plots.style import color, group_order, mark_missing, marker, panels, styled

N_THRESHOLDS = 101


def main_scores(
    results: pd.DataFrame,
    by: Sequence[str] = (),
    *,
    metric: str | None = None,
    baseline: str | None = None,
    oracle: str | None = None,
) -> pd.DataFrame:
    """The final values of `metric`, by default the first, for each task, group, seed and unit.

    Several tasks are put on one scale, on which the mean of `baseline` is 0 and that of `oracle` is 1.
    """
    by = list(by or default_groups(results))
    check_columns(results, by)
    is_final = results["step"].isna() & np.isfinite(results["value"])
    if not (known := list(results.loc[is_final, "metric"].unique())):
        raise InputError("The results hold no final values.")
    check_choice("metric", metric := metric or known[0], known)
    rows = results[is_final & (results["metric"] == metric)]
    rows = rows.assign(group=group_names(rows, by), unit=rows["unit"].fillna(""))
    rows["seed"] = rows["seed"].astype("Int64").fillna(-1).astype(int)
    rows = rows.groupby(["task", "group", "seed", "unit"], sort=False)["value"].mean().reset_index()
    if (baseline is None and oracle is None) or rows["task"].nunique() == 1:
        return rows.assign(metric=metric)
    means = _seed_means(rows).groupby(["task", "group"]).mean().unstack().reindex(columns=[baseline, oracle])
    start, gap = means.iloc[:, 0], means.iloc[:, 1] - means.iloc[:, 0]
    if not (is_usable := gap.abs() > 0).any():
        message = f"No task has a gap in {metric} from {baseline} to {oracle}, so each keeps its own scale."
        warn(message)
        return rows.assign(metric=metric)
    if not is_usable.all():
        tasks = ", ".join(gap.index[~is_usable])
        message = f"Left out of the scores over all tasks, with no gap from {baseline} to {oracle}: {tasks}."
        warn(message)
    if gap.min() < 0 < gap.max():
        message = f"{oracle} is below {baseline} on {', '.join(gap.index[gap < 0])}, which turns that scale."
        warn(message)
    rows["value"] = (rows["value"] - rows["task"].map(start)) / rows["task"].map(gap[is_usable])
    return rows.dropna(subset="value").assign(metric=f"normalised {metric}")


def _seed_means(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby(["group", "seed", "task"], sort=False)["value"].mean()


def seeds_by_tasks(main: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each group's runs, with a column for each task that it has."""
    means = _seed_means(main)
    return {name: means.xs(name).unstack("task").sort_index() for name in main["group"].unique()}


def aggregate_scores(main: pd.DataFrame, *, widen: bool = True, seed: int = 0) -> pd.DataFrame:
    """The interquartile mean and the mean of `main_scores`, with a bootstrap interval and Welch's.

    A group that lacks a task has neither, since its figure would not compare with the others'.
    """
    rows, n_tasks = [], main["task"].nunique()
    for name, runs in seeds_by_tasks(main).items():
        values = [np.nan] * 6
        if runs.shape[1] == n_tasks:
            mean = sum_of_means([runs[task].dropna().to_numpy() / n_tasks for task in runs])
            values = [*stratified_bootstrap(interquartile_mean, runs, widen=widen, seed=seed), *mean]
        rows.append((name, runs.shape[1], runs.count().sum(), *values))
    columns = ["group", "n_tasks", "n_runs", "iqm", "iqm_low", "iqm_high", "mean", "mean_low", "mean_high"]
    return pd.DataFrame(rows, columns=columns).assign(metric=main["metric"].iloc[0], all_tasks=n_tasks)


def aggregate_table(aggregates: pd.DataFrame) -> pd.DataFrame:
    """`aggregate_scores` for reading."""
    return pd.DataFrame(
        {
            "method": row.group,
            "interquartile mean": with_interval(row.iqm, row.iqm_low, row.iqm_high),
            "mean": with_interval(row.mean, row.mean_low, row.mean_high),
            "tasks": f"{row.n_tasks}" + f" of {row.all_tasks}" * (row.n_tasks < row.all_tasks),
            "runs": row.n_runs,
        }
        for row in aggregates.itertuples()
    )


def profile_scores(main: pd.DataFrame, *, widen: bool = True, seed: int = 0) -> pd.DataFrame:
    """The `share` of runs above each `threshold`, with its interval, for the groups that have every task."""
    levels = _seed_means(main)
    margin = 0.03 * (np.ptp(levels) or 1)
    thresholds = np.linspace(levels.min() - margin, levels.max() + margin, N_THRESHOLDS)
    profile, rows = partial(performance_profile, thresholds=thresholds), []
    for name, runs in seeds_by_tasks(main).items():
        if runs.shape[1] == main["task"].nunique():
            shares = np.clip(
                stratified_bootstrap(profile, runs, widen=widen, n_resamples=2000, seed=seed), 0, 1
            )
            rows += [(name, *point) for point in zip(thresholds, *shares, strict=True)]
    return pd.DataFrame(rows, columns=["group", "threshold", "share", "low", "high"])


@styled
def plot_aggregates(aggregates: pd.DataFrame, profiles: pd.DataFrame, groups: Iterable[str] = ()) -> Figure:
    """Interquartile means beside performance profiles. `groups` are those of other figures, for colours."""
    order, metric = group_order([*aggregates["group"], *groups]), aggregates["metric"].iloc[0]
    figure, (left, right) = panels(2, width=4.8, height=max(3, 1.1 + 0.4 * len(aggregates)))
    draw_estimates(left, aggregates, "iqm", order)
    left.set(title="Interquartile mean", xlabel=metric)
    for name, curve in profiles.groupby("group", sort=False):
        shade, x = color(order[name]), curve["threshold"]
        right.fill_between(x, curve["low"], curve["high"], color=shade, alpha=0.13, linewidth=0)
        right.plot(x, curve["share"], color=shade, marker=marker(order[name]), markevery=0.2, markersize=5)
    right.set(title="Performance profile", xlabel=metric, ylabel="share of runs above", ylim=(-0.03, 1.03))
    return figure


def draw_estimates(ax: Axes, rows: pd.DataFrame, column: str, order: dict[str, int]) -> None:
    """A line for each group, with the value in `column` and its interval."""
    cells = rows[["group", column, f"{column}_low", f"{column}_high"]]
    for y, (name, value, low, high) in enumerate(cells.itertuples(index=False)):
        if np.isnan(value):
            mark_missing(ax, y)
            continue
        shade = color(order[name])
        ax.plot([low, high], [y, y], color=shade, linewidth=7, alpha=0.3, solid_capstyle="butt")
        ax.plot(value, y, marker(order[name]), color=shade, markersize=8)
    ax.set_yticks(range(len(rows)), rows["group"])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(visible=False, axis="y")

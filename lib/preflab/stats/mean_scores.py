"""Mean scores with their intervals, for each task, metric and group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from preflab.errors import InputError, check_choice, first_few, warn
from preflab.runs import RESULT_COLUMNS
from preflab.stats.estimators import episode_difference, seed_interval, wilson_interval
from preflab.stats.grouping import check_columns, default_groups, group_columns, group_names
from preflab.stats.scales import RATE, Ranges, clip_to_ranges, is_outcome, scale_of

Reference = Mapping[str, Mapping[str, float]]  # by name, then by task
ENOUGH_SEEDS = 5
_ENDS = ["low", "high"]


def summarize(
    results: pd.DataFrame, by: Sequence[str], *, are_differences: bool = False, ranges: Ranges | None = None
) -> pd.DataFrame:
    """For each task, metric and group: the mean of the seeds' means, with a 95% t interval.

    Seeds are the independent repeats, so the interval is over them. With one seed it is over that
    seed's rows, and says nothing of how another seed would do; `over` tells which. For a rate whose
    rows are all 0 or 1 it is Wilson's, since a t interval has no width at 0 successes. It stays within
    the metric's scale, which differences do not have, and within `ranges`.
    """
    check_columns(results, by)
    keys = list(dict.fromkeys(["task", "metric", *by]))
    rows = results.assign(is_binary=results["value"].isin([0, 1]))
    by_seed = rows.groupby(list(dict.fromkeys([*keys, "seed"])), sort=False, dropna=False)
    runs = by_seed["value"].agg(seed_mean="mean", spread="std", n_rows="count")
    runs = runs.assign(is_binary=by_seed["is_binary"].all()).reset_index()
    groups = runs.groupby(keys, sort=False, dropna=False)
    summary = groups.agg(
        mean=("seed_mean", "mean"),
        between=("seed_mean", "std"),
        within=("spread", "first"),
        n_seeds=("seed_mean", "count"),
        n_rows=("n_rows", "sum"),
        is_binary=("is_binary", "all"),
    ).reset_index()
    each: list[list[tuple]] = [[] for _ in range(len(summary))]  # agg(list) is slow for the points of curves
    for index, seed, mean in zip(groups.ngroup(), runs["seed"].tolist(), runs["seed_mean"], strict=True):
        each[index].append((seed, mean))
    summary["by_seed"] = pd.Series(each, dtype=object)
    has_seeds = summary["n_seeds"] > 1
    count = summary["n_seeds"].where(has_seeds, summary["n_rows"])
    spread = summary.pop("between").where(has_seeds, summary.pop("within"))
    half_width = stdtrit(count - 1, 0.975) * spread / np.sqrt(count)
    over = np.select([has_seeds, count > 1], ["seeds", "episodes"], "")
    summary = summary.assign(low=summary["mean"] - half_width, high=summary["mean"] + half_width, over=over)
    is_binary = summary.pop("is_binary") & (over == "episodes")
    extremes = results.groupby("metric")["value"].agg(["min", "max"])
    # An estimate of a KL divergence may be negative for one reply.
    extremes["min"] = runs.groupby("metric")["seed_mean"].min()
    for metric, least, most in () if are_differences else extremes.itertuples():
        scale, own = scale_of(metric, least, most, ranges), summary["metric"] == metric
        summary.loc[own, _ENDS] = summary.loc[own, _ENDS].clip(*scale)
        if scale == RATE:
            rates = summary[own & is_binary]
            summary.loc[rates.index, _ENDS] = np.transpose(wilson_interval(rates["mean"], rates["n_rows"]))
    return clip_to_ranges(summary, ranges)


def final_scores(
    results: pd.DataFrame,
    by: Sequence[str] = (),
    *,
    x: str | None = None,
    baseline: str | None = None,
    oracle: str | None = None,
    units: str = "episodes",
    ranges: Ranges | None = None,
) -> pd.DataFrame:
    """`summarize` of the final values, with a `group` name, and each one's `share` of the way from
    the group `baseline` to the group `oracle`. By default it groups by method and all that varied.

    `has_gap` says where a share means something: for an outcome, in which those two clearly differ.
    """
    by = group_columns(results, by, x)
    scores = summarize(final := results[results["step"].isna()], by, ranges=ranges)
    scores["group"] = group_names(scores, by)
    parts = final.groupby(list(dict.fromkeys(["task", "metric", *by])), sort=False, dropna=False)
    by_unit = [
        _by_unit(own) if over == "episodes" else {}
        for (_, own), over in zip(parts, scores["over"], strict=True)
    ]
    scores["by_unit"] = pd.Series(by_unit, dtype=object)
    scores["over"] = scores["over"].replace("episodes", units)
    if baseline is None and oracle is None:
        return scores
    ends = []
    for role, name in [("baseline", baseline), ("oracle", oracle)]:
        check_choice(role, name, list(scores["group"].unique()))
        means = scores[scores["group"] == name].set_index(["task", "metric"])["mean"].rename(role)
        ends.append(scores.join(means, on=["task", "metric"])[role])
    gap = ends[1] - ends[0]
    has_gap = pd.Series(False, scores.index)
    for (_, metric), own in scores.groupby(["task", "metric"], sort=False):
        pair = [row for row in own.itertuples() if row.group in (baseline, oracle)]
        has_gap[own.index] = bool(
            len(pair) == 2 and is_outcome(str(metric)) and verdict([(pair[0], pair[1])])
        )
    roles = scores["group"].map({baseline: "baseline", oracle: "oracle"}).fillna("")
    return scores.assign(share=(scores["mean"] - ends[0]) / gap.where(gap != 0), has_gap=has_gap, role=roles)


def _by_unit(rows: pd.DataFrame) -> dict:
    """What pairs one seed's rows with another group's. Rows with no unit cannot be paired."""
    named = rows[rows["unit"].notna() & (rows["unit"] != "")] if "unit" in rows else rows[:0].assign(unit="")
    return named.groupby(["seed", "unit"], dropna=False)["value"].mean().to_dict()


def verdict(pairs: Sequence[tuple[Any, Any]], paired: bool | None = None) -> int | None:
    """Whether the first rows of `final_scores` are clearly above the second (1), below (-1) or neither (0).

    It is by the 95% interval of the mean difference over the pairs, one for each task. None where a row has
    no interval, or only some are over seeds. The interval is that of `compare_groups`, or Newcombe's for
    a single seed whose rows have no units.
    """
    bases = {row.over for pair in pairs for row in pair}
    if len(bases) > 1 or "" in bases or not all(np.isfinite(row.mean) for pair in pairs for row in pair):
        return None
    if bases == {"seeds"}:
        seeds = [[pd.Series(dict(row.by_seed)).sort_index() for row in pair] for pair in pairs]
        is_paired = all(x.index.equals(y.index) for x, y in seeds)
        is_paired &= all(x.n_rows == y.n_rows > x.n_seeds for x, y in pairs) if paired is None else paired
        ours, theirs = (pd.concat(side, axis=1) for side in zip(*seeds, strict=True))
        _, low, high = seed_interval(ours - theirs) if is_paired else seed_interval(ours, -theirs)
    elif all(len(row.by_unit) > 1 for pair in pairs for row in pair):
        is_paired = paired is not False and all(x.by_unit.keys() == y.by_unit.keys() for x, y in pairs)
        _, low, high = episode_difference([(_in_order(x), _in_order(y)) for x, y in pairs], is_paired)
    else:
        total = sum(x.mean - y.mean for x, y in pairs)
        low = total - np.linalg.norm([(x.mean - x.low, y.high - y.mean) for x, y in pairs])
        high = total + np.linalg.norm([(x.high - x.mean, y.mean - y.low) for x, y in pairs])
    return int(low > 0) - int(high < 0)


def _in_order(row: Any) -> np.ndarray:
    return np.array([row.by_unit[unit] for unit in sorted(row.by_unit, key=lambda key: str(key[1]))])


def contrast_scores(
    results: pd.DataFrame, column: str, x: str | None = None, *, ranges: Ranges | None = None
) -> pd.DataFrame:
    """Each later value of `column` against its first, paired by seed and by every other setting.

    The differences are averaged within a seed, apart for each value of `x`; the interval is over seeds.
    """
    check_columns(results, [column])
    if column in RESULT_COLUMNS and column != "method":
        raise InputError(f"contrast takes method or a column that a study varied, not {column!r}.")
    final = results[results["step"].isna() & (results[column] != "")]
    values = list(final[column].unique())
    if len(values) < 2:
        raise InputError(f"contrast: the final results have only {values} in the column {column!r}.")
    others = ["task", "metric", "seed", *(name for name in default_groups(results) if name != column)]
    means = final.groupby([*others, column], sort=False, dropna=False)["value"].mean().unstack(column)
    gaps = {f"{value} - {values[0]}": (means[value] - means[values[0]]).dropna() for value in values[1:]}
    differences = pd.concat(gap.reset_index(name="value").assign(change=name) for name, gap in gaps.items())
    if differences.empty:
        raise InputError(f"contrast: no two runs share their seed and every setting but {column!r}.")
    scores = summarize(differences, group_columns(differences, ["change"], x), are_differences=True)
    for metric, values in final.groupby("metric")["value"]:
        own = scores["metric"] == metric
        width = np.ptp(scale_of(str(metric), values.min(), values.max(), ranges))
        scores.loc[own, _ENDS] = scores.loc[own, _ENDS].clip(-width, width)
    if x:
        scores = scores.sort_values(x, key=lambda cells: pd.to_numeric(cells, errors="coerce"), kind="stable")
    scores["group"] = scores["change"] + (" at " + group_names(scores, [x]) if x else "")
    order = {metric: index for index, metric in enumerate(results["metric"].unique())}
    return scores.sort_values("metric", key=lambda cells: cells.map(order), kind="stable", ignore_index=True)


def add_published(scores: pd.DataFrame, published: Reference) -> pd.DataFrame:
    """`final_scores` with a paper's value of the first metric, for the groups and tasks that have one."""
    known, main = check_reference(published), scores["metric"].iloc[0]
    values = [
        known.get(row.group, {}).get(row.task) if row.metric == main else None for row in scores.itertuples()
    ]
    return scores.assign(published=pd.Series(values, index=scores.index, dtype=float))


def check_reference(reference: Reference | None) -> Reference:
    for name, values in (reference or {}).items():
        if not isinstance(values, Mapping) or not all(isinstance(x, int | float) for x in values.values()):
            raise InputError(f"reference {name!r} must give a number for each task, as {{task: number}}.")
    return reference or {}


def warn_of_few_seeds(scores: pd.DataFrame) -> None:
    """One warning for all groups of `final_scores` that have too few seeds on some task."""
    fewest = scores[scores["n_seeds"] > 0].groupby("group", sort=False)["n_seeds"].min()
    if (few := fewest[fewest < ENOUGH_SEEDS]).empty:
        return
    who = first_few(few.index)
    count = " to ".join(map(str, sorted({few.min(), few.max()})))
    doubt = "one seed says nothing of how another would do" if few.max() == 1 else "the intervals are rough"
    warn(
        f"Only {count} seed{'s' * int(few.max() > 1)}{f' for {who}' * (len(few) < len(fewest))}: {doubt}. "
        f"Run at least {ENOUGH_SEEDS} before you rank close methods."
    )

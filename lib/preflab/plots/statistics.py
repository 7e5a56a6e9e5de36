"""Means and intervals from rows of results, and the sentences and table that state them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from preflab.errors import InputError, first_few, suggest, warn
from preflab.runs import RESULT_COLUMNS

MISSING = "missing"
ENOUGH_SEEDS = 5


def select_metrics(results: pd.DataFrame, metrics: Sequence[str] | None = None) -> pd.DataFrame:
    """The rows of those metrics, in that order. Values that are not finite are dropped, with a warning."""
    known = list(results["metric"].unique())
    for metric in metrics or ():
        if metric not in known:
            raise InputError(f"metrics: the results have no {metric!r}. {suggest(metric, known)}")
    chosen = pd.concat([results[results["metric"] == m] for m in metrics]) if metrics else results
    is_finite = np.isfinite(chosen["value"])
    if not is_finite.any():
        raise InputError("The results hold no values to draw.")
    if not is_finite.all():
        message = f"Left out: {(~is_finite).sum():,} of {len(chosen):,} values are empty or infinite."
        warn(message)
    return chosen[is_finite]


def check_columns(results: pd.DataFrame, columns: Sequence[str]) -> None:
    for column in columns:
        if column not in results.columns:
            raise InputError(f"The results have no column {column!r}. {suggest(column, results.columns)}")


def summarize(results: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """For each task, metric and group: the mean of the seeds' means, with a 95% t interval.

    Seeds are the independent repeats, so the interval is over them. With one seed it is over that
    seed's rows, and says nothing of how another seed would do; `over` tells which. Where those
    rows are all 0 or 1 it is Wilson's, since a t interval has no width at 0 successes.
    """
    check_columns(results, by)
    keys = list(dict.fromkeys(["task", "metric", *by]))
    by_seed = results.groupby(list(dict.fromkeys([*keys, "seed"])), sort=False, dropna=False)["value"]
    runs = by_seed.agg(seed_mean="mean", spread="std", n_rows="count").reset_index()
    binary = results.assign(value=results["value"].isin([0, 1]))
    runs["is_rate"] = binary.groupby(by_seed.keys, sort=False, dropna=False)["value"].all().to_numpy()
    groups = runs.groupby(keys, sort=False, dropna=False)
    summary = groups.agg(
        mean=("seed_mean", "mean"),
        between=("seed_mean", "std"),
        within=("spread", "first"),
        n_seeds=("seed_mean", "count"),
        n_rows=("n_rows", "sum"),
        is_rate=("is_rate", "all"),
    )
    each: list[list[tuple]] = [[] for _ in range(len(summary))]  # agg(list) is slow for the points of curves
    for index, seed, mean in zip(groups.ngroup(), runs["seed"].tolist(), runs["seed_mean"], strict=True):
        each[index].append((seed, mean))
    summary["by_seed"] = pd.Series(each, index=summary.index, dtype=object)
    has_seeds = summary["n_seeds"] > 1
    count = summary["n_seeds"].where(has_seeds, summary["n_rows"])
    spread = summary.pop("between").where(has_seeds, summary.pop("within"))
    half_width = stdtrit(count - 1, 0.975) * spread / np.sqrt(count)
    over = np.select([has_seeds, count > 1], ["seeds", "episodes"], "")
    summary = summary.assign(low=summary["mean"] - half_width, high=summary["mean"] + half_width, over=over)
    is_rate = summary.pop("is_rate") & (summary["over"] == "episodes")
    summary.loc[is_rate, "low"], summary.loc[is_rate, "high"] = wilson(
        summary["mean"][is_rate], count[is_rate]
    )
    return summary.reset_index()


def wilson(rate: Any, count: Any) -> tuple[Any, Any]:
    """The 95% interval of a share among `count` trials."""
    z = ndtri(0.975)
    middle, half_width = (
        rate + z**2 / (2 * count),
        z * np.sqrt((rate * (1 - rate) + z**2 / (4 * count)) / count),
    )
    low, high = ((middle + sign * half_width) / (1 + z**2 / count) for sign in (-1, 1))
    return abs(low.round(12)), high.round(12)


def group_names(frame: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    """A label for each row, such as "iql, noise=0.1"."""

    def name(values: tuple) -> str:
        pairs = [(column, value) for column, value in zip(by, values, strict=True) if str(value)]
        return ", ".join(str(v) if column == "method" else f"{column}={v}" for column, v in pairs) or "all"

    if not by:
        return pd.Series(name(()), index=frame.index, dtype=object)
    codes = frame.groupby(list(by), sort=False, dropna=False).ngroup().to_numpy()
    distinct = frame[list(by)].iloc[np.unique(codes, return_index=True)[1]]
    names = np.array([name(values) for values in distinct.itertuples(index=False, name=None)], dtype=object)
    return pd.Series(names[codes], index=frame.index, dtype=object)


def final_scores(
    results: pd.DataFrame,
    by: Sequence[str] = (),
    *,
    x: str | None = None,
    baseline: str | None = None,
    oracle: str | None = None,
    units: str = "episodes",
) -> pd.DataFrame:
    """`summarize` of the final values, with a `group` name, and each one's `share` of the way from
    the group `baseline` to the group `oracle`. By default it groups by method and all that varied."""
    by = list(dict.fromkeys([*(by or default_groups(results)), *([x] if x else [])]))
    scores = summarize(results[results["step"].isna()], by)
    scores["group"] = group_names(scores, by)
    scores["over"] = scores["over"].replace("episodes", units)
    if baseline is None and oracle is None:
        return scores
    ends = []
    for role, name in [("baseline", baseline), ("oracle", oracle)]:
        if name not in (known := list(scores["group"].unique())):
            raise InputError(f"{role} {name!r} is not among the results. {suggest(str(name), known)}")
        means = scores[scores["group"] == name].set_index(["task", "metric"])["mean"].rename(role)
        ends.append(scores.join(means, on=["task", "metric"])[role])
    gap = ends[1] - ends[0]
    return scores.assign(share=(scores["mean"] - ends[0]) / gap.where(gap != 0))


def default_groups(results: pd.DataFrame) -> list[str]:
    """The method, and whatever a study varied but the seed, so that unlike runs are never pooled.

    In a table from elsewhere, other columns may be mere notes: they count only if rows repeat without them.
    """
    extra = [
        column for column in results.columns if column.strip() and column not in (*RESULT_COLUMNS, "run")
    ]
    if extra and "run" not in results and not results.duplicated(list(RESULT_COLUMNS[:-1])).any():
        message = f"Not grouped by: {', '.join(extra)}. Name such columns in group_by to tell groups apart."
        warn(message)
        extra = []
    return ["method", *extra]


def number(value: float) -> str:
    if np.isnan(value):
        return MISSING
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def with_interval(value: float, low: float, high: float) -> str:
    """Such as "0.5 (0.4 to 0.6)"."""
    return number(value) + ("" if np.isnan(low) else f" ({number(low)} to {number(high)})")


def count_seeds(row: Any) -> str:
    """For a row of scores: "3", or "2 of 3" if one is missing."""
    n_missing = getattr(row, "n_missing", 0)
    return f"{row.n_seeds} of {row.n_seeds + n_missing}" if n_missing else str(row.n_seeds)


def score_cell(row: Any) -> str:
    """A row of scores as one cell of a table."""
    is_short = row.n_seeds and getattr(row, "n_missing", 0)
    return with_interval(row.mean, row.low, row.high) + (f", {count_seeds(row)} seeds" if is_short else "")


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


def score_table(scores: pd.DataFrame) -> pd.DataFrame:
    """`final_scores` for reading."""
    table = pd.DataFrame(
        {
            "task": scores["task"],
            "metric": scores["metric"],
            "method": scores["group"],
            "mean": scores["mean"].map(number),
            "95% interval": [_interval(row) for row in scores.itertuples()],
            "seeds": scores["n_seeds"],
            "by seed": [", ".join(number(level) for _, level in each[:10]) for each in scores["by_seed"]],
        }
    )
    if "n_missing" in scores and scores["n_missing"].any():
        table["seeds"] = list(map(count_seeds, scores.itertuples()))
    if "published" in scores:
        table["published"] = ["" if np.isnan(value) else number(value) for value in scores["published"]]
    if "share" in scores:
        table["share of the gap"] = ["" if np.isnan(share) else f"{share:z.0%}" for share in scores["share"]]
    return table.drop(columns="task") if scores["task"].nunique() == 1 else table


def describe_scores(scores: pd.DataFrame, focus: str | None = None) -> str:
    """The first metric in a few sentences for each task: `focus`, or else the highest, beside the rest."""
    paragraphs = []
    first = scores[scores["metric"] == scores["metric"].iloc[0]]
    if focus is not None and focus not in (known := list(first["group"].unique())):
        raise InputError(f"focus {focus!r} is not among the results. {suggest(focus, known)}")
    for task, rows in first.dropna(subset="mean").groupby("task", sort=False):
        ranked = list(rows.sort_values("mean", ascending=False).itertuples())
        lead = next((row for row in ranked if row.group == focus), ranked[0])
        basis = f"{count_seeds(lead)} seed{'s' * (count_seeds(lead) != '1')}"
        basis += f"; 95% interval {_interval(lead)}" if lead.over else ""
        text = f"On {task}, {lead.group} has a mean {lead.metric} of {number(lead.mean)} ({basis})."
        if lead.group != focus and len(ranked) > 1:
            text = (
                f"On {task}, the highest mean {lead.metric} is {number(lead.mean)} ({basis}): {lead.group}."
            )
        if "share" in rows and {0, 1} <= set(rows["share"]) and lead.share not in (0, 1):
            start, end = (rows.loc[rows["share"] == share, "group"].iloc[0] for share in (0, 1))
            text += f" That closes {lead.share:.0%} of the gap from {start} to {end}."
        others = [f"{row.group} {number(row.mean)}" for row in ranked if row is not lead]
        if 0 < len(others) <= 8:
            text += f" Beside it: {'; '.join(others)}."
        paragraphs.append(text)
    return "\n\n".join(paragraphs)


def _interval(row: tuple) -> str:
    low, high, over = (getattr(row, name) for name in ("low", "high", "over"))
    return f"{number(low)} to {number(high)}{'' if over == 'seeds' else f' over {over}'}" if over else ""

"""Runs that should have a final score and have none."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from preflab.errors import first_few, warn
from preflab.stats.grouping import group_columns, group_names
from preflab.stats.sources import Sources


def find_missing(
    sources: Sources, metrics: Sequence[str] = (), by: Sequence[str] = (), x: str | None = None
) -> pd.DataFrame:
    """A row for each task, metric, group and seed that is missing, with its `cause`, and a warning.

    A run is missing if it did not finish, if none of its values is finite, or if it leaves a hole: a seed
    that the group has on other tasks, or that other groups have on this one.
    """
    rows, by = sources.rows, group_columns(sources.rows, by, x)
    keys = list(dict.fromkeys(["task", "metric", *by, "seed"]))
    is_chosen = rows["step"].isna() & (rows["metric"].isin(metrics) if metrics else True)
    final = rows.loc[is_chosen, keys].assign(has_value=np.isfinite(rows["value"][is_chosen]))
    runs = final.groupby(keys, sort=False, dropna=False)["has_value"].any().reset_index()
    runs["group"] = group_names(runs, by)
    found = [
        *_unfinished(sources, runs, by, [*metrics, *runs["metric"][:1]][:1]),
        *runs[~runs["has_value"]].assign(cause="no finite value").to_dict("records"),
        *_holes(runs, by),
    ]
    columns = list(dict.fromkeys([*keys, "group", "cause"]))  # a study's axis may have either name
    missing = pd.DataFrame(found, columns=columns, dtype=object).astype({"seed": "Int64"})
    labels = ["task", "metric", "group", "seed"]
    # A pooled group may have a seed from one run that another failed to give.
    given = runs.loc[runs["has_value"], labels].astype({"seed": "Int64"}).assign(is_given=True)
    missing = missing.drop_duplicates(labels).merge(given.drop_duplicates(), how="left", on=labels)
    missing = missing[missing.pop("is_given").isna()].reset_index(drop=True)
    _warn(missing, len(sources.unfinished))
    return missing


def _unfinished(sources: Sources, runs: pd.DataFrame, by: list[str], main: list[str]) -> Iterator[dict]:
    """An unfinished run lacks the metrics of its method's other runs, or else the main one.

    One with neither such runs nor a seed is likely the study's report, which has no scores to lack.
    """
    tasks = list(runs["task"].unique())
    for run in sources.unfinished:
        task = tasks[0] if len(tasks) == 1 else run["task"]
        if task in tasks:
            labels = {column: run.get(column, "") for column in by} | {"task": task, "seed": run["seed"]}
            group = group_names(pd.DataFrame([labels]), by).iloc[0]
            kin = runs["method"] == run["method"] if "method" in by else runs["group"] == group
            for metric in list(runs.loc[kin, "metric"].unique()) or main * (run["seed"] is not None):
                yield labels | {"metric": metric, "group": group, "cause": run["status"]}


def _holes(runs: pd.DataFrame, by: list[str]) -> Iterator[dict]:
    settings = [column for column in by if column != "method"]
    for metric, own in runs.dropna(subset="seed").groupby("metric", sort=False):
        seeds = own.groupby(["task", "group"], sort=False)["seed"].agg(frozenset)
        of_task, of_group = (seeds.groupby(level=level).agg(set).to_dict() for level in ("task", "group"))
        present = seeds.to_dict()
        groups = own.drop_duplicates("group")[list({*by, "group"})].to_dict("records")
        for task, on_task in own.groupby("task", sort=False):
            played = {column: {"", *on_task[column]} for column in settings}
            for labels in groups:
                if has := present.get((task, labels["group"]), frozenset()):
                    # Groups with quite different seeds were never meant to match.
                    due = [others for others in of_task[task] | of_group[labels["group"]] if others & has]
                else:  # a group whose setting names another task does not belong on this one
                    belongs = all(labels[column] in played[column] for column in settings)
                    due = [min(of_group[labels["group"]], key=lambda s: (-len(s), sorted(s)))] * belongs
                for seed in sorted(frozenset().union(*due) - has):
                    yield labels | {"task": task, "metric": metric, "seed": seed, "cause": "no result"}


def _warn(missing: pd.DataFrame, n_unfinished: int) -> None:
    groups = list(missing["group"].unique())
    parts = [f"{n_unfinished:,} run{'s' * (n_unfinished > 1)} did not finish."] * bool(n_unfinished)
    if groups:
        who = first_few(groups, separator="; ")
        parts.append(f"Seeds or tasks are missing for {who}. Their scores rest on the runs that exist.")
    if parts:
        warn(" ".join(parts))


def add_missing(scores: pd.DataFrame, missing: pd.DataFrame) -> pd.DataFrame:
    """`final_scores` with each row's `n_missing`, and a row with no mean where every seed is missing."""
    if missing.empty:
        return scores.assign(n_missing=0)
    keys = ["task", "metric", "group"]
    counts = missing.groupby(keys).size().rename("n_missing")
    absent = missing.drop_duplicates(keys).merge(scores[keys], how="left", on=keys, indicator=True)
    absent = absent.loc[absent["_merge"] == "left_only", missing.columns.intersection(scores.columns)]
    absent = absent.assign(n_seeds=0, n_rows=0, over="", by_seed=[[] for _ in range(len(absent))])
    both = pd.concat([scores, absent] if len(absent) else [scores], ignore_index=True).join(counts, on=keys)
    both["n_missing"] = both["n_missing"].fillna(0).astype(int)
    panel = both.groupby(keys[:2], sort=False).ngroup()
    places = both.groupby(panel)["n_rows"].transform(lambda rows: rows.index[rows > 0].max()).fillna(np.inf)
    order = np.where(both["n_rows"] > 0, both.index, places + 0.5)  # after the others of its task and metric
    return both.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)

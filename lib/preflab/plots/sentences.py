"""The sentences with which a report states its finding. "Clearly" is by a difference's 95% interval."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import check_choice
from preflab.plots.findings import count_seeds, number, of_metric
from preflab.plots.matrix import columns_as_tasks
from preflab.plots.names import capitalized
from preflab.plots.style import metric_name, name_of, task_label
from preflab.stats.mean_scores import verdict
from preflab.stats.scales import Better, direction_of, scale_of

MAX_NAMED = 4
_VERDICTS = {1: "clearly above", -1: "clearly below", 0: "within noise of", None: "untested against"}


def describe_scores(
    scores: pd.DataFrame,
    focus: str | None = None,
    better: Better | None = None,
    paired: bool | None = None,
    matrix: Sequence[str] = (),
) -> str:
    """The first metric in a paragraph for each task: `focus`, or else the best, against the rest."""
    rows = of_metric(scores)
    if matrix and focus not in set(rows["group"]):
        rows = columns_as_tasks(rows, matrix)
    if focus is not None:
        check_choice("focus", focus, list(rows["group"].unique()))
    by_task = rows.dropna(subset="mean").groupby("task", sort=False)
    return "\n\n".join(_describe(own, focus, better, paired) for _, own in by_task)


def describe_tasks(
    scores: pd.DataFrame,
    focus: str | None = None,
    better: Better | None = None,
    paired: bool | None = None,
) -> str:
    """The first metric over all tasks. Each group is set beside `focus` on the tasks that both have.

    A bounded metric is averaged. Any other, such as a return, may have another scale on each task, so the
    tasks are counted.
    """
    rows = of_metric(scores)
    if focus is not None:
        check_choice("focus", focus, list(rows["group"].unique()))
    rows = rows.dropna(subset="mean")
    is_bounded = np.isfinite(scale_of(rows["metric"].iloc[0], rows["mean"].min(), rows["mean"].max())).all()
    counts = "" if is_bounded or rows["task"].nunique() == 1 else _count_tasks(rows, focus, better, paired)
    return counts or _describe(rows, focus, better, paired)


def _ranked(rows: pd.DataFrame, focus: str | None, better: Better | None) -> tuple[str, dict[str, dict]]:
    """The group to speak of, and all groups' rows by task, from the best down."""
    groups = {
        str(name): {row.task: row for row in own.itertuples()}
        for name, own in rows.groupby("group", sort=False)
    }
    sign = direction_of(rows["metric"].iloc[0], better) or 1
    ranked = dict(sorted(groups.items(), key=lambda group: (-len(group[1]), -sign * _mean(group[1]))))
    return focus if focus and focus in groups else next(iter(ranked)), ranked


def _count_tasks(rows: pd.DataFrame, focus: str | None, better: Better | None, paired: bool | None) -> str:
    leader, groups = _ranked(rows, focus, better)
    lead = groups.pop(leader)
    sentences: list[str] = []
    subject = f"In {metric_name(rows['metric'].iloc[0])}, {_subject(leader)}"
    for name, other in groups.items():
        found = {task: verdict([(lead[task], other[task])], paired) for task in lead if task in other}
        clauses: list[str] = []
        for key, count in Counter(found.values()).most_common():
            tasks = [task_label(task) for task in found if found[task] == key]
            share = f"{count} of {len(found)} tasks" if count < len(found) else f"all {count} tasks"
            where = _listed(tasks) if count <= 2 else share
            clauses.append(f"{_VERDICTS[key]} {'it' if clauses else _subject(name)} on {where}")
        if clauses:
            sentences.append(f"{'It' if sentences else subject} is {_listed(clauses, ', and ')}.")
    if sentences and (few := _few_seeds(lead)):
        sentences.append(f"It has {few}.")
    return " ".join(sentences)


def _describe(rows: pd.DataFrame, focus: str | None, better: Better | None, paired: bool | None) -> str:
    leader, groups = _ranked(rows, focus, better)
    sign = direction_of(metric := rows["metric"].iloc[0], better)
    lead, what = groups[leader], metric_name(metric)
    show = "{:.0%}".format if metric == "solved" else number
    scored = f"has a {'mean ' * (not re.search('^share| rate$', what))}{what} of {number(_mean(lead))}"
    scored = f"solves {show(_mean(lead))}" if metric == "solved" else scored
    is_top = leader != focus and len(groups) > 1 and len(set(map(len, groups.values()))) == 1
    best = f", the {'best' if sign else 'highest'} here" * is_top
    where = f"Over {len(lead)} tasks" if len(lead) > 1 else f"On {task_label(next(iter(lead)))}"
    text = f"{where}, {_subject(leader)} {scored}{best}."
    by_tasks: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in (name for name in groups if name != leader):
        by_tasks[tuple(task for task in lead if task in groups[name])].append(name)
    for tasks, names in by_tasks.items():
        verdicts = defaultdict(list)
        for name in names if tasks else ():
            found = verdict([(lead[task], groups[name][task]) for task in tasks], paired)
            few = _few_seeds(groups[name])
            doubt = f", from {few}" if few and few != _few_seeds(lead) else ""
            verdicts[found].append(f"{_subject(name)} ({show(_mean(groups[name], tasks))}{doubt})")
        clauses = [f"{words} {_listed(verdicts[key])}" for key, words in _VERDICTS.items() if verdicts[key]]
        if len(tasks) == len(lead):
            text += f" That is {_listed(clauses, ', and ')}."
        elif tasks:
            text += (
                f" On {len(tasks)} of these it has {show(_mean(lead, tasks))}, {_listed(clauses, ', and ')}."
            )
    (row, *others) = lead.values()
    if not others and getattr(row, "has_gap", False) is True and not row.role:
        start, end = (_subject(rows["group"][rows["role"] == x].iloc[0]) for x in ("baseline", "oracle"))
        text += f" It closes {row.share:z.0%} of the gap from {start} to {end}."
    shared = [[(x[task], y[task]) for task in x if task in y] for x, y in combinations(groups.values(), 2)]
    if len(groups) > 2 and all(pairs and verdict(pairs, paired) == 0 for pairs in shared):
        text += " This data cannot tell any two methods apart."
    if few := _few_seeds(lead):
        text += f" It has {few}."
    return text


def _few_seeds(rows: Mapping[str, Any]) -> str:
    if short := [row for row in rows.values() if getattr(row, "n_missing", 0)]:
        return f"{count_seeds(short[0])} seeds"
    return "one seed" * all(row.n_seeds == 1 for row in rows.values())


def _subject(group: str) -> str:
    """Settings go in brackets, where their commas do not run into the sentence's."""
    method, _, settings = name_of(group).partition(", ")
    return f"{method} [{settings}]" if settings else method


def _mean(rows: Mapping[str, Any], tasks: Sequence[str] = ()) -> float:
    return sum(rows[task].mean for task in tasks or rows) / len(tasks or rows)


def _listed(items: Sequence[str], last: str = " and ") -> str:
    if len(items) > MAX_NAMED:  # of ranked ones, both ends are named: the last is often the control
        items = [*items[: MAX_NAMED - 2], items[-1], f"{len(items) - MAX_NAMED + 1} others"]
    return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))


def describe_intervals(scores: pd.DataFrame) -> str:
    """A caption for a figure of those scores."""
    bases = set(scores["over"][scores["n_seeds"] > 0])
    if "seeds" in bases:
        return "Means, with 95% intervals over seeds." + " What has one seed has no interval." * (
            len(bases) > 1
        )
    units = bases - {""}
    return f"Means of one seed, with 95% intervals over its {min(units)}." if units else "Values of one seed."


def describe_contrasts(scores: pd.DataFrame, column: str = "") -> str:
    """Which differences have an interval over seeds that leaves out zero."""
    sentences = []
    for (task, change), rows in scores.groupby(["task", "change"], sort=False):
        clear = rows[(rows["over"] == "seeds") & ((rows["low"] > 0) | (rows["high"] < 0))]
        effects = [
            f"{'raises' if row.mean > 0 else 'lowers'} {metric_name(row.metric)} by {number(abs(row.mean))}"
            + "".join(f" at {name_of(place)}" for place in row.group.removeprefix(change).split(" at ")[1:])
            for row in clear.itertuples()
        ]
        rest = ", and makes no other clear difference" * (0 < len(clear) < len(rows))
        later, first = map(name_of, change.split(" - ", 1))
        where = f"on {task_label(task)}, " * (scores["task"].nunique() > 1)
        outcome = _listed(effects) if effects else "makes no clear difference"
        outcome = outcome if "seeds" in set(rows["over"]) else "cannot be tested with one seed"
        verb = f"changing {name_of(column)}" if column else "going"
        sentences.append(capitalized(f"{where}{verb} from {first} to {later} {outcome}{rest}."))
    return " ".join(sentences)

"""What people's visits say about each assistant."""

from collections.abc import Sequence

import pandas as pd

from preflab.hindsight.customer_study.visit import Visit, person
from preflab.runs import RESULT_COLUMNS

_COLUMNS = [
    *["annotator", "task", "scenario", "assistant", "query_id", "asked", "choice"],
    *["rating", "rating_phs", "returned", "true_utility"],
]
# The summary's columns: a metric, and the factor and offset that undo its scaling.
_SUMMARY = {
    "immediate rating": ("satisfaction", 2, 3),
    "hindsight rating": ("satisfaction_phs", 2, 3),
    "true utility": ("true_utility", 1, 0),
    "regret": ("regret", 1, 0),
    "abstentions": ("abstention_rate", 1, 0),
}


def visit_table(visits: Sequence[Visit]) -> pd.DataFrame:
    """A row for each finished visit. `returned` is empty where nothing was bought."""
    rows = []
    spellings: dict[str, str] = {}  # each person's first
    for visit in visits:
        name = spellings.setdefault(person(visit.entry.annotator), visit.entry.annotator)
        if visit.stage == "done":
            entry, scenario = visit.entry, visit.chat.scenario
            who = (name, scenario.env, scenario.id, entry.assistant, visit.query.id)
            answers = (" ".join(entry.asked), entry.choice, visit.rating(""), visit.rating("phs"))
            returned = int(not entry.kept) if visit.is_purchase else None
            rows.append((*who, *answers, returned, scenario.utility(entry.choice)))
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"returned": "Int64"})


def score_visits(table: pd.DataFrame, method: str, seed: int = 0) -> pd.DataFrame:
    """Rows of results from `visit_table`. Only purchases have a `regret`, so its mean is over purchases.

    Their `method` is `<method>/<assistant>`, and their `unit` is `<annotator>/<scenario>`.
    """
    rows = []
    for visit in table.sort_values("assistant", kind="stable").itertuples():
        scores = {
            "satisfaction": (visit.rating - 3) / 2,
            "satisfaction_phs": (visit.rating_phs - 3) / 2,
            "true_utility": visit.true_utility,
            "abstention_rate": pd.isna(visit.returned),
        }
        if not scores["abstention_rate"]:
            scores["regret"] = visit.returned
        where = (visit.task, f"{method}/{visit.assistant}", seed, None, f"{visit.annotator}/{visit.scenario}")
        rows += [(*where, metric, float(value)) for metric, value in scores.items()]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS).astype({"step": "Int64"})


def summary_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each assistant, from `stats.final_scores` of those results. Ratings run from 1 to 5."""
    rows = []
    for (task, method), own in scores.groupby(["task", "method"], sort=False):
        found = {score.metric: score for score in own.itertuples()}
        regret = found.get("regret")
        row = {"task": task, "method": method, "visits": found["true_utility"].n_rows}
        row["purchases"] = regret.n_rows if regret else 0
        row["returns"] = round(regret.mean * regret.n_rows) if regret else 0
        for column, (metric, factor, offset) in _SUMMARY.items():
            row[column] = "no purchase"
            if score := found.get(metric):
                mean, low, high = (factor * x + offset for x in (score.mean, score.low, score.high))
                row[column] = f"{mean:z.2f}" + (f" ({low:z.2f} to {high:z.2f})" if score.over else "")
        rows.append(row)
    table = pd.DataFrame(rows)
    return table.drop(columns="task") if table["task"].nunique() == 1 else table

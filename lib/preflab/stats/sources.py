"""Where results came from, and which of them are missing."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from preflab.errors import InputError, first_few, warn
from preflab.files import StrPath, one_or_many, read_json
from preflab.paths import locate
from preflab.runs.folder import SIDECAR, STUDY_RECORD, read_record
from preflab.runs.results import read_with_sources, varied_columns
from preflab.stats.grouping import group_columns, group_names, map_rows, named_metrics

# What a row's `step` counts, by the start of its stage and metric. The first that fits counts.
_STEP_UNITS = {
    "updates": ("offline_rl ", "finetune ", "text_reward ", "dialogues "),
    "labels": ("online_rl return_by_labels",),
    "environment steps": ("experts ", "online_rl "),
    "epochs": ("reward_learning ",),
    "trials": ("rollouts ",),
    "search steps": ("curriculum search_",),
    "programs": ("curriculum ",),
}


@dataclass(frozen=True)
class Sources:
    """`origins` has the run folder or CSV file of each of `rows`; rows made in memory have none.

    Each of `unfinished` has the `run`, its `status`, and what is known of its rows' labels.
    """

    rows: pd.DataFrame
    origins: pd.Series | None = None
    unfinished: list[dict[str, Any]] = field(default_factory=list)

    def origins_of(self, is_chosen: pd.Series | np.ndarray) -> list[Path]:
        return [] if self.origins is None else list(map(Path, self.origins[is_chosen].unique()))

    def step_units(self) -> pd.Series:
        """For each row, what its `step` counts."""

        def unit(origin: str, metric: str) -> str:
            own = f"{stages.get(origin)} {metric}"
            return next((name for name, starts in _STEP_UNITS.items() if own.startswith(starts)), "steps")

        origins = pd.Series("", self.rows.index) if self.origins is None else self.origins
        stages = {x: (read_record(Path(x)) or {}).get("stage") for x in origins.unique() if x}
        return map_rows(unit, pd.DataFrame({"origin": origins, "metric": self.rows["metric"]}))

    def values_of(self, column: str) -> list[str]:
        """The values that `where` can keep, as text."""
        lacking = [run.get(column) for run in self.unfinished if column != "task"]
        return list(dict.fromkeys(map(_label, [*self.rows[column].unique(), *lacking])))

    def where(self, kept: Mapping[str, Collection[str]]) -> "Sources":
        """The rows and unfinished runs that have one of those values in each of those columns."""
        passes, unfinished = np.ones(len(self.rows), dtype=bool), self.unfinished
        for column, labels in kept.items():
            codes, values = pd.factorize(self.rows[column], use_na_sentinel=False)
            passes &= np.array([_label(value) in labels for value in values], dtype=bool)[codes]
            # An unfinished run may not have said what its task is, and then it stays.
            dropped = set(self.values_of(column)) - set(labels)
            unfinished = [run for run in unfinished if _label(run.get(column)) not in dropped]
        return Sources(self.rows[passes], None if self.origins is None else self.origins[passes], unfinished)


def _label(value: object) -> str:
    return "(none)" if value is None or value is pd.NA or value == "" else str(value)


def read_sources(paths: StrPath | Iterable[StrPath]) -> Sources:
    """As `read_results`, but a run that failed or never started is noted, and not refused."""
    readable, studies, unfinished = [], set(), {}
    for path in map(locate, one_or_many(paths)):
        if (status := _status(path)) not in ("finished", None):
            unfinished[path.resolve()] = _describe(path, {"status": status})
            continue
        readable.append(path)
        if (path / STUDY_RECORD).is_file():
            studies.add(str(path))
            listed = read_json(path / STUDY_RECORD)["runs"]
            for entry in (entry for entry in listed if entry["status"] != "finished"):
                unfinished[(path / entry["run"]).resolve()] = _describe(path / entry["run"], entry)
    if unfinished and not readable:
        first = next(iter(unfinished.values()))
        raise InputError(
            f"None of the runs has finished: the status of {first['run']} is {first['status']!r}."
        )
    rows, sources = read_with_sources(readable)
    origins = pd.Series(sources)
    if studies:
        pairs = pd.DataFrame({"source": origins, "run": rows["run"]})
        origins = map_rows(lambda source, run: str(Path(source, run)) if source in studies else source, pairs)
    return Sources(rows, origins, list(unfinished.values()))


def _status(path: Path) -> str | None:
    if record := read_record(path):
        return record.get("status")
    return "not started" if (path / SIDECAR).is_file() else None


def _describe(folder: Path, entry: Mapping[str, Any]) -> dict[str, Any]:
    """A blocked run may have no folder, and then only its name tells its place in the grid."""
    place = (read_json(folder / SIDECAR) if (folder / SIDECAR).is_file() else {}) | dict(entry)
    _, *named = re.split(r"-(\w+)=", folder.name.removeprefix(place.get("step", folder.name)))
    varied = place.get("varied", dict(zip(named[::2], named[1::2], strict=True)))
    parameters = (read_record(folder) or {}).get("parameters", {})
    values = {"method": place.get("step", folder.name)} | varied | parameters
    seed = str(values.get("seed"))
    return varied_columns(varied) | {
        "run": folder.name,
        "status": entry["status"],
        "_folder": folder,
        "task": values["env"] if isinstance(values.get("env"), str) else None,
        "method": str(values["method"]),
        "seed": int(seed) if seed.isdecimal() else None,
    }


def find_missing(
    sources: Sources, metrics: Sequence[str] = (), by: Sequence[str] = (), x: str | None = None
) -> pd.DataFrame:
    """A row for each task, metric, group and seed that is missing, with its `cause`, and a warning.

    A run is missing if it did not finish, if none of its values is finite, or if it leaves a hole: a seed
    that the group has on other tasks, or that other groups have on this one.
    """
    rows, by = sources.rows, group_columns(sources.rows, by, x)
    metrics = named_metrics(rows, metrics)
    keys = list(dict.fromkeys(["task", "metric", *by, "seed"]))
    is_chosen = rows["step"].isna() & (rows["metric"].isin(metrics) if metrics else True)
    final = rows.loc[is_chosen, keys].assign(has_value=np.isfinite(rows["value"][is_chosen]))
    runs = final.groupby(keys, sort=False, dropna=False)["has_value"].any().reset_index()
    runs["group"] = group_names(runs, by)
    found = [
        *_unfinished(sources, runs, by, [*metrics, *runs["metric"][:1]][:1]),
        *runs[~runs["has_value"]].assign(cause="no finite value").to_dict("records"),
        *_holes(runs, by, _is_as_planned(sources)),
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


def _is_as_planned(sources: Sources) -> bool:
    """Whether all are finished runs of a study, which chose the tasks of each."""
    if sources.origins is None or sources.unfinished:
        return False
    return all(Path(origin, SIDECAR).is_file() for origin in sources.origins.unique())


def _holes(runs: pd.DataFrame, by: list[str], is_as_planned: bool) -> Iterator[dict]:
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
                    # Groups with quite different seeds, and tasks with seeds of their own, need not match.
                    due = [others for others in of_task[task] if others & has]
                    due += [others for others in of_group[labels["group"]] if others >= has]
                else:  # a group whose setting names another task does not belong on this one
                    belongs = not is_as_planned and all(
                        labels[column] in played[column] for column in settings
                    )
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

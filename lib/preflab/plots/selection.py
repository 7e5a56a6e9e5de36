"""Some of the results, and the views of them that the run explorer offers."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError
from preflab.files import StrPath
from preflab.plots.aggregates import main_scores
from preflab.plots.by_task import plot_tasks
from preflab.plots.improvement import compare_groups, comparison_table
from preflab.plots.missing import add_missing, find_missing
from preflab.plots.scores import plot_curves, plot_scores
from preflab.plots.sources import Sources, read_sources
from preflab.plots.statistics import (
    check_columns,
    default_groups,
    final_scores,
    group_names,
    number,
    score_table,
    select_metrics,
    warn_of_few_seeds,
)
from preflab.runs.folder import read_record
from preflab.runs.results import as_label

MAX_PANELS = 6
MAX_VALUES = 5
NONE = "(none)"


class Selection:
    """`sources` holds what passed the last call of `choose`, and at first everything."""

    def __init__(self, results: Sources | StrPath | Sequence[StrPath], by: Sequence[str] = ()) -> None:
        self.sources = self._all = results if isinstance(results, Sources) else read_sources(results)
        varied = default_groups(self._all.rows)
        self._by = list(by or varied)
        check_columns(self._all.rows, self._by)
        self._columns = list(dict.fromkeys(["task", *varied, *self._by, "seed"]))

    @property
    def metrics(self) -> list[str]:
        """Those with final values come first."""
        rows = self._all.rows
        return list(dict.fromkeys([*rows["metric"][rows["step"].isna()].unique(), *rows["metric"].unique()]))

    @property
    def options(self) -> dict[str, list[str]]:
        """The values to filter by, in each column that has several."""
        options = {}
        for column in self._columns:
            lacking = [run.get(column) for run in self._all.unfinished if column != "task"]
            options[column] = list(dict.fromkeys(map(_label, [*self._all.rows[column].unique(), *lacking])))
        return {column: values for column, values in options.items() if len(values) > 1}

    def choose(self, kept: Mapping[str, Collection[str]]) -> None:
        rows, origins, unfinished = self._all.rows, self._all.origins, self._all.unfinished
        passes = np.ones(len(rows), dtype=bool)
        for column, labels in kept.items():
            codes, values = pd.factorize(rows[column], use_na_sentinel=False)
            is_kept = np.array([_label(value) in labels for value in values], dtype=bool)
            passes &= is_kept[codes]
            # An unfinished run may not have said what its task is, and then it stays.
            is_other = {_label(value) for value in values[~is_kept]}
            unfinished = [
                run
                for run in unfinished
                if (run["task"] not in is_other if column == "task" else _label(run.get(column)) in labels)
            ]
        self.sources = Sources(rows[passes], None if origins is None else origins[passes], unfinished)

    def groups(self, metric: str) -> list[str]:
        return list(group_names(self._rows(metric).drop_duplicates(self._by), self._by))

    def scores(self, metric: str) -> tuple[Figure, list[pd.DataFrame]]:
        warn_of_few_seeds(scores := self._scores(metric))
        plot = plot_scores if scores["task"].nunique() <= MAX_PANELS else plot_tasks
        return plot(scores), [score_table(scores).drop(columns="metric")]

    def curves(self, metric: str) -> Figure:
        return plot_curves(self._rows(metric, curves=True), self._by)

    def compare(self, metric: str, focus: str, rival: str) -> tuple[None, list[pd.DataFrame]]:
        """The two groups' scores, and the parameters in which their runs differ."""
        rows = self._rows(metric)
        names = group_names(rows, self._by)
        rows = rows[names.isin([focus, rival])]
        scores = self._scores(metric)
        warn_of_few_seeds(scores := scores[scores["group"].isin([focus, rival])])
        tables = [comparison_table(compare_groups(main_scores(rows, self._by), focus))]
        sides = {name: self._parameters(names.index[names == name]) for name in (focus, rival)}
        differences = [
            (parameter, *(_some(side.get(parameter, set())) for side in sides.values()))
            for parameter in sides[focus] | sides[rival]
            if sides[focus].get(parameter) != sides[rival].get(parameter) and parameter != "output_dir"
        ]
        if differences:
            tables.append(pd.DataFrame(differences, columns=["differs in", focus, rival]))
        return None, [*tables, score_table(scores).drop(columns="metric")]

    def runs(self, metric: str | None = None) -> pd.DataFrame:
        """A line for each run and task, the unfinished first, with its final mean of `metric`."""
        rows, metric = self.sources.rows, metric or next(iter(self.metrics), "value")
        columns = [*(["run"] if "run" in rows else []), *self._columns]
        values = rows["value"].where((rows["metric"] == metric) & rows["step"].isna())
        means = values.groupby([rows[column] for column in columns], sort=False, dropna=False).mean()
        lines = [
            [*(run.get(column) for column in columns), run["status"], number(np.nan)]
            for run in self.sources.unfinished
        ]
        lines += [
            [*labels, "finished", "" if np.isnan(mean) else number(mean)] for labels, mean in means.items()
        ]
        return pd.DataFrame(lines, columns=[*columns, "status", metric], dtype=object)

    def _scores(self, metric: str) -> pd.DataFrame:
        scores = final_scores(self._rows(metric), self._by)
        return add_missing(scores, find_missing(self.sources, [metric], self._by))

    def _rows(self, metric: str, curves: bool = False) -> pd.DataFrame:
        rows = self.sources.rows
        rows = rows[(rows["metric"] == metric) & (rows["step"].notna() == curves)]
        if rows.empty:
            raise InputError(f"The chosen runs have no {'curves' if curves else 'final values'} of {metric}.")
        return select_metrics(rows)

    def _parameters(self, index: pd.Index) -> dict[str, set[str]]:
        values: dict[str, set[str]] = {}
        for origin in self.sources.origins_of(self.sources.rows.index.isin(index)):
            for name, value in (read_record(origin) or {}).get("parameters", {}).items():
                # The runs of a study take their inputs from folders beside their own.
                values.setdefault(name, set()).add(as_label(value).replace(f"{origin.resolve().parent}/", ""))
        return values


def _label(value: object) -> str:
    return NONE if value is None or value is pd.NA or value == "" else str(value)


def _some(values: set[str]) -> str:
    return ", ".join(sorted(values)[:MAX_VALUES]) + ", ..." * (len(values) > MAX_VALUES)

"""The run explorer's views of the results that pass its filters."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from preflab import stats
from preflab.errors import InputError, first_few
from preflab.files import StrPath
from preflab.plots.findings import comparison_table, number, score_table
from preflab.plots.learning_curves import plot_curves
from preflab.plots.scores import plot_scores, plot_tasks
from preflab.runs.folder import cause_of_failure, latest_attempt, read_record
from preflab.runs.results import as_label
from preflab.stats import Sources
from preflab.stats.grouping import group_columns, group_names

MAX_PANELS = 6
MAX_VALUES = 5


class Selection:
    """`sources` holds what passed the last call of `choose`, and at first everything."""

    def __init__(self, results: Sources | StrPath | Sequence[StrPath], by: Sequence[str] = ()) -> None:
        self.sources = self._all = results if isinstance(results, Sources) else stats.read_sources(results)
        varied = stats.default_groups(self._all.rows)
        self._by = group_columns(self._all.rows, by or varied)
        self._columns = list(dict.fromkeys(["task", *varied, *self._by, "seed"]))

    @property
    def metrics(self) -> list[str]:
        """Those with final values come first."""
        rows = self._all.rows
        return list(dict.fromkeys([*rows["metric"][rows["step"].isna()].unique(), *rows["metric"].unique()]))

    @property
    def options(self) -> dict[str, list[str]]:
        """The values to filter by, in each column that has several."""
        return {column: values for column in self._columns if len(values := self._all.values_of(column)) > 1}

    def choose(self, kept: Mapping[str, Collection[str]]) -> None:
        self.sources = self._all.where(kept)

    def groups(self, metric: str) -> list[str]:
        return list(group_names(self._rows(metric).drop_duplicates(self._by), self._by))

    def scores(self, metric: str) -> tuple[Figure, list[pd.DataFrame]]:
        stats.warn_of_few_seeds(scores := self._scores(metric))
        plot = plot_scores if scores["task"].nunique() <= MAX_PANELS else plot_tasks
        return plot(scores), [score_table(scores).drop(columns="metric")]

    def curves(self, metric: str) -> Figure:
        return plot_curves(self._rows(metric, curves=True), self._by)

    def compare(self, metric: str, focus: str, rival: str) -> tuple[None, list[pd.DataFrame]]:
        """The two groups' scores, and the parameters in which their runs differ."""
        rows, scores = self._rows(metric), self._scores(metric)
        names = group_names(rows, self._by)
        stats.warn_of_few_seeds(scores := scores[scores["group"].isin([focus, rival])])
        both = stats.normalized_scores(rows[names.isin([focus, rival])], self._by)
        tables = [comparison_table(stats.compare_groups(both, focus))]
        sides = {name: self._parameters(names.index[names == name]) for name in (focus, rival)}
        differences = [
            (parameter, *(first_few(sorted(side.get(parameter, ())), MAX_VALUES) for side in sides.values()))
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
        for labels, mean in means.items():
            lines.append([*labels, "finished", "" if np.isnan(mean) else number(mean)])
        return pd.DataFrame(lines, columns=[*columns, "status", metric], dtype=object)

    def runs_and_folders(self, metric: str | None = None) -> pd.DataFrame:
        """`runs`, with each one's folder, and with the cause beside the status of a failed one."""
        sources, table = self.sources, self.runs(metric)
        folders = [run["_folder"] for run in sources.unfinished]
        for line, folder in enumerate(folders):
            if sources.unfinished[line]["status"] == "failed":
                cause = cause_of_failure(latest_attempt(folder)).strip().partition("\n")[0]
                table.iloc[line, -2] = f"failed: {cause[:200]}"
        origins = pd.Series(None, sources.rows.index) if sources.origins is None else sources.origins
        keys = [sources.rows[column] for column in table.columns[:-2]]
        folders += list(origins.astype(object).groupby(keys, sort=False, dropna=False).first())
        return table.assign(_folder=folders)

    def _scores(self, metric: str) -> pd.DataFrame:
        scores = stats.final_scores(self._rows(metric), self._by)
        return stats.add_missing(scores, stats.find_missing(self.sources, [metric], self._by))

    def _rows(self, metric: str, curves: bool = False) -> pd.DataFrame:
        rows = self.sources.rows
        rows = rows[(rows["metric"] == metric) & (rows["step"].notna() == curves)]
        if rows.empty:
            raise InputError(f"The chosen runs have no {'curves' if curves else 'final values'} of {metric}.")
        return stats.select_metrics(rows)

    def _parameters(self, index: pd.Index) -> dict[str, set[str]]:
        values: dict[str, set[str]] = {}
        for origin in self.sources.origins_of(self.sources.rows.index.isin(index)):
            for name, value in (read_record(origin) or {}).get("parameters", {}).items():
                # The runs of a study take their inputs from folders beside their own.
                values.setdefault(name, set()).add(as_label(value).replace(f"{origin.resolve().parent}/", ""))
        return values

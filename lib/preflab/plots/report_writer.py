"""A report's figures and tables: each is shown, exported, and traced to its runs."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import check_choice
from preflab.files import hash_file, write_json
from preflab.plots.export import FIGURE_FORMATS, TABLE_FORMATS, export_figure, export_table
from preflab.plots.lineage import lineage_table, trace
from preflab.plots.names import capitalized
from preflab.plots.paper_table import paper_table
from preflab.plots.scores import plot_scores, split_into_pages
from preflab.plots.sentences import describe_intervals
from preflab.plots.style import axis_label, current, group_label, metric_name, name_of, task_label
from preflab.runs import Run, markup
from preflab.runs.folder import safe_name, write_text
from preflab.stats import Sources
from preflab.stats.scales import Better

VERSION = 1
PROVENANCE = "provenance.json"


class ReportWriter:
    """Use `show` in place of `run.show`, and `show_sources` before the run finishes."""

    def __init__(self, run: Run, sources: Sources, formats: Sequence[str] = ()) -> None:
        for kind in formats:
            check_choice("export", kind, (*FIGURE_FORMATS, *TABLE_FORMATS))
        self._run, self._sources, self._formats = run, sources, formats
        self._folder = run.path("exports", fresh=True)
        self._folder.mkdir()
        self._shown: dict[str, dict[str, Any]] = {}
        self._origins: dict[Path, str] = {}

    def show(
        self,
        thing: Figure | pd.DataFrame,
        name: str,
        caption: str = "",
        *,
        metrics: Sequence[str],
        curves: bool = False,
    ) -> None:
        """`thing` was made from the final values of `metrics` or, with `curves`, from those with a step."""
        thing = self._named(thing) if isinstance(thing, pd.DataFrame) else thing
        self._run.show(thing, name, caption)
        known = TABLE_FORMATS if isinstance(thing, pd.DataFrame) else FIGURE_FORMATS
        files = [self._folder / f"{safe_name(name)}.{kind}" for kind in self._formats if kind in known]
        if isinstance(thing, pd.DataFrame):
            for path in files:
                export_table(thing, path)
        elif files:
            thing.set_layout_engine(None)  # showing it has laid it out, which is most of the work
            export_figure(thing, *files)
        rows = self._sources.rows
        is_used = rows["metric"].isin(metrics) & (rows["step"].notna() == curves)
        self.note(name, self._sources.origins_of(is_used), files, metrics=list(metrics), curves=curves)

    def show_scores(self, scores: pd.DataFrame, name: str, note: str = "") -> None:
        """`plot_scores`, in as many figures as it needs pages: `name`, `name_2` and so on."""
        for page, own in enumerate(split_into_pages(scores), 1):
            caption, metrics = f"{describe_intervals(own)} {note}".strip(), list(own["metric"].unique())
            self.show(plot_scores(own), name + f"_{page}" * (page > 1), caption, metrics=metrics)

    def export_scores(self, scores: pd.DataFrame, better: Better | None = None) -> None:
        """`final_scores` as the table for a paper."""
        if "tex" in self._formats and scores["mean"].notna().any():
            write_text(path := self._folder / "paper_table.tex", paper_table(scores, better))
            self.note("paper_table", self._sources.origins_of(self._sources.rows["step"].isna()), [path])

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the display names of `use_style`, in its header and where its cells name something."""
        if current.names is None:
            return table
        table, metrics = markup.index_as_columns(table).copy(), set(self._sources.rows["metric"].unique())

        def heading(text: str) -> str:
            start, name, end = re.split("^(difference in |)(.*?)( against|)$", str(text), flags=re.DOTALL)[
                1:4
            ]
            return capitalized(start + (metric_name if name in metrics else name_of)(name) + end)

        naming = {"task": task_label, "metric": axis_label}
        for place, column in enumerate(table.columns):
            if column in ("task", "metric", "method") or (not place and table[column].dtype == object):
                table[column] = table[column].astype(str).map(naming.get(column, group_label))
        return table.rename(columns=heading)

    def note(self, name: str, origins: Iterable[Path], files: Sequence[Path] = (), **facts: Any) -> None:
        """Trace something that was shown by other means to those run folders."""
        origins = list(origins)
        if not origins and not facts:
            return
        for origin in (origin for origin in origins if origin not in self._origins):
            self._origins[origin] = os.path.relpath(origin.resolve(), self._run.dir)
        figures = {x: own for x, own in self._run._report.figures.items() if Path(x).stem == safe_name(name)}
        hashes = {link: hashlib.sha256(content).hexdigest() for link, content in figures.items()}
        self._shown[name] = facts | {
            "files": hashes | {x.relative_to(self._folder.parent).as_posix(): hash_file(x) for x in files},
            "runs": [self._origins[origin] for origin in origins],
        }

    def show_sources(self) -> None:
        """Write provenance.json, and sum it up in the report."""
        traced = trace(self._origins, self._run.dir)
        unfinished = {run["run"]: run["status"] for run in self._sources.unfinished}
        content = {"version": VERSION, "exhibits": self._shown, "runs": traced, "unfinished": unfinished}
        write_json(self._run.path(PROVENANCE), content)
        if traced:
            self._run.heading("Sources")
            caption = (
                f"{PROVENANCE}, in the folder of the run that drew this report, names the runs behind each "
                "figure and table, with their parameters and the SHA-256 of their data and labels."
            )
            self._run.show(lineage_table(traced), "sources", caption)

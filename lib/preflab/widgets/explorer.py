"""The run explorer: filters on the results, and views of the runs that pass them."""

import html
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as ui
import pandas as pd

from preflab.errors import InputError, InputWarning
from preflab.files import StrPath
from preflab.progress import is_headless
from preflab.runs.markup import MAX_TABLE_ROWS, frame_table, links_to, to_html, without_math
from preflab.widgets.base import bundle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from preflab.stats import Sources

VIEWS = ("Scores", "Curves", "Compare", "Runs")
N_STILL_ROWS = 10
_DPI = 96


class RunExplorer:
    """Filters runs by task, method, seed and what a study varied, and compares those that are left.

    `results` are CSV files, run folders or study folders, or `stats.Sources`. Where nobody is watching, it
    shows the first lines of its table of runs.
    """

    def __init__(
        self, results: "Sources | StrPath | Sequence[StrPath]", group_by: Sequence[str] = ()
    ) -> None:
        from preflab.plots.selection import Selection  # slow to import, and the other widgets need none of it

        self._selection = Selection(results, group_by)
        self._box: ui.VBox | None = None

    @property
    def rows(self) -> pd.DataFrame:
        """The results that pass the filters, to go on with in code."""
        return self._selection.sources.rows

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        text = "Run this notebook in JupyterLab to filter and compare the runs."
        if is_headless():
            still = _table(self._selection.runs(), N_STILL_ROWS)
            return {"text/plain": text, "text/html": without_math(f"{still}<p>{text}</p>")}
        self._box = self._box or self._build()
        return self._box._repr_mimebundle_(**options) | {"text/plain": text}

    def _build(self) -> ui.VBox:
        self._filters = {
            column: ui.SelectMultiple(options=values, value=values, rows=min(len(values), 6))
            for column, values in self._selection.options.items()
        }
        self._metric = ui.Dropdown(options=self._selection.metrics)
        self._focus, self._rival = ui.Dropdown(), ui.Dropdown()
        self._view = ui.ToggleButtons(options=VIEWS, style={"button_width": "6.5em"})
        self._pair = _row([_titled("group", self._focus), _titled("against", self._rival)])
        self._notes, self._image, self._tables = ui.HTML(), ui.Image(format="png"), ui.Output()
        self._is_drawing = False
        for control in [*self._filters.values(), self._metric, self._focus, self._rival, self._view]:
            control.observe(self._draw, "value")
        self._draw()
        hint = "<p class='pl-hint'>Click to keep one value; add others with Ctrl, ⌘ or Shift.</p>"
        controls = [_titled(name, box) for name, box in {"metric": self._metric, **self._filters}.items()]
        head = [_row(controls), ui.HTML(f"<style>{bundle('explorer/*.css')}</style>{hint}"), self._view]
        return ui.VBox([*head, self._pair, self._notes, self._image, self._tables]).add_class("pl-explorer")

    def _draw(self, _change: object = None) -> None:
        if self._is_drawing:  # new options of a menu change its value too
            return
        self._is_drawing, figure = True, None
        tables: list[pd.DataFrame] = []
        with warnings.catch_warnings(record=True) as caught:  # which also keeps them out of a run's report
            warnings.simplefilter("always", InputWarning)
            try:
                self._selection.choose({column: box.value for column, box in self._filters.items()})
                figure, tables = self._make_view()
                self._image.value = b"" if figure is None else _png(figure)
            except InputError as error:
                warnings.warn(str(error), InputWarning, stacklevel=1)
            finally:
                self._is_drawing = False
        notes = dict.fromkeys(str(one.message) for one in caught if one.category is InputWarning)
        remarks = "".join(f"<p class='pl-remark'>{html.escape(note)}</p>" for note in notes)
        self._notes.value = without_math(remarks)
        # As an output, since JupyterLab follows the links of no other widget.
        content = {"text/html": without_math("".join(map(_table, tables)))}
        self._tables.outputs = ({"output_type": "display_data", "data": content, "metadata": {}},)
        self._image.layout.display = "none" if figure is None else None
        self._pair.layout.display = None if self._view.value == "Compare" else "none"

    def _make_view(self) -> tuple["Figure | None", list[pd.DataFrame]]:
        selection, metric = self._selection, self._metric.value
        if self._view.value == "Scores":
            return selection.scores(metric)
        if self._view.value == "Curves":
            return selection.curves(metric), []
        if self._view.value == "Runs":
            return None, [selection.runs_and_folders(metric)]
        groups = selection.groups(metric)
        if len(groups) < 2:
            raise InputError(f"To compare, keep two groups that have final values of {metric}.")
        _offer(self._focus, groups)
        _offer(self._rival, [group for group in groups if group != self._focus.value])
        return selection.compare(metric, self._focus.value, self._rival.value)


def _offer(menu: ui.Dropdown, options: list[str]) -> None:
    chosen = menu.value
    menu.options = options
    menu.value = chosen if chosen in options else options[0]


def _titled(name: str, control: ui.Widget) -> ui.VBox:
    control.tooltip, control.layout.width = name, "auto"
    return ui.VBox([ui.HTML(f"<b>{html.escape(name)}</b>"), control]).add_class("pl-filter")


def _row(children: list[ui.Widget]) -> ui.HBox:
    return ui.HBox(children, layout={"flex_flow": "row wrap"})


def _png(figure: "Figure") -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_DPI)
    return buffer.getvalue()


def _table(frame: pd.DataFrame, limit: int = MAX_TABLE_ROWS) -> str:
    if "_folder" not in frame:
        return to_html(frame_table(frame, limit=limit))
    links = [links_to(Path(folder)) if folder else "" for folder in frame["_folder"][:limit]]
    return to_html(frame_table(frame.drop(columns="_folder"), limit=limit, links=links))

"""The one style of all figures."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar, cast

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from preflab.errors import InputError, check_choice
from preflab.plots.names import SETTINGS, capitalized, display_name, group_name

# Okabe and Ito's palette, less its yellow, which is faint on white, and then five of Paul Tol's.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
COLORS += ["#882255", "#999933", "#332288", "#44AA99", "#AA4499"]
MARKERS = "osD^vPX*"  # they repeat what colour says
GREY = "#7B8794"
MAX_PANELS = 60
MAX_GROUPS = 60
WIDTHS = {"screen": None, "one_column": 3.3, "two_columns": 6.8}  # inches
PAPER_SCALE = 0.8  # of letters and heights, so that text has 8 points
PAPER_DPI = 170
PAGE_HEIGHT = 8.5  # inches, which leaves room for a legend

Function = TypeVar("Function")

_SETTINGS: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": f"cycler(color={COLORS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titley": 1,  # or every drawing measures each panel once more, to place its title
    "font.size": 10,
    "grid.color": "#E4E7EB",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "text.parse_math": False,  # a method named "$5 or $6" stays text
    "text.usetex": False,
}


@dataclass
class Style:
    width: float | None = None
    names: Mapping[str, str] | None = None  # None: groups keep their identifiers
    order: Mapping[str, int] = field(default_factory=dict)  # of colours
    shared: Sequence[str] = ()


current = Style()


def use_style(
    groups: Iterable[str] = (),
    names: Mapping[str, str] | None = None,
    width: str = "two_columns",
    shared: Sequence[str] = (),
) -> None:
    """Give all later figures and sentences one size, display names, and a colour for each of `groups`.

    Groups that differ only in the `shared` settings have the same colour.
    """
    check_choice("figure_width", width, WIDTHS)
    for identifier, name in (names or {}).items():
        if not (isinstance(identifier, str) and isinstance(name, str) and name):
            raise InputError(f"names must give text for each identifier, not {identifier!r}: {name!r}.")
    current.width, current.names, current.shared = WIDTHS[width], dict(names or {}), shared
    current.order = {hue: index for index, hue in enumerate(dict.fromkeys(map(_hue, groups)))}


def _hue(group: str) -> str:
    return ", ".join(
        x for x in SETTINGS.split(group) if "=" not in x or x.split("=")[0] not in current.shared
    )


def name_of(group: str) -> str:
    """A group's or a metric's display name under `use_style`, for a sentence."""
    return group if current.names is None else group_name(group, current.names)


def group_label(group: str) -> str:
    return group if current.names is None else capitalized(name_of(group))


def metric_name(metric: str) -> str:
    return display_name(metric, current.names or {})


def axis_label(metric: str) -> str:
    return capitalized(metric_name(metric))


def task_label(task: object) -> str:
    return (current.names or {}).get(str(task), str(task))


def styled(function: Function) -> Function:
    """A decorator, so that the user's own settings are left alone."""

    @wraps(cast(Any, function))
    def draw(*arguments: Any, **options: Any) -> Any:
        sizes = ["font.size", "axes.titlesize", "lines.linewidth"] if current.width else []
        smaller: dict[Any, float] = {name: _SETTINGS[name] * PAPER_SCALE for name in sizes}
        with mpl.rc_context(_SETTINGS | smaller):
            return cast(Any, function)(*arguments, **options)

    return cast(Function, draw)


def on_one_basis(scores: pd.DataFrame, ends: Sequence[str] = ("low", "high")) -> pd.DataFrame:
    """Beside intervals over seeds, one over a single seed's episodes would look surer than it is."""
    is_other = (scores["over"] != "seeds") & (scores["over"] == "seeds").any()
    return scores.assign(**{end: scores[end].mask(is_other) for end in ends})


def add_legend(figure: Figure, entries: Mapping[str, Any]) -> None:
    """Below the panels, in as many columns as fit. The figure grows by its height."""
    size = mpl.rcParams["font.size"] / 72
    room = int(figure.get_figwidth() / size / 0.56) - 9  # in letters
    entries = {textwrap.fill(name, room) if current.width else name: x for name, x in entries.items()}
    n_columns = max(1, min(4, int(figure.get_figwidth() / (size * (0.56 * max(map(len, entries)) + 4.5)))))
    figure.set_figheight(figure.get_figheight() + 1.5 * size * -(-len(entries) // n_columns))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=n_columns)


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def label_rows(ax: Axes, names: Sequence[str], headroom: float = 0.6) -> None:
    """Name the rows at y = 0, 1, ..., from the top."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -headroom)
    ax.grid(visible=False, axis="y")


def draw_bars(values: dict[str, Any], xlabel: str, number_format: str = "%g") -> Figure:
    """A bar for each name, with its value beside it."""
    figure, (ax,) = panels(1, height=0.9 + 0.4 * len(values))
    ax.bar_label(ax.barh(range(len(values)), list(values.values())), fmt=number_format, padding=3)
    ax.set(xlabel=xlabel)
    label_rows(ax, list(values))
    return figure


def panels(count: int, width: float = 4.2, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, up to three in a row; on paper, one in each column."""
    if count > MAX_PANELS:
        raise InputError(f"That figure would have {count} panels; the limit is {MAX_PANELS}. Choose metrics.")
    n_columns = 2 if count == 4 else min(count, 3)
    n_columns = min(count, _columns_on_paper(current.width)) if current.width else n_columns
    n_rows = -(-count // n_columns)
    figure = Figure(figsize=(max(width * n_columns, 6.8), height * n_rows), layout="constrained")
    if current.width:
        wanted = PAPER_SCALE * height * n_rows
        fitted = min(wanted, max(PAGE_HEIGHT, 0.6 * wanted))  # squeezed further, its rows would overlap
        figure.set(figwidth=current.width, figheight=fitted, dpi=PAPER_DPI)
    axes = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(count)]
    for ax in axes:  # a factor such as "1e6" would stand where the title is
        ax.ticklabel_format(axis="y", scilimits=(-9, 12), useOffset=False)
    return figure, axes


def panels_on_a_page(height: float) -> int:
    """How many of that height a figure for paper has room for, if it is squeezed only a little."""
    if not current.width:
        return MAX_PANELS
    return max(1, int(1.2 * PAGE_HEIGHT / (PAPER_SCALE * height))) * _columns_on_paper(current.width)


def _columns_on_paper(width: float) -> int:
    return int(width // 3)


def group_order(groups: Iterable[str]) -> dict[str, int]:
    """A group keeps its colour in every figure of the same groups, or of the same `use_style`."""
    names = sorted(set(groups))
    if len(names) > MAX_GROUPS:
        raise InputError(f"There are {len(names)} groups to draw; the limit is {MAX_GROUPS}. Set group_by.")
    hues = {hue: index for index, hue in enumerate(dict.fromkeys([*current.order, *map(_hue, names)]))}
    return {name: hues[_hue(name)] for name in names}

"""The one style of all figures."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from preflab.errors import InputError

# Okabe and Ito's palette, less its yellow, which is faint on white. Markers repeat what colour says.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
MARKERS = "osD^vPX*"
GREY = "#7B8794"
MAX_PANELS = 60
MAX_GROUPS = 60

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
    "text.parse_math": False,  # a method named "$5 or $6" stays text
    "text.usetex": False,
}

# A decorator, so that the user's own settings are left alone.
styled = mpl.rc_context(_SETTINGS)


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
    """A figure with `count` panels, up to three in a row."""
    if count > MAX_PANELS:
        raise InputError(f"That figure would have {count} panels; the limit is {MAX_PANELS}. Choose metrics.")
    n_columns = 2 if count == 4 else min(count, 3)
    n_rows = -(-count // n_columns)
    size = (max(width * n_columns, 6.8), height * n_rows)
    figure = Figure(figsize=size, layout="constrained")
    axes = [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(count)]
    for ax in axes:  # a factor such as "1e6" would stand where the title is
        ax.ticklabel_format(axis="y", scilimits=(-9, 12), useOffset=False)
    return figure, axes


def group_order(groups: Iterable[str]) -> dict[str, int]:
    """A group keeps its colour in every figure of the same groups."""
    names = sorted(set(groups))
    if len(names) > MAX_GROUPS:
        raise InputError(f"There are {len(names)} groups to draw; the limit is {MAX_GROUPS}. Set group_by.")
    return {name: index for index, name in enumerate(names)}

"""The one style of all figures."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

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

_SETTINGS = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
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

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")


def styled(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw in our style, and leave the user's own settings alone."""

    @wraps(draw)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        with mpl.rc_context(_SETTINGS):  # type: ignore[arg-type]
            return draw(*args, **kwargs)

    return wrapper


def color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def mark_missing(ax: Axes, y: float) -> None:
    """In the middle of the line, and at no value."""
    ax.text(0.5, y, "missing", color=GREY, ha="center", va="center", transform=ax.get_yaxis_transform())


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

"""A still picture of the first queries, for runs that nobody watches."""

import io
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from preflab.data import Dialogue, Episodes, load_labels
from preflab.errors import InputError
from preflab.feedback.annotation import LabelingTask
from preflab.files import StrPath
from preflab.widgets.media import Clip, Media

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

N_QUERIES = 2
N_STILLS = 3
N_TRACES = 8
N_LINES, LINE_LENGTH = 9, 70


def preview(
    folder: StrPath,
    *,
    dataset: Episodes | StrPath | None = None,
    task: LabelingTask = LabelingTask(),  # noqa: B008
) -> "Figure":
    """The first two queries in `folder` that suit `task`, as film strips, traces or text."""
    from matplotlib import pyplot as plt  # slow to import, and the widget does not need it

    queries = [query for query in load_labels(folder).queries.values() if task.suits(query)][:N_QUERIES]
    if not queries:
        raise InputError(f"{folder} has no queries that suit {task.feedback_type} feedback.")
    media = Media(dataset)
    sides = [", left", ", right"] if task.is_pairwise else [""]
    size = (5.5 * len(sides), 1.9 * len(queries))
    figure, grid = plt.subplots(len(queries), len(sides), figsize=size, squeeze=False, layout="constrained")
    plt.close(figure)  # or a notebook would show it twice
    for number, (query, row) in enumerate(zip(queries, grid, strict=True), 1):
        for axes, side in zip(row, sides, strict=True):
            axes.set_title(f"Query {number}{side}", loc="left", fontsize=10)
        try:
            items = media.items(query)
        except InputError as error:
            for axes in row:
                _write(axes, [f"Cannot be shown. {error}"])
            continue
        for axes, item in zip(row, items, strict=True):
            _draw(axes, item)
        if len(row) == 2 and all(axes.lines for axes in row):
            limits = [limit for axes in row for limit in axes.get_ylim()]
            plt.setp(row, ylim=(min(limits), max(limits)))
    return figure


def _draw(axes: "Axes", item: Clip | Dialogue) -> None:
    if isinstance(item, Dialogue):
        _write(axes, [f"{message.role}: {message.content}" for message in item.messages[-2:]])
    elif item.frames:
        chosen = np.linspace(0, len(item.frames) - 1, N_STILLS).round().astype(int)
        stills = [Image.open(io.BytesIO(item.frames[index])).convert("RGB") for index in chosen]
        gap = (0, 0, max(stills[0].width // 50, 1), 0)
        axes.imshow(np.hstack([np.asarray(ImageOps.expand(still, gap, "white")) for still in stills]))
        axes.set_axis_off()
    elif item.texts:
        steps = zip(item.texts[:3], item.actions, strict=False)
        _write(axes, [f"{text} → {action}" for text, action in steps])
    else:
        for curve in list(item.traces.values())[:N_TRACES]:
            axes.plot(curve, linewidth=1)
        axes.set(xlabel="step", ylabel="value")


def _write(axes: "Axes", paragraphs: Sequence[str]) -> None:
    most = N_LINES // max(len(paragraphs), 1)
    lines = [line for text in paragraphs for line in textwrap.wrap(text, LINE_LENGTH, max_lines=most)]
    # A reply may hold dollar signs, which are not formulas.
    axes.text(0, 1, "\n".join(lines), va="top", fontsize=9, parse_math=False, transform=axes.transAxes)
    axes.set_axis_off()

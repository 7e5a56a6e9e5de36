"""Still pictures of the first queries and of one step of an episode, for runs that nobody watches."""

import io
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageOps

from preflab.data import Dialogue, Episodes, load_episodes, load_labels
from preflab.errors import InputError
from preflab.feedback.annotation import LabelingTask
from preflab.files import StrPath
from preflab.widgets import infos
from preflab.widgets.media import Clip, Media
from preflab.widgets.steps import Step, check_index, read_steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

N_QUERIES = 2
N_STILLS = 3
N_TRACES = 8
N_BARS = 10
QUERY_LINES, QUERY_LINE_LENGTH = 9, 70
STEP_LINES, STEP_LINE_LENGTH = 12, 120  # of each text
LABEL_LENGTH = 28
PICTURE_INCHES, LINE_INCHES = 3.2, 0.18
CHOSEN, OTHER = "#0072B2", "#BBBBBB"


def preview(
    folder: StrPath,
    *,
    dataset: Episodes | StrPath | None = None,
    task: LabelingTask = LabelingTask(),  # noqa: B008
) -> "Figure":
    """The first two queries in `folder` that suit `task`, as film strips, traces or text."""
    from matplotlib import pyplot as plt  # slow to import, and the widget does not need it

    queries = [x for x in load_labels(folder).queries.values() if task.suits(x) and task.wants(x)][:N_QUERIES]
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
            _draw_item(axes, item)
        if len(row) == 2 and all(axes.lines for axes in row):
            limits = [limit for axes in row for limit in axes.get_ylim()]
            plt.setp(row, ylim=(min(limits), max(limits)))
    return figure


def _draw_item(axes: "Axes", item: Clip | Dialogue) -> None:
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
    most = QUERY_LINES // max(len(paragraphs), 1)
    lines = [line for text in paragraphs for line in textwrap.wrap(text, QUERY_LINE_LENGTH, max_lines=most)]
    # A reply may hold dollar signs, which are not formulas.
    axes.text(0, 1, "\n".join(lines), va="top", fontsize=9, parse_math=False, transform=axes.transAxes)
    axes.set_axis_off()


def episode_step(episodes: Episodes | StrPath, index: int = 0, step: int = 0) -> "Figure":
    """The screen, text, action, reply and action probabilities of one step, as far as they are stored."""
    from matplotlib import pyplot as plt  # slow to import, and the widgets do not need it

    episodes = load_episodes(episodes, lazy=True)
    check_index("index", index, len(episodes))
    episode = episodes[index]
    check_index("step", step, len(episode) + 1)
    (shown,), clip = read_steps(episodes, index, step, step + 1)
    parts = {
        "Goal": infos.goal(episode),
        "Observation": shown.text,
        "Reply (invalid)" if shown.invalid else "Reply": shown.reply or ("(empty)" if shown.invalid else ""),
        "Action": shown.action,
        "Reward": shown.reward,
        "Outcome": infos.outcome(episode, episodes.env) if step == len(episode) else "",
        "Note": f"{clip.remark} {shown.remark}".strip(),
    }
    lines = [line for name, text in parts.items() if text for line in _wrapped(f"{name}: {text}")]
    pictures = [name for name, has in [("screen", clip.frames), ("bars", shown.probabilities)] if has]
    heights = [*([PICTURE_INCHES] if pictures else []), LINE_INCHES * len(lines)]
    rows: Any = [pictures, ["text"] * len(pictures)] if pictures else [["text"]]
    figure, axes = plt.subplot_mosaic(
        rows, figsize=(9, sum(heights) + 0.6), height_ratios=heights, layout="constrained"
    )
    plt.close(figure)  # or a notebook would show it twice
    title = f"{episodes.task}, episode {index}, step {step} of {len(episode)}"
    # Texts may hold dollar signs, which are not formulas.
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, parse_math=False)
    axes["text"].text(0, 1, "\n".join(lines), va="top", fontsize=9, linespacing=1.3, parse_math=False)
    axes["text"].set_axis_off()
    if clip.frames:
        axes["screen"].imshow(Image.open(io.BytesIO(clip.frames[0])).convert("RGB"))
        axes["screen"].set_axis_off()
        axes["screen"].set_anchor("W")
    if shown.probabilities:
        _draw_bars(axes["bars"], shown)
    return figure


def _wrapped(text: str) -> list[str]:
    """The middle of a long text is left out: a game's message and a model's choice come last."""
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, STEP_LINE_LENGTH)]
    if len(lines) > STEP_LINES:
        half = STEP_LINES // 2
        lines = [*lines[: half - 1], f"[{len(lines) - 2 * half + 1:,} more lines]", *lines[-half:]]
    return [*lines[:1], *(f"    {line}" for line in lines[1:])]


def _draw_bars(axes: "Axes", step: Step) -> None:
    pairs = [pair for rank, pair in enumerate(step.probabilities) if rank < N_BARS or pair[0] == step.action]
    labels, values = zip(*pairs, strict=True)
    bars = axes.barh(range(len(pairs)), values, color=[CHOSEN if x == step.action else OTHER for x in labels])
    notes = [f"{value:.0%}{' chosen' if label == step.action else ''}" for label, value in pairs]
    axes.bar_label(bars, notes, padding=3, fontsize=8)
    names = [label if len(label) <= LABEL_LENGTH else f"{label[: LABEL_LENGTH - 1]}…" for label in labels]
    axes.set_yticks(range(len(pairs)), names, fontsize=8, parse_math=False)
    axes.set(xlim=(0, 1), xlabel="probability")
    if n_hidden := len(step.probabilities) - len(pairs):
        axes.set_xlabel(f"probability ({n_hidden:,} less likely left out)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)

"""A still picture of one step of an episode, for runs that nobody watches."""

import io
import textwrap
from typing import TYPE_CHECKING, Any

from PIL import Image

from preflab.data import Episodes, load_episodes
from preflab.files import StrPath
from preflab.widgets import infos
from preflab.widgets.steps import Step, check_index, outcome, read_steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

N_BARS = 10
N_LINES, LINE_LENGTH = 12, 120  # of each text
LABEL_LENGTH = 28
PICTURE_INCHES, LINE_INCHES = 3.2, 0.18
CHOSEN, OTHER = "#0072B2", "#BBBBBB"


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
        "Outcome": outcome(episode) if step == len(episode) else "",
        "Note": f"{clip.remark} {shown.remark}".strip(),
    }
    lines = [line for name, text in parts.items() if text for line in _wrapped(f"{name}: {text}")]
    pictures = [name for name, has in [("screen", clip.frames), ("bars", shown.probabilities)] if has]
    heights = [*([PICTURE_INCHES] if pictures else []), LINE_INCHES * len(lines)]
    rows: Any = [pictures, ["text"] * len(pictures)] if pictures else [["text"]]
    figure, axes = plt.subplot_mosaic(
        rows,
        figsize=(9, sum(heights) + 0.6),
        height_ratios=heights,
        layout="constrained",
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
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, LINE_LENGTH)]
    if len(lines) > N_LINES:
        half = N_LINES // 2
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
    n_hidden = len(step.probabilities) - len(pairs)
    axes.set(
        xlim=(0, 1), xlabel="probability" + (f" ({n_hidden:,} less likely left out)" if n_hidden else "")
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)

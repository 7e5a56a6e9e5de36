"""One metric against another."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from preflab.errors import InputError, check_choice
from preflab.plots.style import GREY, color, group_order, marker, panels, styled


@styled
def plot_versus(scores: pd.DataFrame, metrics: Sequence[str]) -> Figure:
    """`final_scores`: a point for each group, with both 95% intervals. `metrics` are x and y."""
    if len(metrics) != 2 or metrics[0] == metrics[1]:
        raise InputError(f"versus must name two metrics, not {list(metrics)}.")
    for metric in metrics:
        check_choice("versus", metric, scores["metric"].unique().tolist())
    order = group_order(scores.dropna(subset="mean")["group"])
    across, up = (scores[scores["metric"] == metric] for metric in metrics)
    parts = list(across.merge(up, on=["task", "group"]).groupby("task", sort=False))
    if not parts:
        raise InputError(f"versus: no group has both {metrics[0]} and {metrics[1]}.")
    figure, axes = panels(len(parts), width=5.2, height=4.8)
    points = {}
    for ax, (task, rows) in zip(axes, parts, strict=True):
        for row in rows.itertuples():
            if pd.isna(row.mean_x + row.mean_y):
                points[f"{row.group} (missing on {task})"] = ax.plot([], [], linestyle="")[0]
                continue
            shade = color(order[row.group])
            ax.plot([row.low_x, row.high_x], [row.mean_y] * 2, color=shade, alpha=0.6)
            ax.plot([row.mean_x] * 2, [row.low_y, row.high_y], color=shade, alpha=0.6)
            points[row.group] = ax.plot(row.mean_x, row.mean_y, marker(order[row.group]), color=shade, ms=8)[
                0
            ]
        if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
            ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
        ax.set(title=task, xlabel=metrics[0], ylabel=metrics[1])
    figure.legend(list(points.values()), list(points), loc="outside lower center", ncols=min(len(points), 3))
    return figure
